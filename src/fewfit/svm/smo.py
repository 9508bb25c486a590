"""Sequential minimal optimisation on a kernel block that fits in cache.

See `problems` and `kkt` for the notation. Pairs are chosen by the second-order rule of Fan,
Chen and Lin (2005). Both scans of an iteration are branch-free: a variable that cannot move in a
direction, or is not in the group whose turn it is, carries an infinite penalty.
"""

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.compute.jit import kernel
from fewfit.compute.simd import (
    Vector,
    fma,
    lane_numbers,
    lanes,
    largest,
    load,
    maximum,
    splat,
    store,
    where_greater,
)
from fewfit.svm.kkt import BETA, GRADIENT, GROUP, LOWER, UPPER

_REGISTERS = 2
_LEAST_CURVATURE = 1e-12  # stands in where a pair's curvature is zero or negative


@kernel
def _first_of_largest(values: Vector, positions: Vector) -> tuple[float, int]:
    """The largest of `values`, and the position that goes with it."""
    best = largest(values)
    # Positions are negated, so that ties go to the first at any vector width.
    never = splat(-np.inf, values)
    return best, int(-largest(where_greater(splat(best, values), values, never, positions)))


@kernel
def smo(block: Floats, state: Floats, tol: float, max_steps: int) -> int:
    """Improve `state` in place until no pair violates optimality by `tol`; count the steps."""
    beta, lower, upper = state[BETA], state[LOWER], state[UPPER]
    n, stride = len(beta), block.shape[1]
    scratch, centres = np.zeros((6, stride), block.dtype), np.zeros(2)
    gradient, diagonal, no_rise, no_fall = scratch[0], scratch[1], scratch[2:4], scratch[4:]
    n_groups = 1
    for k in range(stride):
        no_rise[0, k] = no_rise[1, k] = no_fall[0, k] = no_fall[1, k] = np.inf
    for k in range(n):
        group = int(state[GROUP, k])
        n_groups = max(n_groups, group + 1)
        no_rise[group, k] = 0 if beta[k] < upper[k] else np.inf
        no_fall[group, k] = 0 if beta[k] > lower[k] else np.inf
        # Only differences within a group matter, and they are most precise around zero.
        if lower[k] < beta[k] < upper[k]:
            centres[group] = state[GRADIENT, k]
    for k in range(n):
        gradient[k], diagonal[k] = state[GRADIENT, k] - centres[int(state[GROUP, k])], block[k, k]

    width = lanes(block, _REGISTERS)
    zero = splat(0, load(gradient, 0, _REGISTERS))
    advance, least = splat(width, zero), splat(_LEAST_CURVATURE, zero)
    i = j = steps = group = n_settled = 0
    step = 0.0
    while True:
        group = n_groups - 1 - group
        # Apply the last step, and find the variable that gains most by rising.
        best, here = splat(-np.inf, zero), zero - lane_numbers(zero)
        best_at, factor = here, splat(step, zero)
        for k in range(0, n, width):
            change = load(block, j * stride + k, _REGISTERS) - load(
                block, i * stride + k, _REGISTERS
            )
            slope = fma(factor, change, load(gradient, k, _REGISTERS))
            store(gradient, k, slope)
            slope = slope - load(no_rise, group * stride + k, _REGISTERS)
            best_at, best = where_greater(slope, best, here, best_at), maximum(slope, best)
            here = here - advance
        top, i = _first_of_largest(best, best_at)

        # Its partner is the one whose fall gains most: difference² / curvature.
        best, gap, here = zero, zero, zero - lane_numbers(zero)
        tops, own, minus_two = splat(top, zero), splat(diagonal[i], zero), splat(-2, zero)
        for k in range(0, n, width):
            slope = load(gradient, k, _REGISTERS) + load(no_fall, group * stride + k, _REGISTERS)
            difference = maximum(tops - slope, zero)
            curvature = own + load(diagonal, k, _REGISTERS)
            curvature = fma(minus_two, load(block, i * stride + k, _REGISTERS), curvature)
            gain = difference * difference / maximum(curvature, least)
            best_at, best = where_greater(gain, best, here, best_at), maximum(gain, best)
            gap, here = maximum(difference, gap), here - advance
        n_settled, step = 0 if largest(gap) > tol and largest(best) > 0 else n_settled + 1, 0.0
        if n_settled == n_groups or steps >= max_steps:
            break
        if n_settled:
            continue
        j = _first_of_largest(best, best_at)[1]

        bend = max(diagonal[i] + diagonal[j] - 2 * block[i, j], _LEAST_CURVATURE)
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min((top - gradient[j]) / bend, room_i, room_j)
        beta[i] = upper[i] if step == room_i else min(beta[i] + step, upper[i])
        beta[j] = lower[j] if step == room_j else max(beta[j] - step, lower[j])
        for k in (i, j):
            no_rise[group, k] = 0 if beta[k] < upper[k] else np.inf
            no_fall[group, k] = 0 if beta[k] > lower[k] else np.inf
        steps += 1
    for k in range(n):
        state[GRADIENT, k] = gradient[k] + centres[int(state[GROUP, k])]
    return steps
