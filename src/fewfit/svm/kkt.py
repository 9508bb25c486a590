"""The solver's state, and how far from optimal it is.

The gradient of the objective is g = p - Kβ. β is optimal when, within each group, no variable that
may rise has a larger gradient than one that may fall; the largest such excess is the KKT violation.
The gradient that a group's free variables then share is its multiplier.

A *state* is a (5, n) array, whose lines are named below.
"""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.compute.jit import leaf
from fewfit.svm.problems import Problem

BETA, GRADIENT, LOWER, UPPER, GROUP = range(5)

_UNLESS = np.array([np.inf, 0.0])  # a look-up, since branches on labels cannot be predicted


class Status(NamedTuple):
    """The KKT status of a state. With one group, the two multipliers are equal."""

    violation: float
    multipliers: tuple[float, float]
    n_free: int  # strictly between their bounds
    n_support: int  # not zero
    n_violating: int  # at a bound that their gradient would take them from

    @property
    def intercept(self) -> float:
        """b in the decision function Σ βᵢ K(xᵢ, x) + b."""
        return (self.multipliers[0] + self.multipliers[1]) / 2

    @property
    def margin(self) -> float:
        """In ν-classification, the size of the decision function on the free variables."""
        return (self.multipliers[1] - self.multipliers[0]) / 2


def initial_state(problem: Problem) -> Floats:
    """The state at the start, but with the gradient of β = 0."""
    state = np.empty((5, len(problem.positions)))
    state[BETA] = 0 if problem.start is None else problem.start
    state[GRADIENT], state[LOWER], state[UPPER] = problem.linear, problem.lower, problem.upper
    state[GROUP] = 0 if problem.groups is None else problem.groups
    return state


def status_of(state: Floats) -> Status:
    """The KKT status, from the gradient that `state` holds."""
    violation, first, second, *counts = measure(state, 0, state.shape[1])
    return Status(violation, (first, second), *counts)


def slack(state: Floats, status: Status) -> Floats:
    """How far each gradient may move before its variable should; negative if it already should."""
    excess = state[GRADIENT] - np.where(state[GROUP], *status.multipliers[::-1])
    to_rise = np.where(state[BETA] < state[UPPER], -excess, np.inf)
    return np.minimum(to_rise, np.where(state[BETA] > state[LOWER], excess, np.inf))


@leaf
def measure(state: Floats, start: int, stop: int) -> tuple[float, float, float, int, int, int]:
    """The numbers of a `Status`, for the variables from `start` to `stop`."""
    violation, first, second = -np.inf, 0.0, 0.0
    n_free = n_support = n_violating = 0
    for group in range(2):
        top, bottom, free_sum, free, others = -np.inf, np.inf, 0.0, 0, 0
        for k in range(np.uint64(start), np.uint64(stop)):
            beta, gradient, own = state[BETA, k], state[GRADIENT, k], state[GROUP, k] == group
            rises, falls = own & (beta < state[UPPER, k]), own & (beta > state[LOWER, k])
            high, low = gradient - _UNLESS[np.uint8(rises)], gradient + _UNLESS[np.uint8(falls)]
            top, bottom = high if high > top else top, low if low < bottom else bottom
            free_sum += gradient * (rises & falls)
            free += rises & falls
            n_support += own & (beta != 0)
            others += not own
        violation = top - bottom if top - bottom > violation else violation
        # With no free variable, any multiplier from `top` to `bottom` will do.
        if free:
            second = free_sum / free
        elif top > -np.inf:
            second = (top + bottom) / 2 if bottom < np.inf else top
        else:
            second = bottom if bottom < np.inf else 0.0
        first, n_free = second if group == 0 else first, n_free + free
        for k in range(np.uint64(start), np.uint64(stop)):
            beta, gradient, own = state[BETA, k], state[GRADIENT, k], state[GROUP, k] == group
            n_violating += own & (beta <= state[LOWER, k]) & (gradient > second)
            n_violating += own & (beta >= state[UPPER, k]) & (gradient < second)
        if not others:
            break
    return violation, first, second, n_free, n_support, n_violating
