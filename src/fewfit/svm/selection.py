"""Which variables make the next working set."""

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import kernel
from fewfit.svm.kkt import BETA, GRADIENT, GROUP, LOWER, UPPER, Status

_BINS = 1024  # for each side: a group and a direction
_SIDES = 4


def working_set(
    state: Floats, status: Status, size: int, moves: Floats, least_move: float
) -> tuple[Indices, Indices]:
    """The positions of about `size` variables to optimise, and of the rest, both in order.

    They are the free variables whose last move was at least `least_move`, and in equal parts
    those of each group that would gain most by rising and by falling. Gains are ranked in a
    histogram with eight bins an octave, in linear time. Ties are thinned evenly, which makes a
    cold start a fair sample.
    """
    n = state.shape[1]
    bins, order = np.empty(n, np.uint16), np.empty(n, np.int64)
    counts, wanted = np.zeros((2, _SIDES * _BINS), np.int64)
    _rank(state, *status.multipliers, moves, least_move, bins, counts)
    n_chosen = _fill_quota(counts, size, wanted, np.zeros((2, _SIDES), np.int64))
    _thin(bins, counts, wanted, counts // 2, n_chosen, order)
    return order[:n_chosen], order[n_chosen:]


@kernel
def _rank(
    state: Floats,
    first: float,
    second: float,
    moves: Floats,
    least_move: float,
    bins: Indices,
    counts: Indices,
) -> None:
    """Put each variable in a bin of its side. The top bin is for the free variables that stay."""
    for k in range(np.uint64(len(bins))):
        in_second = state[GROUP, k] != 0
        excess = np.float32(state[GRADIENT, k] - (second if in_second else first))
        may_rise, may_fall = state[BETA, k] < state[UPPER, k], state[BETA, k] > state[LOWER, k]
        falls = (not may_rise) | (may_fall & (excess < 0))
        # The exponent and three bits of mantissa, from 2^-32 to 2^32.
        level = ((int(np.float32(excess).view(np.int32)) & 0x7FFFFFFF) >> 20) - 760
        level = 0 if level < 0 else _BINS // 2 - 2 if level > _BINS // 2 - 2 else level
        rank = _BINS // 2 + level if (excess < 0) == falls else _BINS // 2 - 1 - level
        stays = (moves[k] >= least_move) & may_rise & may_fall
        bins[k] = (_BINS - 1 if stays else rank * (may_rise | may_fall)) + (
            2 * in_second + falls
        ) * _BINS
    for k in range(np.uint64(len(bins))):
        counts[bins[k]] += 1


@kernel
def _fill_quota(counts: Indices, size: int, wanted: Indices, sides: Indices) -> int:
    """How many to take from each bin: from the top down, always on the side that has fewest."""
    depth, taken, n_chosen = sides[0], sides[1], 0
    for top in range(_BINS - 1, _SIDES * _BINS, _BINS):
        wanted[top] = counts[top]
        n_chosen += counts[top]
    while n_chosen < size:
        side, n_open = -1, 0
        for other in range(_SIDES):
            while depth[other] < _BINS:
                at = (other + 1) * _BINS - 1 - depth[other]
                if wanted[at] < counts[at]:
                    side = other if side < 0 or taken[other] < taken[side] else side
                    n_open += 1
                    break
                depth[other] += 1
        if side < 0:
            break
        at = (side + 1) * _BINS - 1 - depth[side]
        more, share = counts[at] - wanted[at], (size - n_chosen + n_open - 1) // n_open
        more = share if share < more else more
        wanted[at] += more
        taken[side] += more
        n_chosen += more
    return n_chosen


@kernel
def _thin(
    bins: Indices, counts: Indices, wanted: Indices, credit: Indices, n_chosen: int, order: Indices
) -> None:
    """Take each bin's share at even intervals. `order` gets those taken, and then the others."""
    front, back = 0, n_chosen
    for k in range(len(bins)):
        at = bins[k]
        if wanted[at]:
            credit[at] += wanted[at]
            if credit[at] >= counts[at]:
                credit[at] -= counts[at]
                order[front] = k
                front += 1
                continue
        order[back] = k
        back += 1
