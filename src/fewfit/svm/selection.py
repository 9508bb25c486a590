"""Which variables the solver works on next, and how far from optimal they are."""

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import kernel

_BINS = 1024  # for each direction
_UNLESS = np.array([np.inf, 0.0])  # a look-up, since branches on labels cannot be predicted


@kernel
def survey(state: Floats) -> tuple[float, float, int, int, int]:
    """The KKT violation, the intercept, and counts: free, non-zero, and violating at a bound."""
    beta, gradient, lower, upper = state[0], state[1], state[2], state[3]
    top, bottom, free_sum = -np.inf, np.inf, 0.0
    n_free = n_support = n_violating = 0
    for k in range(len(beta)):
        rises, falls = beta[k] < upper[k], beta[k] > lower[k]
        top = max(top, gradient[k] - _UNLESS[np.uint8(rises)])
        bottom = min(bottom, gradient[k] + _UNLESS[np.uint8(falls)])
        free_sum += gradient[k] * (rises & falls)
        n_free += rises & falls
        n_support += beta[k] != 0
    intercept = free_sum / n_free if n_free else (top + bottom) / 2
    for k in range(len(beta)):
        n_violating += (beta[k] <= lower[k]) & (gradient[k] > intercept)
        n_violating += (beta[k] >= upper[k]) & (gradient[k] < intercept)
    return top - bottom, intercept, n_free, n_support, n_violating


@kernel
def split(
    state: Floats, intercept: float, size: int, moves: Floats, least_move: float
) -> tuple[Indices, Indices]:
    """The positions of `size` variables to optimise, and of the rest.

    They are the free variables whose last move was at least `least_move`, and in equal parts
    those most eager to rise and to fall. Eagerness is ranked in a histogram with eight bins an
    octave, in linear time. Ties are thinned evenly, which makes a cold start a fair sample.
    """
    beta, gradient, lower, upper = state[0], state[1], state[2], state[3]
    n = len(beta)
    bins = np.empty(n, np.uint16)
    for k in range(n):
        excess = np.float32(gradient[k] - intercept)
        falls = (beta[k] >= upper[k]) | ((beta[k] > lower[k]) & (excess < 0))
        # The exponent and three bits of mantissa, from 2^-32 to 2^32.
        bits = int(np.float32(abs(excess)).view(np.int32))
        level = min(max((bits >> 20) - 760, 0), _BINS // 2 - 2)
        rank = _BINS // 2 + level if (excess < 0) == falls else _BINS // 2 - 1 - level
        kept = (moves[k] >= least_move) & (beta[k] > lower[k]) & (beta[k] < upper[k])
        bins[k] = max(rank, kept * (_BINS - 1)) + falls * _BINS
    counts = np.zeros(2 * _BINS, np.int64)
    for k in range(n):
        counts[bins[k]] += 1

    # Fill the quota from the top bins, always on the side that has fewer so far.
    wanted = np.zeros(2 * _BINS, np.int64)
    cursor, taken = np.full(2, _BINS - 1), np.zeros(2, np.int64)
    for side in range(2):
        wanted[side * _BINS + _BINS - 1] = counts[side * _BINS + _BINS - 1]
        size -= counts[side * _BINS + _BINS - 1]
    n_chosen = counts[_BINS - 1] + counts[2 * _BINS - 1]
    while size > 0 and max(cursor[0], cursor[1]) >= 0:
        side = int(cursor[0] < 0 or (cursor[1] >= 0 and taken[1] < taken[0]))
        at = side * _BINS + cursor[side]
        more = min(counts[at] - wanted[at], (size + 1) // 2)
        wanted[at] += more
        taken[side] += more
        size -= more
        n_chosen += more
        cursor[side] -= wanted[at] == counts[at]

    order, credit = np.empty(n, np.int64), counts // 2
    front, back = 0, n_chosen
    for k in range(n):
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
    return order[:n_chosen], order[n_chosen:]
