"""The greedy minimax rule: take the row after which the coverage radius is smallest.

With dᵢ row i's distance to the covered rows, adding c leaves the radius maxᵢ min(dᵢ, ‖xᵢ - c‖).
The maximum over a few *witness* rows bounds that from below for every c at once. The candidate
with the lowest bound is checked against all rows: it either meets its bound, and is the best, or
yields the next witness. So no matrix of all distances is needed.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fewfit.active.farthest import STAGE
from fewfit.active.state import PoolState
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.progress import report
from fewfit.compute.nearest import ExactIndex
from fewfit.compute.threads import ThreadPool

_SUMMED_TOGETHER = 128  # tied rows measured in one block: 10 MB on the largest pool
_EQUAL_SUMS = 1e-7  # float32's rounding, as a share of the sum of distances


def minimax(state: PoolState, count: int, random: Generator, threads: ThreadPool) -> Indices:
    """Ties, which are frequent, go to the row that leaves the smallest sum of distances."""
    everything = np.arange(state.n)
    squared = state.nearest_covered.update(everything, state.covered, threads).squared[:, 0]
    greedy = _Greedy(state.features(everything), squared, state.is_open.copy(), threads)
    picks: list[int] = []
    while len(picks) < count and greedy.leaves_a_gap:
        picks.append(greedy.pick())
        report(STAGE, len(picks), count)
    return np.array(picks, np.int64)


class _Greedy:
    """Picks one row after another, keeping each row's squared distance to the covered rows."""

    def __init__(
        self, features: Matrix, squared: Floats, is_open: NDArray[np.bool_], threads: ThreadPool
    ) -> None:
        self._features, self._points = features, ExactIndex(features)
        self._is_open, self._threads = is_open, threads
        # No two rows are farther apart than this, so it can stand in for ∞.
        self._squared = np.minimum(squared, 4 * self._points.squared_distances_from(0).max())
        # How far each row would lower the sum of distances. An old gain bounds the present one.
        self._gains = np.full(len(squared), np.inf)

    @property
    def leaves_a_gap(self) -> bool:
        return bool(self._squared.any())

    def pick(self) -> int:
        bounds = np.where(self._is_open, 0.0, np.nan)
        best = int(np.nanargmin(bounds))
        while not self._meets_bound(best, bounds):
            best = int(np.nanargmin(bounds))
        is_fresh = np.zeros(len(bounds), bool)
        while len(tied := np.flatnonzero(bounds == bounds[best])) > 1:
            if self._meets_bound(candidate := self._greatest_gain(tied, is_fresh), bounds):
                best = candidate
                break
        self._is_open[best] = False
        np.minimum(self._squared, self._points.squared_distances_from(best), out=self._squared)
        return best

    def _meets_bound(self, candidate: int, bounds: Floats) -> bool:
        """If not, the row that it leaves farthest becomes a witness and raises all bounds."""
        after = np.minimum(self._squared, self._points.squared_distances_from(candidate))
        witness = int(after.argmax())
        if after[witness] <= bounds[candidate]:
            return True
        floor = np.minimum(self._squared[witness], self._points.squared_distances_from(witness))
        np.maximum(bounds, floor, out=bounds)
        return False

    def _greatest_gain(self, rows: Indices, is_fresh: NDArray[np.bool_]) -> int:
        distances = np.sqrt(self._squared).astype(np.float32)[:, None]
        total, gains = distances.sum(dtype=float), self._gains
        while True:
            lowest = gains[rows[is_fresh[rows]]].max(initial=-np.inf) - _EQUAL_SUMS * total
            contenders = rows[gains[rows] >= lowest]
            stale = contenders[~is_fresh[contenders]]
            if not len(stale):
                return int(contenders[0])
            stale = stale[np.argsort(-gains[stale], kind="stable")[:_SUMMED_TOGETHER]]
            block = self._points.distances(self._features[stale], self._threads)
            gains[stale] = total - np.minimum(block, distances, out=block).sum(axis=0, dtype=float)
            is_fresh[stale] = True
