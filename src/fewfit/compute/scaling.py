"""Standardising that outliers cannot spoil, and that knows when to leave data alone."""

from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import FLOAT_MATRIX

Scale = Literal["auto"] | bool

_CLIP = 0.001
_SAMPLE_ROWS = 20_000
_CHUNK_CELLS = 1 << 17
_SHARED_UNIT_COLUMNS = 48
_SHARED_UNIT_RATIO = 5.0


class Scaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Maps X to (X - `offset_`) / `scale_`.

    Mean and spread come from values clipped to their 0.1–99.9% range, on up to 20,000 rows.
    Columns of only 0 and 1 stay as they are, and sparse input is never shifted. With
    `scale="auto"`, so does sparse input, and data with many columns of much the same range,
    such as pixels and embeddings.
    """

    def __init__(self, scale: Scale = "auto") -> None:
        self.scale = scale

    @property
    def is_identity(self) -> bool:
        return not self.offset_.any() and bool(np.all(self.scale_ == 1))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the columns. Only the sampled rows are read."""
        if not isinstance(self.scale, bool | np.bool_) and self.scale != "auto":
            raise ValueError(f"scale must be 'auto', True or False, got {self.scale!r}.")
        X = validate_data(self, X, accept_sparse="csr", ensure_all_finite=False)
        self.offset_, self.scale_ = np.zeros(X.shape[1]), np.ones(X.shape[1])
        if not self.scale or (sparse.issparse(X) and self.scale == "auto"):
            return self
        if X.shape[0] > _SAMPLE_ROWS:
            X = X[sampled_rows(X.shape[0])]
        if sparse.issparse(X):
            self.scale_ = _sparse_spread(sparse.csr_array(X, dtype=np.float64))
            return self
        columns = np.flatnonzero(((X != 0) & (X != 1)).any(axis=0))
        values = np.ascontiguousarray(X.T[columns])
        values.sort(axis=1)
        cut = int(_CLIP * len(X))
        low, high = values[:, cut, None], values[:, -1 - cut, None]
        ranges = (high.astype(np.float64) - low)[:, 0]
        if self.scale == "auto" and _share_a_unit(ranges[ranges > 0]):
            return self
        # A column that clipping would flatten is rare events, not outliers.
        np.clip(values, low, high, out=values, where=high > low)
        spread = values.std(axis=1, dtype=np.float64)
        self.offset_[columns] = values.mean(axis=1, dtype=np.float64)
        self.scale_[columns] = np.where(values[:, 0] < values[:, -1], spread, 1.0)
        return self

    def transform(self, X: Any) -> Matrix:
        """The scaled features: float32 stays float32, and all else becomes float64."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **FLOAT_MATRIX)
        return self.apply(X)

    def apply(self, X: Matrix) -> Matrix:
        """`transform` for a float matrix that is known to be valid."""
        if self.is_identity:
            return X
        if sparse.issparse(X) and not self.offset_.any():
            X = X.copy()
            X.data /= self.scale_[X.indices]
            return X
        out = np.empty(X.shape, X.dtype)
        step = max(1, _CHUNK_CELLS // X.shape[1])
        for start in range(0, X.shape[0], step):
            out[start : start + step] = (X[start : start + step] - self.offset_) / self.scale_
        return out


def sampled_rows(n: int) -> Indices:
    """Those of `n` rows that a `Scaler` measures."""
    return np.sort(np.random.default_rng(0).choice(n, min(n, _SAMPLE_ROWS), replace=False))


def _share_a_unit(ranges: Floats) -> bool:
    if len(ranges) < _SHARED_UNIT_COLUMNS:
        return False
    low, typical, high = np.quantile(ranges, [0.2, 0.5, 1.0])
    return bool(high <= _SHARED_UNIT_RATIO * typical and typical <= _SHARED_UNIT_RATIO * low)


def _sparse_spread(X: Matrix) -> Floats:
    mean = X.mean(axis=0)
    spread = np.sqrt(np.maximum(X.power(2).mean(axis=0) - mean**2, 0))
    is_binary = np.ones(X.shape[1], bool)
    is_binary[X.indices[(X.data != 0) & (X.data != 1)]] = False
    return np.where(is_binary | (spread <= 1e-7 * np.abs(mean)), 1.0, spread)
