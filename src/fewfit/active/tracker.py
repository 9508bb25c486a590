"""Each pool row's nearest among a growing list of rows, brought up to date only when asked for."""

from collections.abc import Callable
from copy import copy, deepcopy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Indices, Matrix
from fewfit.compute.nearest import NO_GROUPS, Found, task_rows
from fewfit.compute.threads import ThreadPool
from fewfit.neighbors.tuning import open_index

_ROW_COST = 2000  # multiply-adds that fetching a row is worth


class SavedNearest(NamedTuple):
    """Some rows' nearest centres, to be carried to another tracker. Ids count from an origin."""

    places: NDArray[np.int32]
    seen: NDArray[np.int32]
    squared: NDArray[np.float64]
    ids: NDArray[np.int32]

    def of(self, rows: Indices) -> "SavedNearest":
        """By row, where it was by place among `rows`."""
        return self._replace(places=rows[self.places].astype(np.int32))

    def among(self, rows: Indices) -> "SavedNearest":
        """The inverse of `of`, for rising `rows`. The lines of other rows are dropped."""
        kept = np.isin(self.places, rows)
        places = np.searchsorted(rows, self.places[kept]).astype(np.int32)
        return SavedNearest(places, self.seen[kept], self.squared[kept], self.ids[kept])


class Tracker:
    """Row i has been compared with the first `seen[i]` centres, and `found` holds the nearest.

    Centres are pool rows, and their list only grows. An update compares a row with the centres it
    has yet to see, so all the work ever done is in proportion to rows × centres, and until then a
    stale distance is still an upper bound.
    """

    def __init__(
        self,
        features: Callable[[Indices], Matrix],
        n: int,
        k: int,
        groups: Indices = NO_GROUPS,
        index: str = "exact",
        seed: int = 0,
    ) -> None:
        """For the `k` nearest centres of `n` rows, or with `groups` the nearest of `k` groups."""
        self.features, self.groups, self.index, self.seed = features, groups, index, seed
        self.found, self.seen = Found.empty(n, k), np.zeros(n, np.int32)

    def update(self, rows: Indices, centres: Indices, threads: ThreadPool) -> Found:
        """The nearest centres of these distinct rows."""
        stale = rows[self.seen[rows] < len(centres)]
        # Rows about equally far behind go together, for at most twice their own work.
        cohorts = np.frexp(len(centres) - self.seen[stale])[1]
        for cohort in np.flatnonzero(np.bincount(cohorts)):
            behind = stale[cohorts == cohort]
            found = self.found.at(behind)
            self.search(behind, centres[self.seen[behind].min() :], found, threads)
            self.found.squared[behind], self.found.ids[behind] = found
            self.seen[behind] = len(centres)
        return self.found.at(rows)

    def forget(self, centres: Indices) -> None:
        """Start afresh for the rows that count any of these centres among their nearest."""
        rows = np.isin(self.found.ids, centres).any(axis=1)
        self.seen[rows], self.found.squared[rows], self.found.ids[rows] = 0, np.inf, -1

    def save(self, rows: Indices, origin: int) -> SavedNearest:
        """What is known of `rows`, by place among them. No centre may precede `origin`."""
        places = np.flatnonzero(self.seen[rows]).astype(np.int32)
        squared, ids = self.found.at(rows[places])
        ids = np.maximum(ids - origin, -1).astype(np.int32)
        return SavedNearest(places, self.seen[rows[places]], squared, ids)

    def restore(self, saved: SavedNearest, origin: int) -> None:
        """The inverse of `save`, in a pool whose centres start at row `origin`."""
        places, seen, squared, ids = saved
        self.seen[places], self.found.squared[places] = seen, squared
        self.found.ids[places] = np.where(ids < 0, -1, ids + origin)

    def copy(self) -> "Tracker":
        twin = copy(self)
        twin.found, twin.seen = deepcopy((self.found, self.seen))
        return twin

    def search(self, rows: Indices, centres: Indices, found: Found, threads: ThreadPool) -> None:
        """Improve `found`, which has a line for each of `rows`. The tracker stays as it is."""
        ids = np.unique(centres)
        points = self.features(ids)
        index = open_index(points, self.index, len(rows), self.seed, threads)

        def span(start: int, stop: int) -> None:
            part = found.at(slice(start, stop))
            index.search(self.features(rows[start:stop]), part, threads, ids, self.groups)

        cost = points.size + _ROW_COST
        threads.spans(span, len(rows), task_rows(len(rows), points, cost, threads))
