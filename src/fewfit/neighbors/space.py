"""Metrics, as maps into a space in which plain Euclidean distance gives the same order."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from fewfit.common.arrays import Matrix
from fewfit.compute.scaling import Scale, Scaler

METRICS = ("euclidean", "cosine")


def scale_for(metric: str, scale: Scale) -> Scale:
    """Standardising moves the origin, from which angles are seen, so "auto" spares cosines."""
    return False if metric == "cosine" and scale == "auto" else scale


def to_space(X: Matrix, scaler: Scaler, metric: str) -> Matrix:
    """The rows of a valid float matrix, scaled and, for the cosine metric, of unit length."""
    if not scaler.is_identity:
        # Standardised values lose nothing of use in float32, and the rounding wipes out the last
        # bits, through which a column's unit could decide a tie.
        X = scaler.apply(X).astype(np.float32, copy=False)
    return _unit_rows(X) if metric == "cosine" else X


def from_squared(squared: Any, metric: str) -> Any:
    """The metric's distance, given the squared distance in its space."""
    return squared / 2 if metric == "cosine" else squared**0.5


def _unit_rows(X: Matrix) -> Matrix:
    """A row of zeros gets an axis of its own. At the origin it would be near to every row."""
    X = normalize(X)
    is_zero = (np.asarray(abs(X).sum(axis=1)).reshape(-1, 1) == 0).astype(X.dtype)
    if sparse.issparse(X):
        return sparse.hstack([X, sparse.csr_array(is_zero)], format="csr")
    return np.hstack([X, is_zero])
