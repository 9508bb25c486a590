"""Nearest of these rows: exact answers at the speed of float32 tiles.

A tile gives -½‖x - z‖² from norms and a dot product, which cancel where rows are close. So the
tile only screens: its rounding error is bounded, and the few pairs that might matter are measured
again as Σ(x - z)² on the data as given. Equal distances go to the smaller id. An answer therefore
depends on neither the origin, the batch, the order of the sources nor the thread count.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import inner, kernel
from fewfit.compute.rows import RowFormat, Rows, as_rows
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
from fewfit.compute.threads import ThreadPool
from fewfit.compute.tiles import NARROW, Panel, multiply, new_panel, pack

NO_GROUPS: Indices = np.empty(0, np.int64)

_TASKS_A_THREAD = 12  # screening makes their times uneven
_TASK_VALUES = 1 << 20  # query values that one task copies
_CACHED_VALUES = 1 << 20  # source values that stay in cache while the queries go by
_SCREENED_TOGETHER = 8
_WIDEST_PANEL = 128
_UNDERFLOW = 1e-36


class Found(NamedTuple):
    """For each query, the nearest sources so far, nearest first. Empty places hold ∞ and -1."""

    squared: NDArray[np.float64]
    ids: Indices

    @classmethod
    def empty(cls, n_queries: int, k: int) -> "Found":
        return cls(np.full((n_queries, k), np.inf), np.full((n_queries, k), -1, np.int64))

    def at(self, queries: slice | Indices) -> "Found":
        """A view for a slice, and a copy for positions."""
        return Found(self.squared[queries], self.ids[queries])


class Points(NamedTuple):
    """The same rows twice: as given, and centred in float32 with norms that err towards near."""

    exact: Rows
    rough: Rows


class Job(NamedTuple):
    """What it takes to measure a pair exactly and record it."""

    queries: Rows
    sources: Rows
    ids: Indices
    groups: Indices
    found: Found


class Sources:
    """Rows to be searched: a float32 or float64 array, or a CSR matrix."""

    def __init__(self, X: Matrix) -> None:
        self.n: int = X.shape[0]
        self._layout = RowFormat.of(X)
        exact, rough = as_rows(X, X.dtype, distances=False), self._layout.rows(X, np.float32)
        # A sum of m float32 terms is off by at most m·2⁻²⁴ of their magnitudes, which here total
        # at most twice the offsets. The rest covers the centring and the exact measurement.
        self._slack = min(0.5, float(np.diff(rough.starts).max() + 16) * 2.0**-22)
        self._points = Points(exact, self._loosen(rough))
        self.cost = rough.cost + 4  # multiply-adds that one pair is worth

    def search(
        self,
        Q: Matrix,
        found: Found,
        pool: ThreadPool,
        ids: Indices | None = None,
        groups: Indices = NO_GROUPS,
    ) -> None:
        """Improve `found`, in place, with these sources, known by `ids` or else by position.

        Given `groups`, a group for each id, a query keeps only the nearest source of each group.
        """
        names = np.arange(self.n) if ids is None else ids
        chunk = max(1024, int(_CACHED_VALUES / self.cost))

        def span(start: int, stop: int) -> None:
            queries, part = self._queries(Q[start:stop]), found.at(slice(start, stop))
            job = Job(queries.exact, self._points.exact, names, groups, part)
            for first in range(0, self.n, chunk):
                last = min(first + chunk, self.n)
                _search(job, queries.rough, self._points.rough, self._slack, first, last)

        pool.spans(span, Q.shape[0], task_rows(Q.shape[0], Q, self.n * self.cost, pool))

    def distances(self, Q: Matrix, pool: ThreadPool) -> NDArray[np.float32]:
        """The distance of each source (a line) to each query (a column), to about four digits."""
        queries, n_queries = self._queries(Q), Q.shape[0]
        out = np.empty((self.n, n_queries), np.float32)

        def span(start: int, stop: int) -> None:
            _distances(queries, self._points, start, stop, self._slack, out)

        pool.spans(span, self.n, pool.step(self.n, n_queries * self.cost, 512, _TASKS_A_THREAD))
        return out

    def squared_distances_from(self, position: int) -> NDArray[np.float64]:
        """The exact squared distance of every source from the one at `position`."""
        return _squared_distances_from(self._points.exact, position)

    def _queries(self, Q: Matrix) -> Points:
        exact = stored_like(self._points.exact, Q)
        return Points(exact, self._loosen(self._layout.rows(exact.matrix(), np.float32)))

    def _loosen(self, rough: Rows) -> Rows:
        return rough._replace(offsets=rough.offsets * np.float32(1 - self._slack))


def stored_like(sources: Rows, Q: Matrix) -> Rows:
    """`Q` in the dtype and storage of `sources`, ready for `squared_distance`."""
    if sparse.issparse(Q) != sources.is_sparse:
        Q = sparse.csr_array(Q) if sources.is_sparse else Q.toarray()
    return as_rows(Q, sources.values.dtype, distances=False)


def task_rows(n: int, like: Matrix, cost: float, pool: ThreadPool) -> int:
    """How many of `n` queries, each like a row of `like` and worth `cost`, make one task."""
    values = max(like.size / max(like.shape[0], 1), 1)
    most = math.ceil(_TASK_VALUES / values / _WIDEST_PANEL) * _WIDEST_PANEL
    return min(pool.step(n, cost, _WIDEST_PANEL, _TASKS_A_THREAD), most)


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
    """Give the source `name` its place among the query's nearest. A second offer is harmless."""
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
    """The tile value below which a source cannot matter."""
    return -0.5 * found.squared[query, -1] - _UNDERFLOW


