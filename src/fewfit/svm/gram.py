"""The kernel matrix as the solver sees it: formed on demand from rows, or already stored."""

from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from fewfit.common.arrays import Floats, Indices
from fewfit.compute import kernels
from fewfit.compute.kernels import Kernel, new_lines
from fewfit.compute.rows import Rows
from fewfit.compute.threads import ThreadPool

EPSILON = float(np.finfo(np.float32).eps) / 2


class Gram(Protocol):
    """A kernel matrix whose lines are addressed by position."""

    @property
    def cost(self) -> float:
        """The multiply-adds that one entry is worth."""

    @property
    def dtype(self) -> DTypeLike:
        """The type of its entries."""

    def part(self, positions: Indices) -> "Gram":
        """K[positions][:, positions]."""

    def whole(self, threads: ThreadPool) -> Floats:
        """All its lines, laid out as by `kernels.new_lines`."""

    def times(
        self, targets: Indices, centres: Indices, weights: Floats, threads: ThreadPool
    ) -> Floats:
        """K[targets][:, centres] @ weights."""


class Computed:
    """Entries are computed when they are needed, and never kept."""

    def __init__(self, function: Kernel, rows: Rows) -> None:
        self.function, self.rows = function, rows
        self.cost, self.dtype = kernels.value_cost(rows), rows.values.dtype

    def part(self, positions: Indices) -> "Computed":
        return Computed(self.function, self.rows.take(positions))

    def whole(self, threads: ThreadPool) -> Floats:
        return kernels.block(self.function, self.rows, threads)

    def times(
        self, targets: Indices, centres: Indices, weights: Floats, threads: ThreadPool
    ) -> Floats:
        order = centre_order(self.rows, centres)
        taken = self.rows.take(centres[order])
        return kernels.times_vector(
            self.function, self.rows, targets, taken, weights[order], threads
        )


class Stored:
    """A precomputed matrix, of which the lines at `positions` take part."""

    cost = 30.0  # a gathered entry takes about as long as a product of this length
    dtype = np.dtype(np.float64)

    def __init__(self, matrix: Floats, positions: Indices) -> None:
        self.matrix, self.positions = matrix, positions

    def part(self, positions: Indices) -> "Stored":
        return Stored(self.matrix, self.positions[positions])

    def whole(self, threads: ThreadPool) -> Floats:
        return as_lines(self.matrix[np.ix_(self.positions, self.positions)])

    def times(
        self, targets: Indices, centres: Indices, weights: Floats, threads: ThreadPool
    ) -> Floats:
        columns, lines = self.positions[centres], self.positions[targets]
        parts = threads.spans(
            lambda start, stop: self.matrix[np.ix_(lines[start:stop], columns)] @ weights,
            len(lines),
            1024,
        )
        return np.concatenate([np.empty(0), *parts])


def as_lines(matrix: Floats) -> Floats:
    """A square matrix, laid out as by `kernels.new_lines`."""
    n = len(matrix)
    out = new_lines(n, n, matrix.dtype)[:n]
    out[:, :n], out[:, n:] = matrix, 0
    return out


def times_shared(
    gram: Gram, targets: Indices, centres: Indices, weights: Floats, threads: ThreadPool
) -> Floats:
    """`gram.times`, where a row that is repeated next to itself is computed once."""
    rows, places = np.unique(centres, return_inverse=True)
    net = np.bincount(places, weights)
    distinct = np.append(targets[:1], targets[1:].compress(targets[1:] != targets[:-1]))
    by_row = np.empty(distinct.max(initial=0) + 1)
    by_row[distinct] = gram.times(distinct, rows[net != 0], net[net != 0], threads)
    return by_row.take(targets)


def centre_order(rows: Rows, positions: Indices) -> Indices:
    """The order in which to sum over these rows: `scrambled`, and sparse ones by their length.

    Equal lengths in a row let the processor predict where each ends.
    """
    order = scrambled(len(positions))
    if not rows.is_sparse:
        return order
    lengths = np.minimum(rows.lengths(positions[order]), 255).astype(np.uint8)  # a radix sort
    return order[np.argsort(lengths, kind="stable")]


def scrambled(n: int) -> Indices:
    """A fixed permutation. It mixes the classes' signs, so that float32 partial sums stay small."""
    return np.arange(n) * 2_654_435_761 % max(n, 1)
