"""The labels of one partition, worked out on its worker."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.cluster.folder import Folder
from fewfit.common.arrays import Indices
from fewfit.common.labels import UNLABELLED, class_members
from fewfit.datasets.joining import amount_labels
from fewfit.tables import Labels, read_amounts, read_labels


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
    """A partition's labelled rows, counted from its first, with their class codes and their y."""

    rows: Indices
    codes: Indices  # amounts count as one class
    y: NDArray[Any]


class Labeller(NamedTuple):
    """Labels a partition as `Dataset` labels a file: from its target column, and from batches."""

    column: str | None
    classes: list[str] | None  # None for amounts
    rows: Indices  # those that batches list, and their codes or amounts
    values: NDArray[Any]
    positive: str | None = None
    side: FoldSide | None = None

    def read(self, folder: Folder, number: int) -> Labelled:
        first, end = folder.starts[number : number + 2]
        y = self._of_column(folder, number)
        listed = (first <= self.rows) & (self.rows < end)
        y[self.rows[listed] - first] = self.values[listed]
        if self.classes is None:
            codes = amount_labels(y).codes
        elif self.positive is None:
            codes = y
        else:
            codes = y = Labels(y, self.classes).against_the_rest(self.positive).codes
        rows = np.flatnonzero(self.side.holds(codes, number) if self.side else codes != UNLABELLED)
        return Labelled(rows, codes[rows], y[rows])

    def _of_column(self, folder: Folder, number: int) -> NDArray[Any]:
        if self.column is None:
            blank = np.float64(np.nan) if self.classes is None else np.int32(UNLABELLED)
            return np.full(folder.pieces[number].n, blank)
        table = folder.read(number, [self.column])
        if self.classes is None:
            return read_amounts(table, self.column)
        own = read_labels(table.cells[0], self.column)
        return own.renamed(own.classes, self.classes).codes
