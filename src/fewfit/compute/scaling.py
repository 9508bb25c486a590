"""Standardising that wild cells cannot spoil, and that keeps the proportions within a block."""

from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import FLOAT_MATRIX
from fewfit.common.messages import InputError
from fewfit.compute.blocks import NO_BLOCK, find_blocks
from fewfit.compute.spreads import Spreads, dense_spreads, sparse_spreads

Scale = Literal["auto"] | bool

_SAMPLE_ROWS = 20_000
_CHUNK_CELLS = 1 << 17
# Measured with sentence vectors beside 1 to 12 columns, one side or the other being noise: at 16
# the columns cost the text 0.12 of accuracy, at 128 the text costs the columns 0.14.
_BLOCK_VARIANCE = 48.0
_SAFE_MAGNITUDE = 1e9  # within this factor of 1, float32 holds squared distances with room to spare
_FARTHEST = 1e15  # of a scaled value, whose square then still fits float32


class Scaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Maps X to (X - `offset_`) / `scale_`, measured on up to 20,000 rows.

    A column gets mean 0 and variance 1, wild cells aside. Columns of only 0 and 1 stay as they
    are, and sparse input is never shifted.

    With `scale="auto"`, the features of a *block*, such as pixels or an embedding, share one
    factor. It gives the block the variance of 48 columns, or of all the other columns if that is
    more, but at most 1 for each feature. Sparse input, and a block with nothing beside it, stay
    as they are unless their magnitude is extreme.

    `blocks_` has the number of each feature's block, or -1.
    """

    def __init__(self, scale: Scale = "auto") -> None:
        self.scale = scale

    @property
    def is_identity(self) -> bool:
        return not (np.count_nonzero(self.offset_) or np.count_nonzero(self.scale_ != 1))

    def fit(self, X: Any, y: Any = None, blocks: Any = None) -> Self:
        """Measure the columns. Only the sampled rows are read.

        `blocks` names known blocks, in the form of `blocks_`. More are looked for among the rest.
        """
        if not isinstance(self.scale, bool | np.bool_) and self.scale != "auto":
            raise InputError(f"scale must be 'auto', True or False, got {self.scale!r}.")
        X = validate_data(self, X, accept_sparse="csr", ensure_all_finite=False)
        self.offset_, self.scale_ = np.zeros(X.shape[1]), np.ones(X.shape[1])
        self.blocks_ = _named_blocks(blocks, X.shape[1])
        if not self.scale:
            return self
        sample = X[sampled_rows(X.shape[0])] if X.shape[0] > _SAMPLE_ROWS else X
        if not sparse.issparse(X):
            self._fit_dense(dense_spreads(sample))
        elif self.scale == "auto":
            self.scale_ *= _safe_unit(np.abs(sample.data))
        else:
            self.scale_ = _or_one(sparse_spreads(sample))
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
            with np.errstate(over="ignore"):
                scaled = (X[start : start + step] - self.offset_) / self.scale_
            np.clip(scaled, -_FARTHEST, _FARTHEST, out=out[start : start + step])
        return out

    def _fit_dense(self, spreads: Spreads) -> None:
        offset = np.where(spreads.is_binary, 0.0, spreads.mean)
        scale = np.where(spreads.is_binary, 1.0, _or_one(spreads.std))
        if self.scale == "auto":
            self.blocks_ = find_blocks(spreads, self.blocks_)
            groups = np.unique(self.blocks_[spreads.std > 0])
            if len(groups) == 1 and groups[0] != NO_BLOCK:
                self.blocks_[:] = groups[0]  # all else is constant
                if (unit := _safe_unit(spreads.std)) != 1:
                    self.offset_, self.scale_ = spreads.mean, self.scale_ * unit
                return
            others = float(((spreads.std / scale)[self.blocks_ == NO_BLOCK] ** 2).sum())
            for block in groups[groups != NO_BLOCK]:
                members = self.blocks_ == block
                scale[members] = _block_unit(spreads.std[members], max(_BLOCK_VARIANCE, others))
        self.offset_, self.scale_ = offset, scale


def sampled_rows(n: int) -> Indices:
    """Those of `n` rows that a `Scaler` measures."""
    return np.sort(np.random.default_rng(0).choice(n, min(n, _SAMPLE_ROWS), replace=False))


def _named_blocks(blocks: Any, n_features: int) -> Indices:
    if blocks is None:
        return np.full(n_features, NO_BLOCK)
    named = np.asarray(blocks)
    if named.shape != (n_features,) or named.dtype.kind not in "iu" or named.min() < NO_BLOCK:
        raise InputError(f"blocks must hold -1 or a block's number for all {n_features} features.")
    return named.astype(np.int64)


def _block_unit(stds: Floats, variance: float) -> float:
    """The divisor after which the features' variances sum to `variance`, or else average 1."""
    largest = stds.max()
    return float(largest * np.sqrt(((stds / largest) ** 2).sum() / min(variance, len(stds))))


def _safe_unit(magnitudes: Floats) -> float:
    """1, or the median of the positive `magnitudes` if that is extreme."""
    positive = magnitudes[magnitudes > 0]
    typical = float(np.quantile(positive, 0.5, method="lower")) if len(positive) else 1.0
    return 1.0 if 1 / _SAFE_MAGNITUDE <= typical <= _SAFE_MAGNITUDE else typical


def _or_one(stds: Floats) -> Floats:
    return np.where(stds > 0, stds, 1.0)