@inner
def _raise_bars(panel: Panel, offsets: Floats, k: int, slack: float, bars: Floats) -> None:
    """Cut the tile, whose sources have these offsets, in k parts: a query's kth nearest is no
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
def _screen(panel: Panel, top: int, bottom: int, left: int, bars: Floats, flags: Floats) -> bool:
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
    job: Job, panel: Panel, base: int, start: int, stop: int, bars: Floats, flags: Floats
) -> None:
    """Offer the queries from `base` whichever of the tile's sources survive screening."""
    n_lanes = min(panel.width, len(job.found.ids) - base)
    for top in range(0, stop - start, _SCREENED_TOGETHER):
        bottom = min(top + _SCREENED_TOGETHER, stop - start)
        for left in range(0, n_lanes, lanes(bars, NARROW)):
            if not _screen(panel, top, bottom, left, bars, flags):
                continue
            for lane in range(left, min(left + len(flags), n_lanes)):
                for line in range(top, bottom if flags[lane - left] else top):
                    if not bars[lane] > panel.tile[line * panel.width + lane]:
                        query, source = base + lane, start + line
                        squared = squared_distance(job.queries, query, job.sources, source)
                        offer(job.found, query, squared, job.ids[source], job.groups)
                        bars[lane] = max(bars[lane], _bar(job.found, query))


@kernel
def _search(job: Job, queries: Rows, sources: Rows, slack: float, first: int, last: int) -> None:
    """Screen the rough queries against the rough sources from `first` to `last`."""
    positions = np.arange(len(job.found.ids))
    panel = new_panel(queries, positions)
    bars, flags = np.empty(panel.width, np.float32), np.empty(lanes(panel.tile, NARROW), np.float32)
    for base in range(0, len(positions), panel.width):
        packed = positions[base : base + panel.width]
        pack(panel, queries, packed)
        for lane in range(panel.width):
            bars[lane] = _bar(job.found, base + lane) if lane < len(packed) else np.inf
        for start in range(first, last, panel.height):
            stop = min(start + panel.height, last)
            multiply(panel, sources, start, stop)
            if start == 0 and not len(job.groups):
                _raise_bars(panel, sources.offsets[:stop], job.found.ids.shape[1], slack, bars)
            _absorb(job, panel, base, start, stop, bars, flags)


@kernel
def _distances(
    queries: Points, sources: Points, first: int, last: int, slack: float, out: Floats
) -> None:
    norms = queries.rough.offsets
    positions = np.arange(len(norms))
    panel = new_panel(queries.rough, positions)
    tile, width = panel.tile, panel.width
    for base in range(0, len(positions), width):
        pack(panel, queries.rough, positions[base : base + width])
        for start in range(first, last, panel.height):
            stop = min(start + panel.height, last)
            multiply(panel, sources.rough, start, stop)
            for source in range(start, stop):
                if base + width > len(positions):
                    for lane in range(len(positions) - base):
                        out[source, base + lane] = tile[(source - start) * width + lane]
                    continue
                for lane in range(0, width, lanes(tile, NARROW)):
                    values = load(tile, (source - start) * width + lane, NARROW)
                    store(out, source * out.shape[1] + base + lane, values)
    tighten, close = np.float32(slack / (1 - slack)), np.float32(-1 / 128)
    for source in range(first, last):
        line, norm = out[source], sources.rough.offsets[source]
        for query in range(len(norms)):
            both = norm + norms[query]
            squared = np.float32(-2) * (line[query] + tighten * both)
            line[query] = np.sqrt(squared) if squared > close * both else np.float32(-1)
        for query in range(len(norms)):
            if line[query] < 0:
                line[query] = np.sqrt(squared_distance(queries.exact, query, sources.exact, source))


@kernel
def _squared_distances_from(rows: Rows, position: int) -> NDArray[np.float64]:
    out = np.empty(len(rows.offsets))
    for row in range(len(out)):
        out[row] = squared_distance(rows, row, rows, position)
    return out
