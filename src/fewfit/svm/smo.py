"""Sequential minimal optimisation on a kernel block that fits in cache.

See `solver` for the problem and its notation. Pairs are chosen by the second-order rule of Fan,
Chen and Lin (2005). Both scans of an iteration are branch-free: a variable that cannot move in a
direction carries an infinite penalty for it.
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
    beta, lower, upper = state[0], state[2], state[3]
    n, stride = len(beta), block.shape[1]
    scratch = np.zeros((4, stride), block.dtype)
    gradient, diagonal, no_rise, no_fall = scratch[0], scratch[1], scratch[2], scratch[3]
    for k in range(stride):
        no_rise[k] = 0 if k < n and beta[k] < upper[k] else np.inf
        no_fall[k] = 0 if k < n and beta[k] > lower[k] else np.inf
    # Only differences of gradients matter, and they are most precise around zero.
    centre = 0.0
    for k in range(n):
        centre = state[1, k] if lower[k] < beta[k] < upper[k] else centre
    for k in range(n):
        gradient[k], diagonal[k] = state[1, k] - centre, block[k, k]

    width = lanes(block, _REGISTERS)
    zero = splat(0, load(gradient, 0, _REGISTERS))
    advance, least = splat(width, zero), splat(_LEAST_CURVATURE, zero)
    i = j = steps = 0
    step = 0.0
    while True:
        # Apply the last step, and find the variable that gains most by rising.
        best, here = splat(-np.inf, zero), zero - lane_numbers(zero)
        best_at, factor = here, splat(step, zero)
        for k in range(0, n, width):
            change = load(block, j * stride + k, _REGISTERS) - load(
                block, i * stride + k, _REGISTERS
            )
            slope = fma(factor, change, load(gradient, k, _REGISTERS))
            store(gradient, k, slope)
            slope = slope - load(no_rise, k, _REGISTERS)
            best_at, best = where_greater(slope, best, here, best_at), maximum(slope, best)
            here = here - advance
        top, i = _first_of_largest(best, best_at)

        # Its partner is the one whose fall gains most: difference² / curvature.
        best, gap, here = zero, zero, zero - lane_numbers(zero)
        tops, own, minus_two = splat(top, zero), splat(diagonal[i], zero), splat(-2, zero)
        for k in range(0, n, width):
            slope = load(gradient, k, _REGISTERS) + load(no_fall, k, _REGISTERS)
            difference = maximum(tops - slope, zero)
            curvature = own + load(diagonal, k, _REGISTERS)
            curvature = fma(minus_two, load(block, i * stride + k, _REGISTERS), curvature)
            gain = difference * difference / maximum(curvature, least)
            best_at, best = where_greater(gain, best, here, best_at), maximum(gain, best)
            gap, here = maximum(difference, gap), here - advance
        if not largest(gap) > tol or steps >= max_steps:
            break
        j = _first_of_largest(best, best_at)[1]

        bend = max(diagonal[i] + diagonal[j] - 2 * block[i, j], _LEAST_CURVATURE)
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min((top - gradient[j]) / bend, room_i, room_j)
        beta[i] = upper[i] if step == room_i else beta[i] + step
        beta[j] = lower[j] if step == room_j else beta[j] - step
        no_rise[i], no_fall[i] = (0 if beta[i] < upper[i] else np.inf), 0
        no_fall[j], no_rise[j] = (0 if beta[j] > lower[j] else np.inf), 0
        steps += 1
    for k in range(n):
        state[1, k] = gradient[k] + centre
    return steps
