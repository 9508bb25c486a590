"""The labels of one partition, worked out on its worker."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.cluster.folder import Folder
from fewfit.common.arrays import Indices
from fewfit.common.labels import UNLABELLED, class_members
from fewfit.datasets import Target
from fewfit.datasets.fingerprints import row_hashes
from fewfit.features import Transform


class FoldSide(NamedTuple):
    """The test or the training rows of one fold.

    Each class, shuffled, goes round the folds. With a `transform`, a row's features decide its
    fold instead, so that copies meet wherever they lie.
    """

    before: Indices  # for each partition and class, the rows of all that get their fold earlier
    transform: Transform | None
    n_folds: int
    seed: tuple[int, int]
    fold: int
    is_test: bool

    def holds(self, strata: Indices, folder: Folder, number: int) -> NDArray[np.bool_]:
        """Which rows of partition `number` are on this side."""
        if self.transform is not None:
            factor = np.random.default_rng(self.seed).integers(2**64, dtype=np.uint64) | 1
            turns = row_hashes(self.transform.encode(folder.read(number)).matrix) * factor >> 32
        else:
            before, turns = self.before[number], np.zeros(len(strata), np.int64)
            random = np.random.default_rng([*self.seed, number])
            members = class_members(strata + 1, len(before) + 1)[1:]
            for rows, start in zip(members, before, strict=True):
                turns[rows] = start + random.permutation(len(rows))
        return (turns % self.n_folds == self.fold) == self.is_test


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
    codes: Indices | None = None  # what has become of each class, and last of no label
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
        is_held = strata != UNLABELLED
        if self.side is not None:
            is_held &= self.side.holds(strata, folder, number)
        if self.skipped is not None:
            is_held &= ~np.isin(np.arange(first, end), self.skipped)
        return Labelled(np.flatnonzero(is_held), strata[is_held], y[is_held])
