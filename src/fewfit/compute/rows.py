"""Feature rows in the form that compiled functions read: one type for dense and sparse data."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import leaf, summing

# A stored entry costs the sparse tile about twice what a column costs the dense one.
_SPARSE_BELOW_DENSITY = 0.45
_FEW_VALUES = 32_000  # in so small an array, skipping zeros does not repay compiling for it
_SAMPLE_ROWS = 255
_PLAIN: Any = ("C_CONTIGUOUS", "WRITEABLE")  # any other kind of array would be compiled for anew


class Rows(NamedTuple):
    """Row i is `values[starts[i]:starts[i + 1]]`, at `columns` if sparse, else in full."""

    values: Floats
    starts: Indices
    columns: NDArray[np.int32]
    offsets: Floats  # added to each dot product: -½‖x‖² turns x·z into -½‖x - z‖²
    n_features: int
    is_sparse: bool

    @property
    def n(self) -> int:
        return len(self.offsets)

    @property
    def cost(self) -> float:
        """Multiply-adds in a dot product with an average row."""
        return len(self.values) / max(self.n, 1)

    def squared_norms(self) -> Floats:
        """‖x‖² of each row, in float64."""
        halves = np.empty(self.n, self.values.dtype)
        _half_squared_norms(self.values, self.starts, halves)
        return -2 * halves.astype(np.float64)

    def take(self, positions: Indices) -> "Rows":
        """A compact copy of the rows at `positions`."""
        if not self.is_sparse:
            values = self.values.reshape(self.n, self.n_features).take(positions, axis=0).ravel()
            starts, columns = np.arange(len(positions) + 1) * self.n_features, self.columns
        else:
            starts = np.append(0, np.cumsum(self.lengths(positions)))
            values, columns = (
                np.empty(starts[-1], self.values.dtype),
                np.empty(starts[-1], np.int32),
            )
            _copy_entries(self, positions, values, columns)
        return Rows(values, starts, columns, self.offsets[positions], *self[-2:])

    def lengths(self, positions: Indices) -> Indices:
        """How many entries the rows at `positions` store."""
        return self.starts[1:][positions] - self.starts[positions]

    def astype(self, dtype: DTypeLike) -> "Rows":
        return self._replace(
            values=self.values.astype(dtype, copy=False),
            offsets=self.offsets.astype(dtype, copy=False),
        )

    def matrix(self) -> Matrix:
        """The same memory as a NumPy array or a CSR array."""
        if not self.is_sparse:
            return self.values.reshape(self.n, self.n_features)
        return sparse.csr_array(
            (self.values, self.columns, self.starts), shape=(self.n, self.n_features)
        )


class RowFormat(NamedTuple):
    """How a data set becomes `Rows`. Rows that meet in a product must share a layout."""

    origin: NDArray[np.float64]
    is_sparse: bool
    distances: bool

    @classmethod
    def of(cls, X: Matrix, distances: bool = True, n_rows: int | None = None) -> "RowFormat":
        """The layout for `X`, or for the `n_rows` of which it is a sample. Its products are
        -½‖x - z‖², or else x·z.

        Distances are measured from the column medians. That keeps ‖x‖² from swamping them,
        and turns the commonest value of a 0/1 or mostly-zero column into a zero to be skipped.
        """
        sample = X[:: max(1, X.shape[0] // _SAMPLE_ROWS)]
        origin = _medians(sample) if distances else np.zeros(X.shape[1])
        if sparse.issparse(X):
            return cls(origin, True, distances)
        n_values = (n_rows or len(X)) * X.shape[1]
        skips = n_values > _FEW_VALUES and np.mean(sample != origin) < _SPARSE_BELOW_DENSITY
        return cls(origin, bool(skips), distances)

    def rows(self, X: Matrix, dtype: DTypeLike, positions: Indices | None = None) -> Rows:
        """`X`, or its rows at `positions`, moved to the origin and then rounded to `dtype`."""
        if sparse.issparse(X):
            X, positions = X if positions is None else X[positions], None
            if self.is_sparse:
                return as_rows(self._shift_sparse(X), dtype, self.distances)
            X = X.toarray()  # no wider than the dense data that gave this layout
        positions = np.arange(X.shape[0]) if positions is None else positions
        if self.is_sparse:
            starts = np.zeros(len(positions) + 1, np.int64)
            _count_entries(_any_layout(X), positions, self.origin, starts)
            columns = np.empty(starts[-1] + 1, np.int32)
        else:
            starts = np.arange(len(positions) + 1) * X.shape[1]
            columns = np.empty(0, np.int32)
        values = np.empty(starts[-1] + 1, dtype)  # one spare, so that compressing needs no branch
        _shift(_any_layout(X), positions, self.origin, values, columns)
        return _finish(
            values[:-1], starts, columns[:-1], X.shape[1], self.is_sparse, self.distances
        )

    def _shift_sparse(self, X: Matrix) -> Matrix:
        if not self.origin.any():
            return X
        # A column with a non-zero median is at least half full already.
        ones = sparse.csr_array(np.ones((X.shape[0], 1)))
        return sparse.csr_array(X) - ones @ sparse.csr_array(self.origin[None])


def as_rows(X: Matrix, dtype: DTypeLike, distances: bool = True) -> Rows:
    """`X` as it stands, sharing its memory where it can."""
    n, n_features = X.shape
    if not sparse.issparse(X):
        values = np.require(X, dtype, _PLAIN).reshape(-1)
        starts = np.arange(n + 1) * n_features
        return _finish(values, starts, np.empty(0, np.int32), n_features, False, distances)
    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    values, starts = np.require(X.data, dtype, _PLAIN), np.require(X.indptr, np.int64, _PLAIN)
    columns = np.require(X.indices, np.int32, _PLAIN)
    return _finish(values, starts, columns, n_features, True, distances)


def _finish(
    values: Floats,
    starts: Indices,
    columns: NDArray[np.int32],
    n_features: int,
    is_sparse: bool,
    distances: bool,
) -> Rows:
    offsets = np.zeros(len(starts) - 1, values.dtype)
    if distances:
        _half_squared_norms(values, starts, offsets)
    return Rows(values, starts, columns, offsets, int(n_features), is_sparse)


def _medians(sample: Matrix) -> NDArray[np.float64]:
    """Each column's lower median, which is one of its own values."""
    medians = np.zeros(sample.shape[1])
    full: Any = slice(None)
    if sparse.issparse(sample):
        columns, counts = np.unique(sample.indices, return_counts=True)
        full = columns[2 * counts >= sample.shape[0]]
        sample = sample[:, full].toarray()
    medians[full] = np.sort(sample, axis=0)[(len(sample) - 1) // 2]
    return medians


def _any_layout(X: Floats) -> Floats:
    """A read-only view, so that memory maps and ordinary arrays share one compilation."""
    view = np.asarray(X).view()
    view.flags.writeable = False
    return view


@leaf
def _count_entries(X: Floats, positions: Indices, origin: Floats, starts: Indices) -> None:
    for i in range(len(positions)):
        row, count = np.uint64(positions[i]), 0
        for column in range(np.uint64(len(origin))):
            count += X[row, column] != origin[column]
        starts[i + 1] = starts[i] + count


@leaf
def _shift(
    X: Floats, positions: Indices, origin: Floats, values: Floats, columns: NDArray[np.int32]
) -> None:
    end, width = np.uint64(0), np.uint64(len(origin))
    for i in range(len(positions)):
        row = np.uint64(positions[i])
        if len(columns):
            for column in range(width):
                value = X[row, column] - origin[column]
                values[end], columns[end] = value, column
                end += np.uint64(value != 0)
        else:
            for column in range(width):
                values[end + column] = X[row, column] - origin[column]
            end += width


@summing
def _half_squared_norms(values: Floats, starts: Indices, offsets: Floats) -> None:
    for i in range(len(offsets)):
        norm = 0.0
        for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            norm += np.float64(values[entry]) * np.float64(values[entry])
        offsets[i] = -0.5 * norm


@leaf
def _copy_entries(rows: Rows, positions: Indices, values: Floats, columns: Indices) -> None:
    end = np.uint64(0)
    for row in positions:
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            values[end], columns[end] = rows.values[entry], rows.columns[entry]
            end += np.uint64(1)
