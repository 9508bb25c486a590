"""Nested working sets: how a problem too large for its kernel matrix to be stored is solved.

Each working set hands its most promising variables to a smaller one, and afterwards updates the
others' gradients from the net change, in one kernel product. The innermost, a *block*, is small
enough for SMO on its stored matrix.
"""

import math
import time
from dataclasses import dataclass

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.progress import report
from fewfit.compute.threads import ThreadPool
from fewfit.svm.gram import Gram
from fewfit.svm.kkt import BETA, GRADIENT, LOWER, UPPER, Status, status_of
from fewfit.svm.selection import working_set
from fewfit.svm.smo import smo

# The sizes and shares were chosen by timing the problems of benchmarks/solver.py.
_SMALLEST_BLOCK = 256  # below this, a round's bookkeeping outweighs its arithmetic
_LARGEST_BLOCK = 1024  # 4 MB of float32, which stays in the last-level cache
_SMALLEST_NESTED = 1536  # a set that is hardly larger than its blocks saves nothing
_KEPT_SHARE = 0.4  # of a block stays for the next; without it, blocks undo each other
_REDUCTION = 0.1  # a set that lacks variables of the solution is not worth solving further
_BLOCK_STEPS = 10 * _LARGEST_BLOCK  # after so many, fresh variables gain more than further steps
_ROUND_COST = 4e6  # multiply-adds that the bookkeeping around one block is worth
STEP_COST = 20  # multiply-adds, for each variable in an SMO step


@dataclass
class Decomposition:
    """Improves states to a violation of `tol`, and counts the steps and work against limits."""

    gram: Gram
    pool: ThreadPool
    tol: float
    max_steps: int
    max_work: float
    deadline: float
    steps: int = 0
    work: float = 0.0
    stalled: bool = False  # the last round changed nothing: rounding hides what is left to gain
    _progress: tuple[float, float] = (0.0, 1.0)

    @property
    def exhausted(self) -> bool:
        """Whether the steps, the work or the time have run out."""
        return (
            self.steps >= self.max_steps
            or self.work >= self.max_work
            or time.monotonic() >= self.deadline
        )

    def times(self, targets: Indices, sources: Indices, weights: Floats) -> Floats:
        """K[targets][:, sources] @ weights."""
        self.work += len(targets) * len(sources) * self.gram.cost
        return self.gram.times(targets, sources, weights, self.pool)

    def optimise(
        self, positions: Indices, state: Floats, goal: float = 0.0, n_outside: int = 0
    ) -> None:
        """Improve `state`, whose variables are the kernel matrix's rows at `positions`.

        A nested set may return at a violation of `goal`, once it has done as much work as the
        update of the `n_outside` variables around it will take.
        """
        work_before, worst, self.stalled = self.work, 0.0, False
        moves, least_move = np.zeros(len(positions)), math.inf
        while True:
            status = status_of(state)
            repaid = self.work - work_before > n_outside * status.n_free * self.gram.cost
            done = not status.violation > self.tol or (status.violation <= goal and repaid)
            if done or self.stalled or self.exhausted:
                return
            if not n_outside:
                worst = max(worst, status.violation)
                self._progress = math.log(worst / status.violation), math.log(worst / self.tol)
            report("Solving", *self._progress)

            size = _nested_size(status, len(positions))
            if 2 * size < len(positions):
                chosen, rest = working_set(state, status, size, moves, 0.0)
                inner = state.take(chosen, axis=1)
                self.optimise(positions[chosen], inner, self._nested_goal(status), len(rest))
            else:
                size = min(_LARGEST_BLOCK, _SMALLEST_BLOCK + status.n_free)
                all_free_fit = status.n_free < _KEPT_SHARE * size
                chosen, rest = working_set(
                    state, status, size, moves, 0.0 if all_free_fit else least_move
                )
                inner = state.take(chosen, axis=1)
                self._solve_block(positions[chosen], inner, self._block_goal(status, size))

            change = inner[BETA] - state[BETA, chosen]
            changed = np.flatnonzero(change)
            state[BETA, chosen], state[GRADIENT, chosen] = inner[BETA], inner[GRADIENT]
            moves[:] = 0
            moves[chosen] = np.abs(change) * (
                (inner[LOWER] < inner[BETA]) & (inner[BETA] < inner[UPPER])
            )
            least_move = _least_kept_move(moves[chosen[changed]])
            self.stalled = not len(changed)
            if len(rest):
                state[GRADIENT][rest] -= self.times(
                    positions[rest], positions[chosen[changed]], change[changed]
                )

    def _nested_goal(self, status: Status) -> float:
        """Solve a nested set fully once the right variables seem to be in it."""
        settled = 10 * status.n_violating < status.n_free or status.violation < 100 * self.tol
        return 0.0 if settled else status.violation * _REDUCTION

    def _block_goal(self, status: Status, size: int) -> float:
        """Solve a block fully if it holds every variable that wants to move, and their partners."""
        holds_all = status.n_free + 2 * status.n_violating < size
        return max(self.tol / 2, 0.0 if holds_all else status.violation * _REDUCTION)

    def _solve_block(self, positions: Indices, state: Floats, tol: float) -> None:
        n, allowed = len(positions), min(_BLOCK_STEPS, self.max_steps - self.steps)
        steps = smo(self.gram.block(positions, self.pool), state, tol, allowed)
        self.steps += steps
        self.work += _ROUND_COST + n * (n * self.gram.cost + steps * STEP_COST)


def _nested_size(status: Status, n: int) -> int:
    """Room for the free variables and for newcomers, more of them while many are violating."""
    for_free = status.n_free * 3 // 2 + _SMALLEST_NESTED // 2
    for_violating = min(status.n_free + 6 * status.n_violating, 4 * status.n_support)
    return max(_SMALLEST_NESTED, n // 8, for_free, for_violating)


def _least_kept_move(moves: Floats) -> float:
    """The least move that earns a free variable a place in the next block."""
    kept, tiny = int(_KEPT_SHARE * _LARGEST_BLOCK * 0.9), float(np.finfo(float).tiny)
    return max(float(np.partition(moves, -kept)[-kept]), tiny) if len(moves) > kept else tiny
