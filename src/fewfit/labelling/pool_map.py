"""A flat picture of the pool: its two principal components, found on a sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from fewfit.common.arrays import Matrix
from fewfit.labelling.pool import EncodedPool

_DENSE_COLUMNS = 2_000  # of sparse features, the busiest: with the sample's rows, 32 MB
_BULK = 0.9  # of the rows; the others may be outliers


class PoolMap:
    def __init__(self, pool: EncodedPool) -> None:
        self._pool = pool
        scaled = self._scaled(pool.sample)
        self._columns = _busiest_columns(scaled)
        flat = self._dense(scaled)
        axes = randomized_svd(_without_outliers(flat), 2, random_state=pool.seed)[2]
        self._axes = np.vstack([axes, np.zeros_like(axes)])[:2].T  # One feature gives one axis.
        # A few outliers would squeeze all else into a corner; they go on the edge instead.
        low, *bulk, high = np.quantile(flat @ self._axes, [0.005, 1 - _BULK, _BULK, 0.995], axis=0)
        reach = np.where(bulk[1] > bulk[0], (bulk[1] - bulk[0]) / 2, np.inf)
        low, high = np.maximum(low, bulk[0] - reach), np.minimum(high, bulk[1] + reach)
        self._middle, self._span = (low + high) / 2, np.where(high > low, 1.1 * (high - low), 1)
        self.sample_places = self.place(pool.sample.tolist())

    def place(self, rows: Sequence[int]) -> list[list[float]]:
        """Each row's x and y, between 0 and 1."""
        if not rows:
            return []
        flat = self._dense(self._scaled(rows))
        points = (flat @ self._axes - self._middle) / self._span + 0.5
        return points.clip(0, 1).round(3).tolist()

    def _scaled(self, rows: Any) -> Matrix:
        return self._pool.transform.transform(self._pool.encoded(rows))

    def _dense(self, scaled: Matrix) -> np.ndarray:
        kept = scaled[:, self._columns]
        return np.asarray(kept.toarray() if sparse.issparse(kept) else kept, np.float64)


def _without_outliers(flat: np.ndarray) -> np.ndarray:
    """Centred, with the farthest rows pulled in, so that they do not choose the axes."""
    offsets = flat - np.median(flat, axis=0)
    lengths = np.linalg.norm(offsets, axis=1)
    if limit := np.quantile(lengths, _BULK):
        offsets *= (limit / np.maximum(lengths, limit))[:, None]
    return offsets - offsets.mean(axis=0)


def _busiest_columns(sample: Matrix) -> np.ndarray:
    return np.argsort(-np.asarray((sample != 0).sum(axis=0)).ravel(), stable=True)[:_DENSE_COLUMNS]
