"""The range of the training rows, and how far an amount may drift beyond it.

Ramps are flat out there, so the posterior's variance hardly grows. But a feature that moves the
amount within its range may well move it by a part of that again, in each further range.
"""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Matrix
from fewfit.compute.threads import ThreadPool
from fewfit.gp.posterior import Posterior
from fewfit.gp.rows import dense_columns, is_wide_sparse

_DOUBT = 0.25  # of a feature's effect within its range
_FARTHEST = 100.0  # ranges
_MEASURED_FEATURES, _MEASURED_POINTS = 64, 5


class Extent(NamedTuple):
    """For every feature."""

    lows: Floats
    highs: Floats
    drifts: Floats  # the standard deviation of the drift, for each unit beyond the range

    @classmethod
    def of(cls, X: Matrix, t: Floats, posterior: Posterior, threads: ThreadPool) -> "Extent | None":
        """An effect is measured by moving the mean row through a feature's range."""
        if is_wide_sparse(X):
            return None
        values = X.toarray() if hasattr(X, "toarray") else X
        lows, highs = values.min(axis=0).astype(float), values.max(axis=0).astype(float)
        middle, ranges = values.mean(axis=0, dtype=float), np.maximum(highs - lows, 1e-30)
        closeness = np.abs((t - t.mean()).astype(values.dtype) @ values) / ranges
        features = np.argsort(-closeness, kind="stable")[:_MEASURED_FEATURES]
        steps = np.linspace(lows[features], highs[features], _MEASURED_POINTS)
        moved = np.tile(middle, (*steps.shape, 1))
        moved[:, np.arange(len(features)), features] = steps
        latent = posterior.mean(moved.reshape(-1, len(middle)), threads).reshape(steps.shape)
        drifts = np.zeros(len(middle))
        drifts[features] = _DOUBT * np.ptp(latent, axis=0) / ranges[features]
        return cls(lows, highs, drifts)

    def drift(self, X: Matrix) -> Floats:
        """The variance that each row gains by lying outside."""
        features = np.flatnonzero(self.drifts)
        values, lows, highs = dense_columns(X, features), self.lows[features], self.highs[features]
        beyond = np.minimum(np.abs(values - values.clip(lows, highs)), _FARTHEST * (highs - lows))
        return np.square(beyond * self.drifts[features]).sum(axis=1)
