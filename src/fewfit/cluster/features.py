"""The partitions of a folder, encoded, as a row source."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from distributed import Client
from numpy.typing import NDArray

from fewfit.cluster.folder import Folder
from fewfit.cluster.labeller import Labeller
from fewfit.cluster.source import DaskSource
from fewfit.common.arrays import Indices, Matrix
from fewfit.common.messages import collecting_notices
from fewfit.compute.partitions import Part
from fewfit.features import Transform
from fewfit.tables import Table


class FeatureReader(NamedTuple):
    """Reads partitions as features: all their rows, or those that `labeller` labels."""

    folder: Folder
    transform: Transform
    scaled: bool = False
    labeller: Labeller | None = None

    @property
    def width(self) -> int:
        return int(self.transform.scaler_.n_features_in_)

    def read(self, numbers: Indices, starts: Indices, at: int) -> Part:
        table = self.folder.read(numbers[at])
        rows: Indices = np.arange(len(table))
        y = None
        if self.labeller is not None:
            rows, _, y = self.labeller.read(self.folder, numbers[at])
        return Part(at, int(starts[at]), len(rows), _PartitionFeatures(self, table, rows), y)


@dataclass
class _PartitionFeatures:
    """A partition's features. Most passes need few of its rows, and encode only those."""

    features: FeatureReader
    table: Table
    rows: Indices

    def __call__(self, places: Indices) -> Matrix:
        rows, transform = self.rows[places], self.features.transform
        if not len(rows):
            return np.empty((0, self.features.width), np.float32)
        if np.array_equal(rows, np.arange(len(self.table))):
            X = self._whole
        elif 2 * len(rows) > len(self.table):
            X = self._whole[rows]
        else:
            with collecting_notices():  # dropped: their row numbers would be the subset's
                X = transform.encode(self.table.take(rows)).matrix
        return transform.scaler_.apply(X) if self.features.scaled else X

    @cached_property
    def _whole(self) -> Matrix:
        return self.features.transform.encode(self.table).matrix


class FolderSource(DaskSource):
    """The partitions that have rows to offer. `counts` has those of each partition and class."""

    def __init__(
        self, client: Client, features: FeatureReader, counts: Indices, sample: Matrix = None
    ) -> None:
        numbers = np.flatnonzero(counts.any(axis=1))
        self._counts, self._sample = counts[numbers], sample
        starts = np.cumsum([0, *self._counts.sum(axis=1)])
        super().__init__(client, starts, features.width, partial(features.read, numbers, starts))

    def scaling_sample(self) -> Matrix:
        return super().scaling_sample() if self._sample is None else self._sample

    def count_labels(self) -> list[tuple[NDArray[Any], Indices]]:
        return [(np.flatnonzero(counts), counts[counts > 0]) for counts in self._counts]
