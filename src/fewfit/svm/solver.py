"""The two-class SVM dual, with a bound for each row.

With labels yᵢ = ±1, bounds Cᵢ and βᵢ = yᵢαᵢ:

    maximise  yᵀβ - ½ βᵀKβ    subject to  Σβᵢ = 0  and  min(0, yᵢCᵢ) ≤ βᵢ ≤ max(0, yᵢCᵢ).

The gradient is g = y - Kβ. β is optimal when no variable that may rise has a larger gradient
than one that may fall; the largest such excess is the KKT violation. A *state* is a (4, n)
array of β, g, lower bounds and upper bounds.

The work is done in rings. Each ring hands its most promising variables to a smaller one, and
afterwards updates the others' gradients from the net change, in one kernel product. The
innermost ring is SMO on a block that fits in cache.
"""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.progress import report
from fewfit.compute.jit import kernel
from fewfit.compute.threads import ThreadPool
from fewfit.svm.gram import Gram, Rounded
from fewfit.svm.selection import split, survey
from fewfit.svm.smo import smo

_SMALLEST_BLOCK, _LARGEST_BLOCK = 256, 1024
_SMALLEST_RING = 1536
_KEPT_SHARE = 0.4  # of a block stays for the next; without it, blocks undo each other
_REDUCTION = 0.1  # of its violation is all that a ring asks of the one inside
_PROBE_ROWS = 64
_ROUND_COST = 4e6  # multiply-adds that the bookkeeping around one block is worth
STEP_COST = 20  # multiply-adds, for each variable in an SMO step


class Problem(NamedTuple):
    """The rows of a Gram matrix that take part, their yᵢCᵢ, and a feasible β to start from."""

    positions: Indices
    bounds: Floats
    start: Floats | None = None


class Limits(NamedTuple):
    """When to stop: at a KKT violation of `tol`, or when steps, work or time run out."""

    tol: float = 1e-3
    steps: int | None = None
    work: float = math.inf  # in multiply-adds
    deadline: float = math.inf  # on the monotonic clock

    def steps_for(self, n: int) -> int:
        """By default, many times what a solvable problem needs."""
        return max(2_000_000, 1000 * n) if self.steps is None else self.steps


class Solution(NamedTuple):
    """The decision function is Σ βᵢ K(xᵢ, x) + intercept, and `violation` its certificate."""

    beta: Floats
    intercept: float
    violation: float
    steps: int
    work: float


def solve(gram: Gram, problem: Problem, limits: Limits, pool: ThreadPool) -> Solution:
    """Solve `problem`. If `gram` is rounded, the result is checked and finished in float64."""
    positions, bounds, start = problem
    state = initial_state(bounds)
    run = _Run(gram, limits, limits.steps_for(len(bounds)), pool)
    if start is not None:
        state[0] = start
        support = np.flatnonzero(start)
        state[1] -= run.times(positions, positions[support], start[support])
    run.optimise(positions, state)
    if isinstance(gram, Rounded):
        _finish_exactly(run, gram, problem, state)
    violation, intercept, *_ = survey(state)
    return Solution(state[0].copy(), intercept, violation, run.steps, run.work)


@kernel
def initial_state(bounds: Floats) -> Floats:
    """The state at β = 0."""
    state = np.zeros((4, len(bounds)))
    for k, bound in enumerate(bounds):
        state[1, k] = math.copysign(1.0, bound)
        state[2, k], state[3, k] = min(bound, 0.0), max(bound, 0.0)
    return state


