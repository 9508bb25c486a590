"""The map from scaled features to the radial term's coordinates.

A *ramp* is a feature clipped to an interval: it is flat, rises, and is flat again. Each coordinate
is a weighted sum of ramps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import compiled
from fewfit.compute.panels import PANEL, from_panels
from fewfit.compute.simd import fma, load, maximum, minimum, repeat, store
from fewfit.compute.threads import ThreadPool

_TASK_CELLS = 1 << 17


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
        Z, panels = np.empty((len(X), len(self.origin)), np.float32), self.panels_for(X)

        def fill(start: int, stop: int) -> None:
            Z[start:stop] = from_panels(panels(X[start:stop]), stop - start)

        step = max(_TASK_CELLS // max(X.shape[1], len(self.origin)), 4 * PANEL)
        (threads or ThreadPool(1)).spans(fill, len(X), step)
        return Z

    def panels_for(self, X: Floats) -> Callable[[Floats], Floats]:
        """The function from dense rows of X to their coordinates, laid out as by `as_panels`."""
        features, csr = self.features.astype(np.uint32), self.projection
        if features.max(initial=0) >= X.shape[1]:  # in an altered file; compiled loops do not check
            raise IndexError("A ramp reads a feature that the rows lack.")
        # The cuts are rounded as the cells were, so that a cell which made a cut lies on it.
        cuts = np.array([self.lows, self.highs], X.dtype).astype(np.float64)
        entries = csr.indptr.astype(np.uint32), csr.indices.astype(np.uint32)
        terms = (
            features,
            cuts,
            *entries,
            csr.data.astype(np.float32),
            self.origin.astype(np.float32),
        )
        return lambda rows: _panels(np.array(rows, np.float64, order="C"), *terms)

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
def _panels(
    X: Floats,
    features: Indices,
    cuts: Floats,
    starts: Indices,
    ramps: Indices,
    slopes: Floats,
    origin: Floats,
) -> Floats:
    """`starts`, `ramps` and `slopes` are the projection in CSR form."""
    out = np.empty(((len(X) + PANEL - 1) // PANEL, len(origin), PANEL), np.float32)
    cells, values = np.zeros((X.shape[1], PANEL)), np.zeros((len(features) + 1, PANEL), np.float32)
    zero = load(values, 0, 4)
    for number in range(len(out)):
        rows = X[number * PANEL : (number + 1) * PANEL]
        for row in range(len(rows)):
            for feature in range(X.shape[1]):
                cells[feature, row] = rows[row, feature]
        for ramp in range(len(features)):
            own, low, high = cells[features[ramp]], cuts[0, ramp], cuts[1, ramp]
            for row in range(PANEL):
                values[ramp, row] = minimum(maximum(own[row], low), high) - low
        for coordinate in range(len(origin)):
            sums = zero
            for entry in range(starts[coordinate], starts[coordinate + 1]):
                sums = fma(load(values, ramps[entry] * PANEL, 4), repeat(slopes, entry, zero), sums)
            at = (number * len(origin) + coordinate) * PANEL
            store(out, at, sums - repeat(origin, coordinate, zero))
    return out
