"""The partitions of a folder, encoded, as a row source."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from distributed import Client
from numpy.typing import NDArray

from fewfit.cluster.folder import Folder
from fewfit.cluster.source import DaskSource
from fewfit.common.arrays import Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.common.messages import collecting_notices
from fewfit.compute.partitions import Part
from fewfit.compute.scaling import Scaler
from fewfit.tables import Table, is_text


class Features(NamedTuple):
    """Reads partitions as features: all their rows, or those to which `labels` gives a code."""

    folder: Folder
    encoder: Any
    scaler: Scaler | None = None
    labels: Callable[[Folder, int], Indices] | None = None

    def read(self, numbers: Indices, starts: Indices, at: int) -> Part:
        table = self.folder.read(numbers[at])
        rows, y = np.arange(len(table)), None
        if self.labels is not None:
            codes = self.labels(self.folder, numbers[at])
            rows, y = rows[codes != UNLABELLED], codes[codes != UNLABELLED]
        return Part(at, int(starts[at]), len(rows), _Encoded(self, table, rows), y)


@dataclass
class _Encoded:
    """A partition's features. Most passes need few of its rows, and encode only those."""

    features: Features
    table: Table
    rows: Indices

    def __call__(self, places: Indices) -> Matrix:
        rows, (_, encoder, scaler, _) = self.rows[places], self.features
        if not len(rows):
            return np.empty((0, len(encoder.get_feature_names_out())), np.float32)
        # Whether text is a number or a date depends on the rest of its column.
        if 2 * len(rows) > len(self.table) or any(map(is_text, self.table.cells.columns)):
            X = (
                self._whole
                if np.array_equal(rows, np.arange(len(self.table)))
                else self._whole[rows]
            )
        else:
            with collecting_notices():  # dropped: their row numbers would be the subset's
                X = encoder.transform(self.table.take(rows))
        return X if scaler is None else scaler.apply(X)

    @cached_property
    def _whole(self) -> Matrix:
        return self.features.encoder.transform(self.table)


class FolderSource(DaskSource):
    """The partitions that have rows to offer. `counts` has those of each partition and class."""

    def __init__(
        self, client: Client, features: Features, counts: Indices, sample: Matrix = None
    ) -> None:
        numbers = np.flatnonzero(counts.any(axis=1))
        self._counts, self._sample = counts[numbers], sample
        starts = np.cumsum([0, *self._counts.sum(axis=1)])
        width = len(features.encoder.get_feature_names_out())
        super().__init__(client, starts, width, partial(features.read, numbers, starts))

    def scaling_sample(self) -> Matrix:
        return super().scaling_sample() if self._sample is None else self._sample

    def count_labels(self) -> list[tuple[NDArray[Any], Indices]]:
        return [(np.flatnonzero(counts), counts[counts > 0]) for counts in self._counts]
