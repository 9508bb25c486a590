"""A folder with all that is known of its labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from fewfit.cluster.features import Features, FolderSource
from fewfit.cluster.folder import Folder, with_decimal_mark
from fewfit.cluster.survey import survey, without_gaps
from fewfit.cluster.table import FolderTable, check_listed
from fewfit.common.arrays import Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.common.messages import collecting_notices
from fewfit.compute import partitions
from fewfit.compute.scaling import sampled_rows
from fewfit.tables import Batch, Dataset, Labels, Table, read_labels


class Labeller(NamedTuple):
    """Labels a partition as `Dataset` labels a file: from its target column, and from batches."""

    column: str | None
    classes: list[str]
    rows: Indices  # those that batches list, and their codes
    codes: Indices
    positive: str | None = None

    def read(self, folder: Folder, number: int) -> Indices:
        first, end = folder.starts[number : number + 2]
        codes = np.full(end - first, UNLABELLED, np.int32)
        if self.column is not None:
            own = read_labels(folder.read(number, [self.column]).cells[0], self.column)
            codes = own.renamed(own.classes, self.classes).codes
        listed = (first <= self.rows) & (self.rows < end)
        codes[self.rows[listed] - first] = self.codes[listed]
        labels = Labels(codes, self.classes)
        return (labels if self.positive is None else labels.against_the_rest(self.positive)).codes


@dataclass(frozen=True, eq=False)
class FolderDataset:
    """The commands' `Dataset`, for a folder. Columns and labels are checked on a sample."""

    table: FolderTable
    sample: Dataset
    sample_rows: Indices

    @classmethod
    def of(
        cls,
        table: FolderTable,
        dataset_of: Callable[[Table], Dataset],
        batches_for: Callable[[Dataset], Sequence[Batch]],
    ) -> "FolderDataset":
        """`dataset_of` applies the options on columns, and `batches_for` reads the label files."""
        with collecting_notices():
            first = dataset_of(table.take([0]))
        table = table.without([first.target])
        batches = batches_for(replace(first, table=table))
        listed = np.unique(np.concatenate([[], *(batch.rows for batch in batches)])).astype(int)
        check_listed(len(listed), table.folder)
        wanted = np.union1d(sampled_rows(len(table)), listed)
        rows, cells = survey(table.client, table.folder, wanted, first.target)
        sample = dataset_of(cells)
        sample = replace(sample, inputs=without_gaps(sample.inputs, rows, sample.encoder.keep))
        batches = [batch._replace(rows=np.searchsorted(rows, batch.rows)) for batch in batches]
        table = replace(table, folder=with_decimal_mark(table.folder, cells))
        return cls(table, sample.with_batches(batches, rows), rows)

    @property
    def target(self) -> str:
        return self.sample.target

    @property
    def id_column(self) -> str | None:
        return self.sample.id_column

    @property
    def picked(self) -> bool:
        return self.sample.picked

    @property
    def n_labelled(self) -> int:
        return int(self._counts.sum())

    def counts(self, positive: str | None) -> Indices:
        """The rows of each partition and class, or of the rest and `positive`."""
        if positive is None:
            return self._counts
        own = self._counts[:, self.sample.labels.classes.index(positive)]
        return np.column_stack([self._counts.sum(axis=1) - own, own])

    def labeller(self, positive: str | None = None) -> Labeller:
        sample, listed = self.sample, self.sample.listed
        column = sample.target if sample.has_target else None
        codes, classes = sample.labels
        return Labeller(column, classes, self.sample_rows[listed], codes[listed], positive)

    def each_labelled(self, function: Callable[[Folder, int], Any], stage: str) -> list[Any]:
        """`function` of each partition that may have labels."""
        return list(self.table.folder.each(self.table.client, function, stage, self._labelled))

    def census(self, labels: Callable[[Folder, int], Indices], n_classes: int) -> Indices:
        """For each partition and class, the rows that `labels` gives that code."""
        counts = np.zeros((len(self.table.folder.pieces), n_classes), np.int64)
        found = self.each_labelled(partial(_count, labels, n_classes), "Counting labels")
        counts[self._labelled] = np.reshape(found, (len(found), n_classes))
        return counts

    def encoding(self, unseen: Any = ()) -> tuple[Any, Matrix]:
        """An encoder, and the features to fit a scaler to, from the sample less rows `unseen`."""
        seen = np.flatnonzero(~np.isin(self.sample_rows, unseen))
        encoder = clone(self.sample.encoder)
        X = encoder.fit_transform(self.sample.inputs.take(seen))
        return encoder, X[np.isin(self.sample_rows[seen], sampled_rows(len(self.table)))]

    def features(self) -> FolderSource:
        """The unscaled features of all rows."""
        (encoder, sample), folder = self.encoding(), self.table.folder
        sizes = np.diff(folder.starts)[:, None]
        return FolderSource(self.table.client, Features(folder, encoder), sizes, sample)

    def covered(self) -> tuple[Indices, Indices, Indices]:
        """The labelled rows, their codes, and the rows that batches list without a label."""
        partitions.check_covered(self.n_labelled, self.table.folder.width)
        found = self.each_labelled(partial(_read_labels, self.labeller()), "Reading labels")
        rows, codes = np.hstack([np.empty((2, 0), np.int64), *found])
        return rows, codes, self.sample_rows[self.sample.covered()[2]]

    @cached_property
    def _labelled(self) -> list[int]:
        """The partitions that may have labels. If a column has any, the sample shows that."""
        folder, sample = self.table.folder, self.sample
        if sample.has_target and sample.n_labelled:
            return list(range(len(folder.pieces)))
        return partitions.holders(folder.starts, self.sample_rows[sample.labels.rows])

    @cached_property
    def _counts(self) -> Indices:
        return self.census(self.labeller().read, len(self.sample.labels.classes))


def _count(
    labels: Callable[[Folder, int], Indices], n_classes: int, folder: Folder, number: int
) -> Indices:
    codes = labels(folder, number)
    return np.bincount(codes[codes != UNLABELLED], minlength=n_classes)


def _read_labels(labeller: Labeller, folder: Folder, number: int) -> Indices:
    """A line of labelled rows, and a line of their codes."""
    codes = labeller.read(folder, number)
    rows = np.flatnonzero(codes != UNLABELLED)
    return np.array([folder.starts[number] + rows, codes[rows]])
