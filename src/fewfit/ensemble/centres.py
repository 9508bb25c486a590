"""Cutting rows into overlapping k-means cells, and sharing out a new row among the nearest."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.caching import OnlyFieldsPickled
from fewfit.common.labels import class_members
from fewfit.compute.cells import cut_into_cells
from fewfit.compute.nearest import ExactIndex, Found
from fewfit.compute.threads import ThreadPool
from fewfit.gp.ramps import Ramps

MOST_SHARERS = 3
LEAST_SHARE = 1e-12  # of the nearest cell, for a row on its centre
BORDER = 0.15  # a cell shares a row if its squared distance is within so much of the nearest's

_OVERLAP = 2.5  # a cell's rows over those that it is nearest to
_SMALLEST_CELL = 384
_MOST_AXES, _MEASURED_ROWS = 24, 4_096
_TASK_ROWS = 4_096


class Shares(NamedTuple):
    """The rows that one cell answers for, and its share in each one's answer."""

    rows: Indices
    weights: Floats


@dataclass(frozen=True, eq=False)
class Centres(OnlyFieldsPickled):
    """The cells' centres, on the principal axes of the coordinates."""

    axes: Floats  # coordinates × axes
    points: Floats

    def shares(self, Z: Floats, threads: ThreadPool) -> dict[int, Shares]:
        """By cell. A share falls to 0 as its cell stops being near, so no answer jumps."""
        found, axes = Found.empty(len(Z), MOST_SHARERS + 1), self.axes.astype(np.float64)

        def search(start: int, stop: int) -> None:
            self._index.search(Z[start:stop] @ axes, found.at(slice(start, stop)), threads)

        threads.spans(search, len(Z), _TASK_ROWS)
        squared = found.squared
        edge = np.minimum((1 + BORDER) * squared[:, 0], squared[:, -1])
        weights = np.maximum(edge[:, None] - squared, 0)
        weights[:, 0] += LEAST_SHARE
        weights /= weights.sum(axis=1, keepdims=True)
        rows, places = np.nonzero(weights)
        cells, numbers = np.unique(found.ids[rows, places], return_inverse=True)
        each = zip(cells.tolist(), class_members(numbers, len(cells)), strict=True)
        return {cell: Shares(rows[own], weights[rows[own], places[own]]) for cell, own in each}

    @cached_property
    def _index(self) -> ExactIndex:
        return ExactIndex(self.points.astype(np.float64))


def find_cells(
    X: Floats, ramps: Ramps, work: float, rng: np.random.Generator, threads: ThreadPool
) -> tuple[Centres, list[Indices]]:
    """Cells whose cubed sizes sum to about `work`, and the rows that each learns from."""
    n = len(X)
    size = n if n**3 <= work else max(int((work / (_OVERLAP * n)) ** 0.5), _SMALLEST_CELL)
    k = 1 if size >= n else round(_OVERLAP * n / size)
    order = rng.permutation(n)
    axes = _principal_axes(ramps.transform(X[order[:_MEASURED_ROWS]]))
    projected = np.concatenate(
        threads.spans(lambda start, stop: ramps.transform(X[start:stop]) @ axes, n, _TASK_ROWS)
    )
    centres, members, _ = cut_into_cells(projected, k, size, order, threads)
    return Centres(axes, centres), members


def _principal_axes(Z: Floats) -> Floats:
    Z = Z - Z.mean(axis=0)
    return np.linalg.eigh((Z.T @ Z).astype(np.float64))[1][:, -_MOST_AXES:].astype(np.float32)
