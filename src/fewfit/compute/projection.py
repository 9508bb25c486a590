"""Short rows whose dot products bound those of wide rows from above.

With orthonormal axes P, and r the length of what P leaves out of a row, x·z ≤ Px·Pz + r(x)·r(z).
Where a few axes hold most of the variance, as in pixels, the bound rules out nearly as many pairs
as x·z does, for a quarter of the work.
"""

import math

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.compute.rows import Rows, as_rows
from fewfit.compute.tiles import fill_products

_LEAST_FEATURES = 128
_KEPT_SHARE, _MOST_AXES = 0.25, 128
_SAMPLE_ROWS_AN_AXIS = 4
_TEST_ROWS = 64
_MOST_LEFT_OUT = 0.25  # of the variance; with more, too many pairs survive


class Projection:
    """Maps centred, dense float32 rows to their coordinates on `axes`, and r."""

    def __init__(self, axes: Floats) -> None:
        self._axes = as_rows(axes, np.float32, distances=False)
        # Bounds the length of a row's rounding error, relative to that of the row.
        self._error = math.sqrt(len(axes)) * (axes.shape[1] + 16) * 2.0**-24

    @classmethod
    def of(cls, rows: Rows) -> "Projection | None":
        """One on about the principal axes of `rows`, or None if they leave too much out."""
        if rows.is_sparse or rows.n_features < _LEAST_FEATURES:
            return None
        X, n_axes = rows.matrix(), min(int(_KEPT_SHARE * rows.n_features), _MOST_AXES) - 1
        picked = np.linspace(0, rows.n - 1, _SAMPLE_ROWS_AN_AXIS * n_axes + _TEST_ROWS).astype(int)
        picked = np.random.default_rng(0).permutation(picked)
        if not -1e8 < rows.offsets[picked].min() < -1e-8:  # their fourth powers must fit float32
            return None
        test, sample = X[picked[:_TEST_ROWS]], X[picked[_TEST_ROWS:]]
        # One step of subspace iteration, from some of the rows.
        axes = _products(_products(sample[:n_axes], sample), sample.T)
        axes = np.linalg.qr(axes.T.astype(np.float64))[0].T
        kept = np.square(_products(test, axes)).sum() / max(np.square(test).sum(), 1e-30)
        return cls(axes) if kept > 1 - _MOST_LEFT_OUT else None

    def __call__(self, rows: Rows) -> Rows:
        """The short rows. They keep the offsets of `rows`, loosened by the rounding."""
        short = np.empty((rows.n, self._axes.n + 1), np.float32)
        plain = rows._replace(offsets=np.zeros_like(rows.offsets))
        fill_products(plain, 0, rows.n, self._axes, short)
        with np.errstate(over="ignore", invalid="ignore"):
            squared = -2 * rows.offsets * (1 + 8 * self._error)
            short[:, -1] = np.sqrt(squared - np.einsum("ij,ij->i", short[:, :-1], short[:, :-1]))
        offsets = rows.offsets * np.float32(1 - 4 * self._error)
        return as_rows(short, np.float32, distances=False)._replace(offsets=offsets)


def _products(A: Floats, B: Floats) -> Floats:
    """A · Bᵀ on this thread. A BLAS would wake its own, which then spin beside the search."""
    out = np.empty((len(A), len(B)), np.float32)
    rows, others = (as_rows(each, np.float32, distances=False) for each in (A, B))
    fill_products(rows, 0, rows.n, others, out)
    return out
