"""Which variables make the next working set.

Variables are ranked by their gains in a histogram with eight bins an octave: a sort in linear time.
Each group's rising and its falling variables are a *side*, and the sides share a quota equally.
Ties are thinned evenly, which makes a cold start a fair sample.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import helper, leaf
from fewfit.compute.simd import maximum, minimum
from fewfit.svm.kkt import BETA, GRADIENT, GROUP, LOWER, UPPER, Status

_BINS = 512  # for each side. The upper half would gain by moving; the top one is for those kept
_SIDES = 4
_COUNTS, _WANTED, _CREDIT, _DEPTHS, _TAKEN = range(5)
_WORST_SHARE, _SMOOTH_WORST_SHARE = 0.25, 0.05  # of sampled newcomers are still the very worst
_SMOOTH_RATIO = 20  # violators for each free variable


class Ranking(NamedTuple):
    """Room to rank some variables."""

    bins: NDArray[np.uint16]  # each variable's
    table: Indices  # a column for each bin, and the lines named above
    order: Indices  # the result: those chosen, and then the rest

    @classmethod
    def of(cls, n: int) -> "Ranking":
        """For up to `n` variables."""
        table = np.empty((5, _SIDES * _BINS), np.int64)
        return cls(np.empty(n, np.uint16), table, np.empty(n, np.int64))


def working_set(
    state: Floats, status: Status, size: int, kept: NDArray[np.bool_]
) -> tuple[Indices, Indices]:
    """The positions of about `size` variables to optimise, and of the rest, both in order.

    They are those `kept`, and those that would gain most. The very worst violators tend to lie
    together, where a few of them cure the rest; so most newcomers are an even sample of all the
    violators. Where those far outnumber the free variables, the kernel is so smooth that a newcomer
    moves only beside a counterweight, and the sample takes in as many near-violators. Where the
    free variables alone overflow the set, it is so sharp that none cures another: the worst come.
    """
    is_smooth = status.n_violating > _SMOOTH_RATIO * status.n_free
    among = status.n_free + status.n_violating * (2 if is_smooth else 1)
    worst_share = _SMOOTH_WORST_SHARE if is_smooth else _WORST_SHARE
    is_sampled = status.n_free < size < among
    ranking, n_kept = Ranking.of(len(kept)), int(np.count_nonzero(kept))
    counts, wanted = ranking.table[_COUNTS], ranking.table[_WANTED]
    _rank(state, 0, *status.multipliers, kept, ranking)
    n_new = max(size - n_kept, 0)
    n_worst = _fill_quota(ranking.table, int(n_new * (worst_share if is_sampled else 1)), _BINS)
    if is_sampled:
        worst = wanted.copy()
        _fill_quota(ranking.table, among - n_kept, _BINS)
        others = np.cumsum(np.maximum(wanted - worst, 0))
        wanted[:] = worst + np.diff(others * (n_new - n_worst) // max(others[-1], 1), prepend=0)
    wanted[_BINS - 1 :: _BINS] = counts[_BINS - 1 :: _BINS]
    n_chosen = int(wanted.sum())
    _thin(ranking, len(kept), n_chosen)
    return ranking.order[:n_chosen], ranking.order[n_chosen:]


@helper
def worst_violators(
    state: Floats,
    first: int,
    multiplier: float,
    second_multiplier: float,
    excluded: NDArray[np.bool_],
    count: int,
    ranking: Ranking,
) -> int:
    """Start `ranking.order` with up to `count` variables that gain by moving, and count them."""
    _rank(state, first, multiplier, second_multiplier, excluded, ranking)
    n_chosen = _fill_quota(ranking.table, count, np.int64(_BINS // 2))
    _thin(ranking, len(excluded), n_chosen)
    return n_chosen


@leaf
def _rank(
    state: Floats,
    first: int,
    multiplier: float,
    second_multiplier: float,
    kept: NDArray[np.bool_],
    ranking: Ranking,
) -> None:
    """Put the variables from `first` on in their bins, and count each bin."""
    bins, table = ranking.bins, ranking.table
    for k in range(np.uint64(len(kept))):
        at = np.uint64(first) + k
        in_second, beta = state[GROUP, at] != 0, state[BETA, at]
        excess = np.float32(state[GRADIENT, at] - (second_multiplier if in_second else multiplier))
        may_rise, may_fall = beta < state[UPPER, at], beta > state[LOWER, at]
        falls = (not may_rise) | (may_fall & (excess < 0))
        # The exponent and three bits of mantissa, from 2^-22 to 2^10.
        level = ((np.int64(np.float32(excess).view(np.int32)) & 0x7FFFFFFF) >> 20) - 840
        level = minimum(maximum(level, 0), _BINS // 2 - 2)
        rank = _BINS // 2 + level if (excess < 0) == falls else _BINS // 2 - 1 - level
        rank = _BINS - 1 if kept[k] else rank * (may_rise | may_fall)
        bins[k] = rank + (2 * in_second + falls) * _BINS
    for column in range(_SIDES * _BINS):
        table[_COUNTS, column] = 0
    for k in range(np.uint64(len(kept))):
        table[_COUNTS, bins[k]] += 1


@leaf
def _fill_quota(table: Indices, size: int, n_bins: int) -> int:
    """Want up to `size` variables from each side's top bins, always from the side with fewest."""
    for at in range(_SIDES * _BINS):
        table[_WANTED, at], table[_CREDIT, at] = 0, table[_COUNTS, at] >> 1
    for side in range(_SIDES):
        table[_DEPTHS, side], table[_TAKEN, side] = 1, 0
    n_chosen = 0
    while n_chosen < size:
        side = n_open = best = 0
        for other in range(_SIDES):
            while table[_DEPTHS, other] < n_bins:
                at = (other + 1) * _BINS - 1 - table[_DEPTHS, other]
                if table[_WANTED, at] < table[_COUNTS, at]:
                    if not n_open or table[_TAKEN, other] < table[_TAKEN, side]:
                        side, best = other, at
                    n_open += 1
                    break
                table[_DEPTHS, other] += 1
        if not n_open:
            break
        share = (size - n_chosen + n_open - 1) // n_open
        more = minimum(table[_COUNTS, best] - table[_WANTED, best], share)
        table[_WANTED, best] += more
        table[_TAKEN, side] += more
        n_chosen += more
    return n_chosen


@leaf
def _thin(ranking: Ranking, n: int, n_chosen: int) -> None:
    """Take what is wanted of each bin, at even intervals."""
    bins, table, order = ranking
    front, back = 0, n_chosen
    for k in range(n):
        at, taken = bins[np.uint64(k)], False
        if table[_WANTED, at]:
            credit = table[_CREDIT, at] + table[_WANTED, at]
            taken = credit >= table[_COUNTS, at]
            table[_CREDIT, at] = credit - taken * table[_COUNTS, at]
        order[np.uint64(front if taken else back)] = k
        front, back = front + taken, back + 1 - taken