@dataclass
class _Run:
    gram: Gram
    limits: Limits
    max_steps: int
    pool: ThreadPool
    steps: int = 0
    work: float = 0.0
    stalled: bool = False
    progress: tuple[float, float] = (0.0, 1.0)

    @property
    def spent(self) -> bool:
        return (
            self.steps >= self.max_steps
            or self.work >= self.limits.work
            or time.monotonic() >= self.limits.deadline
        )

    def times(self, targets: Indices, sources: Indices, weights: Floats) -> Floats:
        self.work += len(targets) * len(sources) * self.gram.cost
        return self.gram.times(targets, sources, weights, self.pool)

    def optimise(
        self, positions: Indices, state: Floats, enough: float = 0.0, n_outside: int = 0
    ) -> None:
        """Improve one ring's `state` to the tolerance.

        An inner ring returns sooner: at a violation of `enough`, once it has done as much work
        as the update of the `n_outside` variables around it will take.
        """
        tol, n, work_before = self.limits.tol, len(positions), self.work
        moves, least_move = np.zeros(n), math.inf
        worst, self.stalled = 0.0, False
        while True:
            violation, intercept, n_free, n_support, n_violating = survey(state)
            update_work = n_outside * n_free * self.gram.cost
            if not violation > tol or self.stalled or self.spent:
                return
            if violation <= enough and self.work - work_before > update_work:
                return
            if not n_outside:
                worst = max(worst, violation)
                self.progress = math.log(worst / violation), math.log(worst / tol)
            report("Solving", *self.progress)

            size = max(_SMALLEST_RING, n // 8, n_free * 3 // 2 + _SMALLEST_RING // 2)
            size = max(size, min(n_free + 6 * n_violating, 4 * n_support))
            if 2 * size < n:
                chosen, rest = split(state, intercept, size, moves, 0.0)
                inner = state.take(chosen, axis=1)
                settled = 10 * n_violating < n_free or violation < 100 * tol
                goal = 0.0 if settled else violation * _REDUCTION
                self.optimise(positions[chosen], inner, goal, len(rest))
            else:
                size = min(_LARGEST_BLOCK, _SMALLEST_BLOCK + n_free)
                few_free = n_free < _KEPT_SHARE * size
                chosen, rest = split(state, intercept, size, moves, 0.0 if few_free else least_move)
                inner = state.take(chosen, axis=1)
                goal = 0.0 if n_free + 2 * n_violating < size else violation * _REDUCTION
                self._solve_block(positions[chosen], inner, max(tol / 2, goal))

            changed, change = _merge(state, chosen, inner, moves)
            self.stalled = not len(changed)
            least_move = _kth_largest(moves[changed], int(_KEPT_SHARE * _LARGEST_BLOCK * 0.9))
            if len(rest):
                state[1][rest] -= self.times(positions[rest], positions[changed], change)

    def _solve_block(self, positions: Indices, state: Floats, tol: float) -> None:
        n = len(positions)
        allowed = min(10 * _LARGEST_BLOCK, self.max_steps - self.steps)
        steps = smo(self.gram.block(positions, self.pool), state, tol, allowed)
        self.steps += steps
        self.work += _ROUND_COST + n * (n * self.gram.cost + steps * STEP_COST)


def _kth_largest(values: Floats, k: int) -> float:
    """The k-th largest of the positive `values`, or the smallest of them if they are fewer."""
    tiny = float(np.finfo(float).tiny)
    return max(float(np.partition(values, -k)[-k]), tiny) if len(values) > k else tiny


@kernel
def _merge(state: Floats, chosen: Indices, inner: Floats, moves: Floats) -> tuple[Indices, Floats]:
    """Copy an inner ring back. Return what changed and by how much; note free variables' moves."""
    changed, change = np.empty(len(chosen), np.int64), np.empty(len(chosen))
    count = 0
    moves[:] = 0
    for k, at in enumerate(chosen):
        changed[count], change[count] = at, inner[0, k] - state[0, at]
        moves[at] = abs(change[count]) * (inner[2, k] < inner[0, k] < inner[3, k])
        count += change[count] != 0
        state[0, at], state[1, at] = inner[0, k], inner[1, k]
    return changed[:count], change[:count]


def _finish_exactly(run: _Run, gram: Rounded, problem: Problem, state: Floats) -> None:
    """Measure what float32 has cost the gradient, and repair it if that matters.

    The first repair corrects the gradient and goes on in float32, which now errs only on the
    small remaining change. If that is not enough, the second goes on in float64.
    """
    positions, everything = problem.positions, np.arange(len(problem.positions))

    def exact_gradient(targets: Indices) -> Floats:
        support = np.flatnonzero(state[0])
        exact = gram.exact(positions[np.concatenate([support, targets])])
        lines = np.arange(len(support) + len(targets))
        sums = exact.times(
            lines[len(support) :], lines[: len(support)], state[0, support], run.pool
        )
        return np.sign(problem.bounds[targets]) - sums

    for last_resort in (False, True):
        if run.spent:
            return
        # Errors are largest far from the origin, and matter most on the margin.
        distance = np.abs(state[1] - survey(state)[1])
        near = np.flatnonzero((distance < 0.1) | (state[0] != 0))
        far_out = near[np.argsort(gram.rows.offsets[positions[near]], kind="stable")[:8]]
        probe = np.concatenate([far_out, near[:: max(1, len(near) // _PROBE_ROWS)]])
        error = np.abs(exact_gradient(probe) - state[1, probe]).max(initial=0)
        if error <= run.limits.tol / 2 and not run.stalled:
            return
        if last_resort:
            state[1] = exact_gradient(everything)
            run.gram = gram.exact(positions)
            run.optimise(everything, state)
        else:
            doubtful = np.flatnonzero(~(distance > 50 * error))
            state[1, doubtful] = exact_gradient(doubtful)
            run.optimise(positions, state)
