"""Exact farthest-first traversal that leaves most rows alone.

A row's distance to the covered rows only falls, so a stale one is an upper bound. The traversal
runs on a shortlist of the farthest rows for as long as no row outside it could be farther.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from fewfit.active.state import PoolState
from fewfit.active.tracker import Tracker
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.progress import report
from fewfit.compute.nearest import ExactIndex
from fewfit.compute.threads import ThreadPool

STAGE = "Picking rows"

Rank = tuple[float, int]  # (squared distance, -row): the farther, and then the earlier, is higher

_SHORTLIST = 4096  # rows that stay in cache while each pick is measured against them
# While centres are few, distances fall fast and a short list is soon spent, so it is made longer.
_FEW_CENTRES, _LONGEST_SHORTLISTS = 1024, 4
# Rows meet 32, 96, 288... centres: most drop out early, and the steps are few.
_FIRST_CENTRES, _CENTRES_GROWTH = 32, 3


def farthest_first(state: PoolState, count: int, random: Generator, threads: ThreadPool) -> Indices:
    """Always the row farthest from all covered and picked rows, from a random start if need be."""
    rows = np.flatnonzero(state.is_open)
    start = rows[:0] if len(state.covered) else random.choice(rows, 1)
    return traverse(state, rows, start, count, threads)


def traverse(
    state: PoolState, rows: Indices, picks: Indices, count: int, threads: ThreadPool
) -> Indices:
    """`picks`, extended towards `count` by farthest-first among `rows`, which are sorted."""
    nearest = state.nearest_covered
    while len(picks) < count:
        if len(picks) and nearest is state.nearest_covered:
            nearest = nearest.copy()  # picks cover nothing until they are taught or skipped
        rows = rows[~np.isin(rows, picks)]
        centres = np.concatenate([state.covered, picks])
        size = _SHORTLIST * int(np.clip(_FEW_CENTRES // len(centres), 1, _LONGEST_SHORTLISTS))
        shortlist, squared = farthest_rows(nearest, rows, centres, size, threads)
        if not squared.any():
            break
        # No row outside ranks above the shortlist's last.
        limit = (squared[-1], -shortlist[-1]) if len(shortlist) < len(rows) else (0.0, 1)
        picks = traverse_shortlist(state.features, shortlist, squared, limit, picks, count)
    return picks


def farthest_rows(
    nearest: Tracker, rows: Indices, centres: Indices, count: int, threads: ThreadPool
) -> tuple[Indices, Floats]:
    """The `count` rows farthest from the centres, farthest first, and their squared distances.

    Rows see the centres a few at a time, and drop out once their bound falls below the exact
    distances of the leaders.
    """
    bounds, n_centres = nearest.found.squared[:, 0], 0
    while len(rows) > count and n_centres < len(centres):
        n_centres = max(_FIRST_CENTRES, _CENTRES_GROWTH * n_centres)
        nearest.update(rows, centres[:n_centres], threads)
        leaders = rows[np.argpartition(bounds[rows], -count)[-count:]]
        nearest.update(np.sort(leaders), centres, threads)
        exact = bounds[rows[nearest.seen[rows] == len(centres)]]
        rows = rows[bounds[rows] >= np.partition(exact, -count)[-count]]
    squared = nearest.update(rows, centres, threads).squared[:, 0]
    order = np.argsort(-squared, kind="stable")[:count]
    return rows[order], squared[order]


def traverse_shortlist(
    features: Callable[[Indices], Matrix],
    shortlist: Indices,
    squared: Floats,
    limit: Rank,
    picks: Indices,
    count: int,
) -> Indices:
    """`picks`, extended for as long as the shortlist's farthest row ranks at `limit` or above."""
    order = np.argsort(shortlist)
    shortlist, squared = shortlist[order], squared[order]
    points, taken = ExactIndex(features(shortlist)), picks.tolist()
    while len(taken) < count:
        best = int(squared.argmax())
        if squared[best] == 0 or (squared[best], -shortlist[best]) < limit:
            break
        taken.append(shortlist[best])
        np.minimum(squared, points.squared_distances_from(best), out=squared)
        report(STAGE, len(taken), count)
        is_alive = squared >= limit[0]
        if 0 < np.count_nonzero(is_alive) < len(shortlist) // 2:
            shortlist, squared = shortlist[is_alive], squared[is_alive]
            points = ExactIndex(features(shortlist))
    return np.array(taken, np.int64)
