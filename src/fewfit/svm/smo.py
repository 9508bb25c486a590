"""Sequential minimal optimisation on stored lines of the kernel matrix.

See `problems` and `kkt` for the notation. Pairs are chosen by the second-order rule of Fan,
Chen and Lin (2005). Both scans of an iteration are branch-free: a variable that cannot move in a
direction, has no line yet, or is not in the group whose turn it is, carries an infinite penalty.
"""

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import helper, leaf
from fewfit.compute.simd import (
    Vector,
    fma,
    lane_numbers,
    lanes,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    repeat,
    splat,
    store,
    where_greater,
)
from fewfit.svm.kkt import BETA, GRADIENT, GROUP, LOWER, UPPER

# The lines of the scratch space. The penalties have one for each group.
_GRADIENT, _DIAGONAL, _NO_RISE, _NO_FALL, SCRATCH_LINES = 0, 1, 2, 4, 6
_REGISTERS = 2  # two independent chains of comparisons keep the vector units busy
_OVERSHOOT = 1.4  # over-relaxation: any factor below 2 gains; this saves a fifth of the steps
_FEWEST_OVERSHOT = 64  # variables: a textbook problem keeps the exact answer of its exact steps
_AHEAD = 256  # elements: lines come from the last-level cache, too briefly for its prefetcher
_LEAST_CURVATURE = 1e-12  # stands in where a pair's curvature is zero or negative, as in LIBSVM


@helper
def _first_of_largest(values: Vector, positions: Vector) -> int:
    """The position that goes with the largest of `values`."""
    # Positions are negated, so that ties go to the first at any vector width.
    best, never = splat(largest(values), values), splat(-np.inf, values)
    return np.int64(-largest(where_greater(best, values, never, positions)))  # type: ignore[return-value]


@leaf
def smo(
    lines: Floats,
    slots: Indices,
    state: Floats,
    first: int,
    scratch: Floats,
    tol: float,
    max_steps: int,
) -> int:
    """Step until no two variables that have lines violate optimality by `tol`; count the steps.

    Variable k is `state[:, first + k]`, and has line `slots[k]`, or none if that is negative.
    `scratch` has `SCRATCH_LINES` lines like those of `lines`. All the gradients are kept up.
    """
    n, stride, width = len(slots), lines.shape[1], lanes(lines, _REGISTERS)
    zero = splat(0, load(scratch, 0, _REGISTERS))
    for line in range(SCRATCH_LINES):
        for k in range(0, n, width):
            store(scratch, line * stride + k, splat(np.inf if line >= _NO_RISE else 0, zero))
    # Only differences within a group matter, and they are most precise around zero.
    centre = second_centre = 0.0
    last_group = group = 0
    for k in range(np.uint64(n)):
        at = np.uint64(first) + k
        rises, falls = state[BETA, at] < state[UPPER, at], state[BETA, at] > state[LOWER, at]
        group = int(state[GROUP, at])
        last_group |= group
        if slots[k] >= 0:
            scratch[_DIAGONAL, k] = lines[slots[k], k]
            scratch[_NO_RISE + group, k] = 0 if rises else np.inf
            scratch[_NO_FALL + group, k] = 0 if falls else np.inf
        if rises & falls:
            centre, second_centre = (
                (centre, state[GRADIENT, at]) if group else (state[GRADIENT, at], second_centre)
            )
    for k in range(np.uint64(n)):
        at = np.uint64(first) + k
        scratch[_GRADIENT, k] = state[GRADIENT, at] - (
            second_centre if state[GROUP, at] else centre
        )

    advance, least = splat(width, zero), splat(_LEAST_CURVATURE, zero)
    line_i = line_j = steps = group = n_settled = 0
    step, overshoot = 0.0, _OVERSHOOT if n >= _FEWEST_OVERSHOT else 1.0
    while n_settled <= last_group:
        group = last_group - group
        # Apply the last step, and find the variable that gains most by rising.
        best, here = splat(-np.inf, zero), zero - lane_numbers(zero)
        best_at, factor = here, splat(step, zero)
        for k in range(0, n, width):
            change = load(lines, line_j + k, _REGISTERS) - load(lines, line_i + k, _REGISTERS)
            slope = fma(factor, change, load(scratch, k, _REGISTERS))
            store(scratch, k, slope)
            prefetch(lines, line_j + k + _AHEAD)
            slope = slope - load(scratch, (_NO_RISE + group) * stride + k, _REGISTERS)
            best_at, best = where_greater(slope, best, here, best_at), maximum(slope, best)
            here = here - advance
        top, i, step = largest(best), _first_of_largest(best, best_at), 0.0
        line_i = maximum(slots[i], 0) * stride

        # Its partner is the one whose fall gains most: difference² / curvature.
        best, gap, here = zero, zero, zero - lane_numbers(zero)
        tops, own = splat(top, zero), repeat(scratch, _DIAGONAL * stride + i, zero)
        for k in range(0, n, width):
            slope = load(scratch, (_NO_FALL + group) * stride + k, _REGISTERS)
            difference = maximum(tops - (slope + load(scratch, k, _REGISTERS)), zero)
            curvature = own + load(scratch, _DIAGONAL * stride + k, _REGISTERS)
            curvature = fma(splat(-2, zero), load(lines, line_i + k, _REGISTERS), curvature)
            prefetch(lines, line_i + k + _AHEAD)
            gain = difference * difference / maximum(curvature, least)
            best_at, best = where_greater(gain, best, here, best_at), maximum(gain, best)
            gap, here = maximum(difference, gap), here - advance
        n_settled += 1
        if (largest(gap) > tol) & (largest(best) > 0) & (steps < max_steps):
            j = _first_of_largest(best, best_at)
            line_j, n_settled, steps = slots[j] * stride, 0, steps + 1
            bend = scratch[_DIAGONAL, i] + scratch[_DIAGONAL, j] - 2 * lines[slots[i], j]
            step = overshoot * (top - scratch[_GRADIENT, j]) / maximum(bend, _LEAST_CURVATURE)
            rise = state[UPPER, first + i] - state[BETA, first + i]
            fall = state[BETA, first + j] - state[LOWER, first + j]
            step = minimum(step, minimum(rise, fall))
            for k, move, room, bound in ((i, step, rise, UPPER), (j, -step, fall, LOWER)):
                lower, upper = state[LOWER, first + k], state[UPPER, first + k]
                beta = state[bound, first + k] if step == room else state[BETA, first + k] + move
                state[BETA, first + k] = beta = minimum(maximum(beta, lower), upper)
                scratch[_NO_RISE + group, k] = 0 if beta < upper else np.inf
                scratch[_NO_FALL + group, k] = 0 if beta > lower else np.inf
    for k in range(np.uint64(n)):
        at = np.uint64(first) + k
        state[GRADIENT, at] = scratch[_GRADIENT, k] + (
            second_centre if state[GROUP, at] else centre
        )
    return steps
