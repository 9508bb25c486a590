"""The kernel matrix as the solver sees it: formed on demand from rows, or already stored."""

from typing import Protocol

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute import kernels
from fewfit.compute.jit import kernel
from fewfit.compute.kernels import PADDING, Kernel
from fewfit.compute.rows import Rows
from fewfit.compute.threads import ThreadPool

EPSILON = float(np.finfo(np.float32).eps) / 2


class Gram(Protocol):
    """A kernel matrix whose lines are addressed by position."""

    @property
    def cost(self) -> float:
        """The multiply-adds that one entry is worth."""

    def block(self, positions: Indices, pool: ThreadPool) -> Floats:
        """K[positions][:, positions], each line padded with zeros."""

    def times(
        self, targets: Indices, sources: Indices, weights: Floats, pool: ThreadPool
    ) -> Floats:
        """K[targets][:, sources] @ weights."""


class Computed:
    """Entries are computed when they are needed, and never kept."""

    def __init__(self, function: Kernel, rows: Rows) -> None:
        self.function, self.rows, self.cost = function, rows, kernels.value_cost(rows)

    def block(self, positions: Indices, pool: ThreadPool) -> Floats:
        return kernels.block(self.function, self.rows.take(positions), pool)

    def times(
        self, targets: Indices, sources: Indices, weights: Floats, pool: ThreadPool
    ) -> Floats:
        order = scrambled(len(sources))
        taken = self.rows.take(sources[order])
        return kernels.times_vector(self.function, self.rows, targets, taken, weights[order], pool)


class Stored:
    """A precomputed matrix, of which the lines at `positions` take part."""

    cost = 30.0  # a gathered entry takes about as long as a product of this length

    def __init__(self, matrix: Floats, positions: Indices) -> None:
        self.matrix, self.positions = matrix, positions

    def block(self, positions: Indices, pool: ThreadPool) -> Floats:
        return submatrix(self.matrix, self.positions[positions])

    def times(
        self, targets: Indices, sources: Indices, weights: Floats, pool: ThreadPool
    ) -> Floats:
        columns, lines = self.positions[sources], self.positions[targets]
        parts = pool.spans(
            lambda start, stop: self.matrix[np.ix_(lines[start:stop], columns)] @ weights,
            len(lines),
            1024,
        )
        return np.concatenate([np.empty(0), *parts])


class SharedRows:
    """A matrix for problems in which adjacent variables share a row, which is computed once."""

    def __init__(self, gram: Gram) -> None:
        self.gram, self.cost = gram, gram.cost

    def block(self, positions: Indices, pool: ThreadPool) -> Floats:
        return self.gram.block(positions, pool)

    def times(
        self, targets: Indices, sources: Indices, weights: Floats, pool: ThreadPool
    ) -> Floats:
        new_target, new_source = (np.diff(rows, prepend=-1) != 0 for rows in (targets, sources))
        net = np.bincount(np.cumsum(new_source) - 1, weights)
        sums = self.gram.times(
            targets[new_target], sources[new_source][net != 0], net[net != 0], pool
        )
        return sums[np.cumsum(new_target) - 1]


def scrambled(n: int) -> Indices:
    """A fixed permutation. It mixes the classes' signs, so that float32 partial sums stay small."""
    return np.arange(n) * 2_654_435_761 % max(n, 1)


@kernel
def submatrix(matrix: Floats, positions: Indices) -> Floats:
    """`matrix[positions][:, positions]`, padded as `kernels.block` pads."""
    n = len(positions)
    out = np.zeros((n, n + -n % PADDING), matrix.dtype)
    for i in range(np.uint64(n)):
        line = np.uint64(positions[i])
        for j in range(np.uint64(n)):
            out[i, j] = matrix[line, np.uint64(positions[j])]
    return out
