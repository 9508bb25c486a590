"""The map from scaled features to the radial term's coordinates.

A *ramp* is a feature clipped to an interval: it is flat, rises, and is flat again. Each coordinate
is a weighted sum of ramps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix

_CHUNK_CELLS = 1 << 17


class Ramps(NamedTuple):
    """z = projection · (clip(x[features], lows, highs) - lows) - origin."""

    features: Indices  # for each ramp
    lows: NDArray[np.float64]
    highs: NDArray[np.float64]
    projection: Matrix  # float32 CSR, coordinates × ramps
    origin: NDArray[np.float32]  # for each coordinate

    def transform(self, X: Matrix) -> NDArray[np.float32]:
        """The coordinates of the rows of X. No row's result depends on the others."""
        if sparse.issparse(X):
            return self._transform_sparse(X)
        Z = np.empty((len(X), len(self.origin)), np.float32)
        lows, highs = self.lows.astype(X.dtype)[:, None], self.highs.astype(X.dtype)[:, None]
        step = max(64, _CHUNK_CELLS // len(self.features))
        for start in range(0, len(X), step):
            values = np.ascontiguousarray(X[start : start + step].T)[self.features]
            np.minimum(np.maximum(values, lows, out=values), highs, out=values)
            values -= lows
            sums = self.projection @ values.astype(np.float32, copy=False)
            np.subtract(sums.T, self.origin, out=Z[start : start + step])
        return Z

    def scaled(self, factors: Floats) -> "Ramps":
        """The map with each coordinate multiplied by its factor."""
        factors, projection = factors.astype(np.float32), self.projection.copy()
        projection.data *= np.repeat(factors, np.diff(projection.indptr))
        return self._replace(projection=projection, origin=self.origin * factors)

    def _transform_sparse(self, X: Matrix) -> NDArray[np.float32]:
        """The image of a row of zeros, plus what the stored entries change."""
        at_zero = np.clip(0, self.lows, self.highs)
        changes = sparse.csr_array(X)[:, self.features]
        changes.sum_duplicates()
        ramps = changes.indices
        changes.data = np.clip(changes.data, self.lows[ramps], self.highs[ramps]) - at_zero[ramps]
        Z = (changes @ self.projection.T).astype(np.float32).toarray(order="C")
        Z += self.projection @ (at_zero - self.lows) - self.origin
        return Z
