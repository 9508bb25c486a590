"""RBF values from the differences of the rows themselves.

The tiled products form ‖x - z‖² as ‖x‖² + ‖z‖² - 2 x·z, which loses everything once γ‖x‖² nears
1e16. This way is several times slower, and exact at any scale and offset.
"""

import math

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import leaf
from fewfit.compute.rows import Rows, as_rows
from fewfit.compute.threads import ThreadPool
from fewfit.svm.gram import as_lines

_CHUNK_VALUES = 1 << 17  # a megabyte of kernel values at a time
_LEAST_EXPONENT = -350.0  # keeps the values and their products clear of slow subnormals


class Differences:
    """The RBF kernel matrix of the rows of `X`, as a `Gram`."""

    dtype = np.dtype(np.float64)

    def __init__(self, gamma: float, X: Matrix) -> None:
        self.gamma, self.rows = gamma, as_rows(X, np.float64, distances=False)
        self.cost = 8 * self.rows.cost + 100  # measured against the tiled product

    def part(self, positions: Indices) -> "Differences":
        return Differences(self.gamma, self.rows.take(positions).matrix())

    def whole(self, threads: ThreadPool) -> Floats:
        return as_lines(self._values(self.rows, self.rows))

    def times(
        self, targets: Indices, centres: Indices, weights: Floats, threads: ThreadPool
    ) -> Floats:
        column = sparse.csr_array(weights[:, None])
        return self._times(self.rows.take(targets), self.rows.take(centres), column, threads)[:, 0]

    def expand(self, X: Matrix, weights: Matrix, threads: ThreadPool) -> Floats:
        """K(X, rows) @ weights, for a CSR matrix of weights."""
        if self.rows.is_sparse != sparse.issparse(X):
            X = sparse.csr_array(X) if self.rows.is_sparse else X.toarray()
        return self._times(as_rows(X, np.float64, distances=False), self.rows, weights, threads)

    def _times(self, targets: Rows, centres: Rows, weights: Matrix, threads: ThreadPool) -> Floats:
        def span(start: int, stop: int) -> Floats:
            return (weights.T @ self._values(centres, targets.take(np.arange(start, stop)))).T

        parts = threads.spans(span, targets.n, 1 + _CHUNK_VALUES // (1 + centres.n))
        return np.concatenate([np.empty((0, weights.shape[1])), *parts])

    def _values(self, first: Rows, second: Rows) -> Floats:
        out = np.empty((first.n, second.n))
        _exponents(first, second, math.sqrt(self.gamma), out)
        return np.exp(out, out=out)


@leaf
def _exponents(first: Rows, second: Rows, root: float, out: Floats) -> None:
    """out[i, j] = -‖root · (firstᵢ - secondⱼ)‖²."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            a, a_stop = first.starts[i], first.starts[i + 1]
            b, b_stop = second.starts[j], second.starts[j + 1]
            total = 0.0
            if first.is_sparse:
                while a < a_stop or b < b_stop:
                    a_column = first.columns[a] if a < a_stop else first.n_features
                    b_column = second.columns[b] if b < b_stop else first.n_features
                    x = first.values[a] if a_column <= b_column else 0.0
                    z = second.values[b] if b_column <= a_column else 0.0
                    total += ((x - z) * root) ** 2
                    a, b = a + (a_column <= b_column), b + (b_column <= a_column)
            else:
                for column in range(np.uint64(a_stop - a)):
                    x, z = first.values[np.uint64(a) + column], second.values[np.uint64(b) + column]
                    total += ((x - z) * root) ** 2
            out[i, j] = -total if -total > _LEAST_EXPONENT else _LEAST_EXPONENT
