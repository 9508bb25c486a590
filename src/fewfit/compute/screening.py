"""The compiled loop of exact search: tiles rule most pairs out, and the rest are measured.

A tile's value is never below -½‖x - z‖². Each query has a *bar*, that value for its kth nearest so
far, and only an entry that reaches the bar can matter.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import inner, leaf
from fewfit.compute.rows import Rows
from fewfit.compute.simd import (
    fma,
    lanes,
    largest,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
    where_greater,
)
from fewfit.compute.tiles import NARROW, Panel, layout_of, multiply, new_panel, pack

_SCREENED_TOGETHER = 8  # lines of a tile, between two branches
_TALL_TILES = 20  # make one tile of projected rows, which still fits the L2 cache
_UNDERFLOW = 1e-36


class Found(NamedTuple):
    """For each query, the nearest entries so far, nearest first. Empty places hold ∞ and -1."""

    squared: NDArray[np.float64]
    ids: Indices

    @classmethod
    def empty(cls, n_queries: int, k: int) -> "Found":
        return cls(np.full((n_queries, k), np.inf), np.full((n_queries, k), -1, np.int64))

    def at(self, queries: slice | Indices) -> "Found":
        """A view for a slice, and a copy for positions."""
        return Found(self.squared[queries], self.ids[queries])


class SearchJob(NamedTuple):
    """What it takes to measure a pair exactly and record it."""

    queries: Rows
    entries: Rows
    ids: Indices
    groups: Indices
    found: Found


class _Tiles(NamedTuple):
    """The rough queries at `positions`, against the rough entries from `first` to `last`."""

    panel: Panel
    queries: Rows
    positions: Indices
    entries: Rows
    first: int
    last: int


@inner
def squared_distance(a: Rows, i: int, b: Rows, j: int) -> float:
    """‖aᵢ - bⱼ‖², from the differences."""
    x, z = a.values, b.values
    p, q, x_end, z_end = a.starts[i], b.starts[j], a.starts[i + 1], b.starts[j + 1]
    squared = 0.0
    if a.is_sparse:
        while p < x_end and q < z_end:
            in_x, in_z = a.columns[p] <= b.columns[q], b.columns[q] <= a.columns[p]
            squared += (np.float64(x[p]) * in_x - np.float64(z[q]) * in_z) ** 2
            p, q = p + in_x, q + in_z
        for rest in range(p, x_end):
            squared += np.float64(x[rest]) ** 2
        for rest in range(q, z_end):
            squared += np.float64(z[rest]) ** 2
        return squared
    width = lanes(x, NARROW)
    if p + width <= x_end:
        sums = splat(0, load(x, p, NARROW))
        while p + width <= x_end:
            gap = load(x, p, NARROW) - load(z, q, NARROW)
            sums, p, q = fma(gap, gap, sums), p + width, q + width
        squared += total(sums)
        if not _UNDERFLOW < squared < np.inf:  # perhaps beyond float32, so once more in float64
            squared, p, q = 0.0, a.starts[i], b.starts[j]
    for rest in range(np.uint64(x_end - p)):
        squared += (np.float64(x[np.uint64(p) + rest]) - z[np.uint64(q) + rest]) ** 2
    return squared


@inner
def _precedes(squared: float, name: int, other_squared: float, other_name: int) -> bool:
    # Unsigned, the -1 of an empty place is the largest id.
    is_first = np.uint64(name) < np.uint64(other_name)
    return bool(squared < other_squared or (squared == other_squared and is_first))


@inner
def offer(found: Found, query: int, squared: float, name: int, groups: Indices) -> None:
    """Give the entry `name` its place among the query's nearest. A second offer is harmless."""
    distances, ids = found
    place = ids.shape[1] - 1
    for held in range(place):
        other = ids[query, held]
        if other < 0 or other == name or (len(groups) and groups[other] == groups[name]):
            place = held
            break
    if not _precedes(squared, name, distances[query, place], ids[query, place]):
        return
    while place and _precedes(squared, name, distances[query, place - 1], ids[query, place - 1]):
        distances[query, place] = distances[query, place - 1]
        ids[query, place] = ids[query, place - 1]
        place -= 1
    distances[query, place], ids[query, place] = squared, name


@inner
def _bar(found: Found, query: int) -> float:
    """The tile value below which an entry cannot matter."""
    return -0.5 * found.squared[query, -1] - _UNDERFLOW


@inner
def _raise_bars(panel: Panel, offsets: Floats, k: int, slack: float, bars: Floats) -> None:
    """Cut the tile, whose entries have these offsets, in k parts: a query's kth nearest is no
    farther than the worst of their k winners. This spares most of the early exact measurements."""
    depth, lowest = len(offsets) // k, np.float32(0)
    for offset in offsets:
        lowest = min(lowest, offset)
    for left in range(0, panel.width, lanes(bars, NARROW)):
        bar = load(bars, left, NARROW)
        worst = splat(0, bar)
        for part in range(k):
            best = splat(-np.inf, bar)
            for line in range(part * depth, (part + 1) * depth):
                best = maximum(load(panel.tile, line * panel.width + left, NARROW), best)
            worst = minimum(best, worst)
        error = (load(panel.offsets, left, NARROW) + splat(lowest, bar)) * splat(4 * slack, bar)
        store(bars, left, maximum(worst + error - splat(_UNDERFLOW, bar), bar))


