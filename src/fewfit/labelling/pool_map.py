"""A flat picture of the pool: its two principal components, found on a sample."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from fewfit.common.arrays import Matrix
from fewfit.compute.scaling import Scaler

_SAMPLE_ROWS = 2_000
_DENSE_COLUMNS = 2_000


class PoolMap:
    def __init__(self, features: Matrix, scaler: Scaler, seed: int) -> None:
        n_rows = features.shape[0]
        rows = np.random.default_rng([seed, 2]).choice(n_rows, min(n_rows, _SAMPLE_ROWS), False)
        self.sample: list[int] = np.sort(rows).tolist()
        self._features, self._scaler = features, scaler
        scaled = scaler.apply(features[self.sample])
        self._columns = _busiest_columns(scaled)
        flat = self._dense(scaled)
        self._centre = flat.mean(axis=0)
        axes = randomized_svd(flat - self._centre, 2, random_state=seed)[2]
        self._axes = np.vstack([axes, np.zeros_like(axes)])[:2].T  # One feature gives one axis.
        # A few outliers would squeeze all else into a corner; they go on the edge instead.
        low, high = np.quantile((flat - self._centre) @ self._axes, [0.005, 0.995], axis=0)
        self._middle, self._span = (low + high) / 2, np.where(high > low, 1.1 * (high - low), 1)
        self.sample_places = self.place(self.sample)

    def place(self, rows: Sequence[int]) -> list[list[float]]:
        """Each row's x and y, between 0 and 1."""
        if not rows:
            return []
        flat = self._dense(self._scaler.apply(self._features[list(rows)]))
        points = ((flat - self._centre) @ self._axes - self._middle) / self._span + 0.5
        return points.clip(0, 1).round(3).tolist()

    def _dense(self, scaled: Matrix) -> np.ndarray:
        kept = scaled[:, self._columns]
        return np.asarray(kept.toarray() if sparse.issparse(kept) else kept, np.float64)


def _busiest_columns(sample: Matrix) -> np.ndarray:
    return np.argsort(-np.asarray((sample != 0).sum(axis=0)).ravel(), stable=True)[:_DENSE_COLUMNS]
