"""From a query's keys to its neighbours, in three steps of rising cost a row.

Count how many buckets each row shares with the query, and keep those met most often. Estimate
their distances from their sketches. Measure exactly those whose estimate leaves them a chance.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import compiled, inner
from fewfit.compute.screening import SearchJob, offer, squared_distance
from fewfit.neighbors.hashing import Hashed, Keys, Sketches

Members = NDArray[np.uint32]
Counts = NDArray[np.uint8]

_CACHE_LINE, _ROWS_AHEAD, _SKETCHES_AHEAD = 64, 2, 8
_STANDARD_ERRORS = 2.3  # by which an estimate may be too high: about one in a hundred is worse


class Buckets(NamedTuple):
    """Bucket b of table t holds the rows `members[t, starts[t, b]:starts[t, b + 1]]`."""

    starts: Members
    members: Members
    shift: int  # a key's bucket is its high bits
    sketches: Sketches
    sketch_step: float


class _Scratch(NamedTuple):
    tally: Counts  # a counter for every row, zero between queries
    met: Members  # the members of the query's buckets, one bucket after another
    times: Counts  # how often each had been met by then
    kept: Members
    bounds: Members  # where the query's bucket starts and stops in each table


@compiled
def file_rows(old: Buckets, table: int, keys: Keys, new: Buckets) -> None:
    """One table of `new`: the old members, and after them in each bucket the rows with `keys`."""
    starts, members = new.starts[table], new.members[table]
    free = np.zeros(len(starts) - 1, np.uint32)
    for key in keys:
        free[key >> old.shift] += 1
    end = starts[0] = 0
    for bucket in range(len(free)):
        for at in range(old.starts[table, bucket], old.starts[table, bucket + 1]):
            members[end] = old.members[table, at]
            end += 1
        free[bucket], end = end, end + free[bucket]
        starts[bucket + 1] = end
    for row in range(len(keys)):
        bucket = keys[row] >> old.shift
        members[free[bucket]] = old.members.shape[1] + row
        free[bucket] += 1


@compiled
def search(job: SearchJob, buckets: Buckets, queries: Hashed, budget: int) -> NDArray[np.bool_]:
    """Offer each query its candidates, and flag the queries that had too few."""
    keys, k = queries.keys, job.found.ids.shape[1]
    scratch, estimates = _new_scratch(buckets, keys), np.empty(budget, np.float32)
    is_lost = np.empty(len(keys), np.bool_)
    for query in range(len(keys)):
        count = _shortlist(scratch, _meet(buckets, keys[query], scratch), budget)
        is_lost[query] = count < min(k, buckets.members.shape[1])
        candidates = scratch.kept[:count]
        if queries.sketches.shape[1] and count > k:
            _estimate(buckets, queries.sketches[query], candidates, estimates)
            _move_best_to_front(candidates, estimates, k)
            _measure(job, query, candidates[:k])
            limit = _limit(buckets, job.found.squared[query, -1])
            candidates = candidates[k : k + _keep_within(candidates[k:], estimates[k:], limit)]
        _measure(job, query, candidates)
    return is_lost


def ranks(buckets: Buckets, keys: Keys, wanted: Indices) -> Indices:
    """The budget with which each query would keep its wanted row: 0 if they share no bucket."""
    scratch, budgets = _new_scratch(buckets, keys), np.zeros(len(wanted), np.int64)
    for query, row in enumerate(wanted):
        n_met = _meet(buckets, keys[query], scratch)
        met, cut = scratch.met[:n_met], scratch.tally[row]
        if cut:
            reached = met[scratch.times[:n_met] == cut]
            is_equal = scratch.tally[reached] == cut
            behind = np.count_nonzero(is_equal[np.argmax(reached == row) + 1 :])
            budgets[query] = len(reached) - behind
        scratch.tally[met] = 0
    return budgets


@compiled
def _new_scratch(buckets: Buckets, keys: Keys) -> _Scratch:
    (n_tables, n), most = buckets.members.shape, 0
    for query in range(len(keys)):
        size = 0
        for table in range(n_tables):
            bucket = keys[query, table] >> buckets.shift
            size += int(np.int64(buckets.starts[table, bucket + 1] - buckets.starts[table, bucket]))
        most = max(most, size)
    met, times = np.empty(most, np.uint32), np.empty(most, np.uint8)
    bounds = np.empty((n_tables, 2), np.uint32)
    return _Scratch(np.zeros(n, np.uint8), met, times, np.empty(most, np.uint32), bounds)


@inner
def _meet(buckets: Buckets, keys: Keys, scratch: _Scratch) -> int:
    """Fill the scratch for a query, and return the length of `met`."""
    tally, met, times, _, bounds = scratch
    # Looking every bucket up before reading any lets the cache misses overlap.
    for table in range(len(keys)):
        bucket = keys[table] >> buckets.shift
        bounds[table, 0] = buckets.starts[table, bucket]
        bounds[table, 1] = buckets.starts[table, bucket + 1]
        _prefetch(buckets.members, table * buckets.members.shape[1] + bounds[table, 0])
    n_met = 0
    for table in range(len(keys)):
        members = buckets.members[table, bounds[table, 0] : bounds[table, 1]]
        _count(members, tally, met[n_met:], times[n_met:])
        n_met += len(members)
    return n_met


@inner
def _count(members: Members, tally: Counts, met: Members, times: Counts) -> None:
    """A bucket's members differ, so four loads may precede their stores, which is twice as fast."""
    for four in range(len(members) // 4):
        at = 4 * four
        a, b, c, d = members[at], members[at + 1], members[at + 2], members[at + 3]
        counts = tally[a] + 1, tally[b] + 1, tally[c] + 1, tally[d] + 1
        tally[a], tally[b], tally[c], tally[d] = counts
        times[at], times[at + 1], times[at + 2], times[at + 3] = counts
        met[at], met[at + 1], met[at + 2], met[at + 3] = a, b, c, d
    for at in range(len(members) // 4 * 4, len(members)):
        row = met[at] = members[at]
        tally[row] = times[at] = tally[row] + 1


@inner
def _met_at_least(times: Counts, cut: int) -> int:
    count = np.int32(0)
    for at in range(len(times)):
        count = np.int32(count + (times[at] == np.uint8(cut)))
    return int(count)


@inner
def _shortlist(scratch: _Scratch, n_met: int, budget: int) -> int:
    """Keep up to `budget` rows met most often, and of equals those that got there first."""
    tally, met, times, kept, bounds = scratch
    cut, high, above = 1, len(bounds), 0
    while cut < high:  # for the lowest cut with no more than the budget above it
        middle = (cut + high) // 2
        count = _met_at_least(times[:n_met], middle + 1)
        cut, high, above = (cut, middle, count) if count <= budget else (middle + 1, high, above)
    n_reached = np.uint64(0)
    for at in range(np.uint64(n_met)):
        kept[n_reached] = met[at]
        n_reached += np.uint64(times[at] == np.uint8(cut))
    count, spare = 0, budget - above
    for row in kept[:n_reached]:
        is_spare = (tally[row] == cut) & (spare > 0)
        kept[count] = row
        count, spare = count + ((tally[row] > cut) | is_spare), spare - is_spare
    if len(tally) < _CACHE_LINE * n_met:  # then wiping it all is quicker
        for at in range(np.uint64(len(tally))):
            tally[at] = 0
    else:
        for row in met[:n_met]:
            tally[row] = 0
    return count


@inner
def _estimate(buckets: Buckets, sketch: Sketches, candidates: Members, estimates: Floats) -> None:
    """Σ (difference of sketches)², which wrap around like the sketches themselves."""
    for at in range(len(candidates)):
        coming = candidates[min(at + _SKETCHES_AHEAD, len(candidates) - 1)]
        for byte in range(0, len(sketch), _CACHE_LINE):
            _prefetch(buckets.sketches, coming * len(sketch) + byte)
        other, squares = buckets.sketches[candidates[at]], np.int32(0)
        for byte in range(len(sketch)):
            gap = np.int8(sketch[byte] - other[byte])
            squares = np.int32(squares + gap * gap)
        estimates[at] = squares


@inner
def _limit(buckets: Buckets, squared: float) -> float:
    """The estimate above which a row is most likely farther than √squared.

    Each of m terms is a squared normal, plus 1/6 from rounding, so their sum errs by √(2/m).
    """
    m = buckets.sketches.shape[1]
    return m * (squared / buckets.sketch_step**2 + 1 / 6) * (1 + _STANDARD_ERRORS * np.sqrt(2 / m))


@inner
def _move_best_to_front(candidates: Members, estimates: Floats, count: int) -> None:
    for place in range(count):
        best, lowest = place, estimates[place]
        for at in range(place + 1, len(candidates)):
            if estimates[at] < lowest:
                best, lowest = at, estimates[at]
        candidates[place], candidates[best] = candidates[best], candidates[place]
        estimates[best] = estimates[place]


@inner
def _keep_within(candidates: Members, estimates: Floats, limit: float) -> int:
    kept = 0
    for at in range(len(candidates)):
        if estimates[at] <= limit:
            candidates[kept], kept = candidates[at], kept + 1
    return kept


@inner
def _measure(job: SearchJob, query: int, candidates: Members) -> None:
    rows, step = job.entries, _CACHE_LINE // job.entries.values.itemsize
    for at in range(-_ROWS_AHEAD, len(candidates)):
        if at + _ROWS_AHEAD < len(candidates):
            coming = candidates[at + _ROWS_AHEAD]
            for value in range(rows.starts[coming], rows.starts[coming + 1], step):
                _prefetch(rows.values, value)
        if at >= 0:
            row = np.int64(candidates[at])
            squared = squared_distance(job.queries, query, rows, row)
            if squared <= job.found.squared[query, -1]:
                offer(job.found, query, squared, job.ids[row] if len(job.ids) else row, job.groups)


@intrinsic
def _prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start to load the cache line at a flat position. No address can fault."""

    def code(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type] + [cgutils.int32_t] * 3)
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature)
        # For reading, to be kept close, into the data cache.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, types.int64), code
