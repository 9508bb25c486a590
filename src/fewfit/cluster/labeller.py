"""The labels of one partition, worked out on its worker."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.cluster.folder import Folder
from fewfit.common.arrays import Indices
from fewfit.common.labels import UNLABELLED, class_members
from fewfit.datasets import Target


class FoldSide(NamedTuple):
    """The test or the training rows of one fold. Each class, shuffled, goes round the folds."""

    before: Indices  # for each partition and class, the rows of all that get their fold earlier
    n_folds: int
    seed: tuple[int, int]
    fold: int
    is_test: bool

    def holds(self, codes: Indices, number: int) -> NDArray[np.bool_]:
        """Which rows of partition `number`, whose classes are `codes`, are on this side."""
        before, held = self.before[number], np.zeros(len(codes), bool)
        random = np.random.default_rng([*self.seed, number])
        for rows, start in zip(class_members(codes + 1, len(before) + 1)[1:], before, strict=True):
            is_test = (start + random.permutation(len(rows))) % self.n_folds == self.fold
            held[rows] = is_test == self.is_test
        return held


class Labelled(NamedTuple):
    """A partition's labelled rows, counted from its first, with their strata and their y."""

    rows: Indices
    strata: Indices
    y: NDArray[Any]


class Labeller(NamedTuple):
    """Labels a partition as `Dataset` labels a file: from its target column, and from batches."""

    column: str | None
    rows: Indices  # those that batches list
    listed: Target  # and their labels
    codes: Indices | None = None  # what `for_training` made of each class, and last of no label
    side: FoldSide | None = None
    skipped: Indices | None = None  # rows that get no label

    def read(self, folder: Folder, number: int) -> Labelled:
        first, end = folder.starts[number : number + 2]
        y = np.full(end - first, self.listed.blank)
        if self.column is not None:
            y = self.listed.read_alike(folder.read(number, [self.column]))
        is_listed = (first <= self.rows) & (self.rows < end)
        y[self.rows[is_listed] - first] = self.listed.y[is_listed]
        y = y if self.codes is None else self.codes[y]
        strata = replace(self.listed, y=y).strata
        is_held = self.side.holds(strata, number) if self.side else strata != UNLABELLED
        if self.skipped is not None:
            is_held &= ~np.isin(np.arange(first, end), self.skipped)
        return Labelled(np.flatnonzero(is_held), strata[is_held], y[is_held])
