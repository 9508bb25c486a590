"""The map from scaled features to the radial term's coordinates.

A *ramp* is a feature clipped to an interval: it is flat, rises, and is flat again. Each coordinate
is a weighted sum of ramps.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import compiled
from fewfit.compute.simd import maximum, minimum
from fewfit.compute.threads import ThreadPool

_TASK_CELLS = 1 << 16
_BLOCK_ROWS = 32  # side by side, so that the loops over them vectorise


class Ramps(NamedTuple):
    """z = projection · (clip(x[features], lows, highs) - lows) - origin."""

    features: Indices  # for each ramp
    lows: NDArray[np.float64]
    highs: NDArray[np.float64]
    projection: Matrix  # float32 CSR, coordinates × ramps
    origin: NDArray[np.float32]  # for each coordinate

    def transform(self, X: Matrix, threads: ThreadPool | None = None) -> NDArray[np.float32]:
        """The coordinates of the rows of X. No row's result depends on the others."""
        if sparse.issparse(X):
            return self._transform_sparse(X)
        features = self.features.astype(np.uint32)
        if features.max(initial=0) >= X.shape[1]:  # in an altered file; compiled loops do not check
            raise IndexError("A ramp reads a feature that the rows lack.")
        Z = np.empty((len(X), len(self.origin)), np.float32)
        # The cuts are rounded as the cells were, so that a cell which made a cut lies on it.
        cuts = np.array([self.lows, self.highs], X.dtype).astype(np.float64)
        csr = self.projection
        arrays = (
            features,
            cuts,
            *(own.astype(np.uint32) for own in (csr.indptr, csr.indices)),
            *(own.astype(np.float32) for own in (csr.data, self.origin)),
        )

        def fill(start: int, stop: int) -> None:
            _transform(np.array(X[start:stop], np.float64, order="C"), *arrays, Z[start:stop])

        (threads or ThreadPool(1)).spans(fill, len(X), 1 + _TASK_CELLS // X.shape[1])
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


@compiled
def _transform(
    X: Floats,
    features: Indices,
    cuts: Floats,
    starts: Indices,
    ramps: Indices,
    slopes: Floats,
    origin: Floats,
    Z: Floats,
) -> None:
    """`starts`, `ramps` and `slopes` are the projection in CSR form."""
    values = np.empty((len(features), _BLOCK_ROWS), np.float32)
    sums = np.empty(_BLOCK_ROWS, np.float32)
    for first in range(0, len(X), _BLOCK_ROWS):
        rows, out = X[first : first + _BLOCK_ROWS], Z[first : first + _BLOCK_ROWS]
        for ramp in range(len(features)):
            feature, low, high = features[ramp], cuts[0, ramp], cuts[1, ramp]
            for row in range(len(rows)):
                values[ramp, row] = minimum(maximum(rows[row, feature], low), high) - low
        for coordinate in range(len(origin)):
            for row in range(len(rows)):
                sums[row] = -origin[coordinate]
            for entry in range(starts[coordinate], starts[coordinate + 1]):
                slope, own = slopes[entry], values[ramps[entry]]
                for row in range(len(rows)):
                    sums[row] += slope * own[row]
            for row in range(len(rows)):
                out[row, coordinate] = sums[row]
