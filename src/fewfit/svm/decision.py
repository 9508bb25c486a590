"""Decision values of a trained model: float32 for speed, float64 wherever that could matter."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.kernels import RBF, Kernel, times_matrix, value_cost
from fewfit.compute.rows import RowFormat, Rows
from fewfit.compute.threads import ThreadPool
from fewfit.svm.differences import Differences
from fewfit.svm.gram import EPSILON, centre_order
from fewfit.svm.precision import FLOAT64_ERROR, NEAR_ORIGIN, fits_float32

_SMALL_WORK = 2e7  # multiply-adds: below this, everything runs in float64
_VALUE_TOLERANCE = 1e-3  # the solver's default tolerance leaves as much
_NEGLIGIBLE = 1e-7  # an error that is not worth the slow way to avoid
_CHUNK_CELLS = 1 << 20  # 8 MB of float64
_LEAST_CHUNK = 256  # rows: fewer do not repay a pass over the vectors, unless memory demands it


class Expansion:
    """f(x) = Σᵢ weights[i] · K(vectorᵢ, x) + intercepts, for all pairs at once."""

    def __init__(
        self, function: Kernel, vectors: Matrix, weights: Matrix, intercepts: Floats
    ) -> None:
        self.function, self.vectors, self.intercepts = function, vectors, intercepts
        self.layout = RowFormat.of(vectors, function.kind == RBF)
        with np.errstate(over="ignore"):
            rows = self.layout.rows(vectors, np.float64)
            self.order = centre_order(rows, np.arange(rows.n))
            self.exact, self.weights = rows.take(self.order), weights[self.order]
            self.rounded = self.exact.astype(np.float32)
            self.norms = np.sqrt(np.bincount(weights.indices, weights.data**2, len(intercepts)))

    def decide(self, X: Matrix, signs_only: bool, threads: ThreadPool) -> Floats:
        """f for each row, with the signs of float64, and unless `signs_only` within 0.001 of it."""
        work = X.shape[0] * self.exact.n * value_cost(self.exact)
        with np.errstate(over="ignore", invalid="ignore"):
            if self.function.kind != RBF or work < _SMALL_WORK or not self._may_round:
                return self._precisely(X, threads)
            rows = self.layout.rows(X, np.float32)
            values = self._evaluate(rows, self.rounded, threads)
            # The terms' errors add like a random walk, but for that of the row's own norm.
            relative = 8 * EPSILON * self._magnitudes(rows)[:, None]
            errors = relative * (self.norms + np.abs(values - self.intercepts) / 4)
            sure = (np.abs(values) > errors) & (relative < 0.01)
            if not signs_only:
                sure &= errors < _VALUE_TOLERANCE
            if len(again := np.flatnonzero(~sure.all(axis=1))):
                values[again] = self._precisely(X[again], threads)
        return values

    @property
    def _may_round(self) -> bool:
        return fits_float32(self.function.gamma) and self.norms.max() < 1e25

    def _precisely(self, X: Matrix, threads: ThreadPool) -> Floats:
        """f in float64, and from exact differences for rows too far out for products."""
        rows = self.layout.rows(X, np.float64)
        values = self._evaluate(rows, self.exact, threads)
        if self.function.kind != RBF:
            return values
        magnitudes = self._magnitudes(rows)
        errors = FLOAT64_ERROR * magnitudes * max(self.norms.max(), 1)
        if len(far := np.flatnonzero(~((errors < _NEGLIGIBLE) | (magnitudes <= NEAR_ORIGIN)))):
            vectors = Differences(self.function.gamma, self.vectors[self.order])
            values[far] = vectors.expand(X[far], self.weights, threads) + self.intercepts
        return values

    def _magnitudes(self, rows: Rows) -> Floats:
        """1 + γ‖x‖²: the exponent of each of a row's values errs by about ε times this."""
        return 1 - 2 * self.function.gamma * rows.offsets.astype(float)

    def _evaluate(self, rows: Rows, vectors: Rows, threads: ThreadPool) -> Floats:
        sums = times_matrix(self.function, rows, np.arange(rows.n), vectors, self.weights, threads)
        sums += self.intercepts
        return sums


class Plane(NamedTuple):
    """f(x) = x[columns] · weights + intercepts, for the linear and precomputed kernels."""

    columns: Indices | slice
    weights: Matrix
    intercepts: Floats

    def decide(self, X: Matrix, signs_only: bool, threads: ThreadPool) -> Floats:
        return (
            safe_sparse_dot(X[:, self.columns], self.weights, dense_output=True) + self.intercepts
        )


def in_chunks(
    function: Callable[[Matrix], NDArray[Any]], X: Matrix, n_outputs: int, threads: ThreadPool
) -> NDArray[Any]:
    """`function` of a few rows at a time, which bounds the memory for any number of rows."""
    width = X.nnz // X.shape[0] if sparse.issparse(X) else X.shape[1]
    least = min(_LEAST_CHUNK, max(16, 4 * _CHUNK_CELLS // n_outputs))
    step = max(least, min(_CHUNK_CELLS // (width + 4 * n_outputs), 16_384))
    if X.shape[0] <= step:
        return function(X)
    # An even number of equal chunks keeps the threads equally busy.
    n_chunks = -(-X.shape[0] // step)
    step = -(-X.shape[0] // (n_chunks + n_chunks % 2))
    return np.concatenate(
        threads.spans(lambda start, stop: function(X[start:stop]), X.shape[0], step)
    )


def to_libsvm(weights: Matrix, counts: Indices) -> Floats:
    """LIBSVM's coefficient table: a column for each vector, a line for each rival of its class.

    The vectors are sorted by class, with `counts` in each.
    """
    n_classes, codes = len(counts), np.repeat(np.arange(len(counts)), counts)
    first, second = np.triu_indices(n_classes, 1)
    entries = weights.tocoo()
    own = codes[entries.row]
    rival = first[entries.col] + second[entries.col] - own
    table = np.zeros((n_classes - 1, len(codes)))
    table[rival - (rival > own), entries.row] = entries.data
    return table


def from_libsvm(table: Floats, counts: Indices) -> Matrix:
    """The inverse of `to_libsvm`."""
    n_classes = len(counts)
    vector, line = np.nonzero(table.T)
    own = np.repeat(np.arange(n_classes), counts)[vector]
    rival = line + (line >= own)
    first, second = np.minimum(own, rival), np.maximum(own, rival)
    pair = first * (2 * n_classes - first - 3) // 2 + second - 1
    starts = np.searchsorted(vector, np.arange(table.shape[1] + 1))
    shape = (table.shape[1], n_classes * (n_classes - 1) // 2)
    return sparse.csr_array((table[line, vector], pair, starts), shape=shape)