@inner
def _flag(panel: Panel, top: int, bottom: int, left: int, bars: Floats, flags: Floats) -> bool:
    """Flag the lanes in which these lines of the tile reach the bar, as NaN from overflow does."""
    bar = load(bars, left, NARROW)
    reached, yes = splat(0, bar), splat(1, bar)
    for line in range(top, bottom):
        reached = where_greater(
            bar, load(panel.tile, line * panel.width + left, NARROW), reached, yes
        )
    store(flags, 0, reached)
    return largest(reached) > 0


@inner
def _absorb(
    job: SearchJob, panel: Panel, base: int, start: int, stop: int, bars: Floats, flags: Floats
) -> int:
    """Offer the queries from `base` whichever of the tile's entries survive; count those."""
    n_lanes, n_measured = min(panel.width, len(job.found.ids) - base), 0
    for top in range(0, stop - start, _SCREENED_TOGETHER):
        bottom = min(top + _SCREENED_TOGETHER, stop - start)
        for left in range(0, n_lanes, lanes(bars, NARROW)):
            if not _flag(panel, top, bottom, left, bars, flags):
                continue
            for lane in range(left, min(left + lanes(bars, NARROW), n_lanes)):
                for line in range(top, bottom if flags[lane - left] else top):
                    if not bars[lane] > panel.tile[line * panel.width + lane]:
                        query, entry = base + lane, start + line
                        squared = squared_distance(job.queries, query, job.entries, entry)
                        offer(job.found, query, squared, job.ids[entry], job.groups)
                        bars[lane] = max(bars[lane], _bar(job.found, query))
                        n_measured += 1
    return n_measured


@inner
def _measure_winners(
    job: SearchJob, panel: Panel, base: int, n: int, bars: Floats, winners: Floats
) -> None:
    """Cut the tile of the first `n` entries in 2k parts, and measure each part's best.

    This raises the bars where the tile's values are only upper bounds.
    """
    n_parts, width = 2 * job.found.ids.shape[1], panel.width
    depth = n // n_parts
    for part in range(n_parts if depth else 0):
        best = splat(-np.inf, load(bars, 0, NARROW))
        best_at = splat(part * depth, best)
        for line in range(part * depth, (part + 1) * depth):
            values = load(panel.tile, line * width, NARROW)
            best_at = where_greater(values, best, splat(line, best), best_at)
            best = maximum(values, best)
        store(winners, 0, best_at)
        for lane in range(min(width, len(job.found.ids) - base)):
            query, entry = base + lane, int(winners[lane])
            squared = squared_distance(job.queries, query, job.entries, entry)
            offer(job.found, query, squared, job.ids[entry], job.groups)
            bars[lane] = max(bars[lane], _bar(job.found, query))
            panel.tile[entry * width + lane] = -np.inf


def screen(
    job: SearchJob,
    queries: Rows,
    entries: Rows,
    slack: float,
    is_projected: bool,
    first: int,
    last: int,
) -> int:
    """Screen the rough queries against the rough entries from `first` to `last`.

    `slack` bounds a tile's error relative to the norms, unless the rows are projected.
    Returns the number of pairs that survived.
    """
    positions = np.arange(len(job.found.ids))
    panel, winners = new_panel(queries, positions), None
    if is_projected:
        height = _TALL_TILES * panel.height
        panel = panel._replace(tile=np.empty(height * panel.width, np.float32), height=height)
        winners = np.empty(panel.width, np.float32)
    bars, flags = np.empty((2, panel.width), np.float32)
    tiles = _Tiles(panel, queries, positions, entries, first, last)
    return _screen(job, tiles, slack, bars, flags, winners, layout_of(queries))


@leaf
def _screen(
    job: SearchJob,
    tiles: _Tiles,
    slack: float,
    bars: Floats,
    flags: Floats,
    winners: Floats | None,
    layout: bool | None,
) -> int:
    """Rows that are not projected have no `winners`, and then that code is not compiled."""
    panel, queries, positions, entries, first, last = tiles
    n_survivors = 0
    for base in range(0, len(positions), panel.width):
        count = pack(panel, queries, positions, base, layout)
        for lane in range(panel.width):
            bars[lane] = _bar(job.found, base + lane) if lane < count else np.inf
        for start in range(first, last, panel.height):
            stop = minimum(start + panel.height, last)
            multiply(panel, entries, start, stop, layout)
            if winners is None:
                if start == 0 and not len(job.groups):
                    _raise_bars(panel, entries.offsets[:stop], job.found.ids.shape[1], slack, bars)
            elif start == 0:
                _measure_winners(job, panel, base, stop, bars, winners)
            n_survivors += _absorb(job, panel, base, start, stop, bars, flags)
    return n_survivors
