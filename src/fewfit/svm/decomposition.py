"""Nested working sets: how a problem too large for its kernel lines to be stored is solved.

Each working set hands its most promising variables to a smaller one, and afterwards updates the
others' gradients from the net change, in one kernel product. The innermost is a `block`.

The sizes and shares below were chosen by counting the kernel values and SMO steps that the problems
of benchmarks/solver.py need. Halving or doubling one of them costs up to a fifth.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.common.progress import report
from fewfit.compute.threads import ThreadPool
from fewfit.svm.block import solve_block
from fewfit.svm.budget import STEP_COST, Budget
from fewfit.svm.gram import Computed, Gram, times_shared
from fewfit.svm.kkt import BETA, GRADIENT, LOWER, UPPER, Status, status_of
from fewfit.svm.selection import working_set

WHOLE_BLOCK = 2400  # variables: up to here, long SMO steps cost less than rounds would
_WHOLE_BLOCK_PER_COST = 30  # the dearer a kernel value, the more it pays never to form it twice
_LARGEST_WHOLE_BLOCK = 8192  # 256 MB of float32, should every line be needed
_LARGEST_BLOCK = 3072  # beyond it, SMO's lines no longer come from the last-level cache
_NEWCOMERS = 512  # in a block, unless few are violating: enough to repay a round
_NEWCOMER_SHARE = 0.02  # and this much of its set, since a round passes over all of that
_KEPT_SHARE = 0.6  # of a full block stays for the next; without it, blocks undo each other
_BLOCK_STEPS = 10_000  # after so many, fresh variables gain more than further steps
_SMALLEST_NESTED = 1536  # a set that is hardly larger than its blocks saves nothing
# The share of its violation to which a set is solved. One that lacks variables of the solution
# would only be solved further for the next round to undo it.
_NESTED_REDUCTION, _BLOCK_REDUCTION, _SETTLED_REDUCTION = 0.3, 0.2, 0.02


class _Round(NamedTuple):
    """The variables that a round optimised, their new state, and the variables that it left out."""

    chosen: Indices
    inner: Floats
    rest: Indices


@dataclass
class Decomposition:
    """Improves states to a violation of `tol`, within a budget."""

    gram: Gram
    budget: Budget
    threads: ThreadPool
    tol: float
    shares_rows: bool  # whether some adjacent variables have the same row
    n_updates: int = 0  # products that have gone into gradients, each with its own rounding
    stalled: bool = False  # the last round changed nothing: rounding hides what is left to gain
    _worst: float = 0.0
    _progress: tuple[float, float] = (0.0, 1.0)

    def times(self, targets: Indices, centres: Indices, weights: Floats) -> Floats:
        """K[targets][:, centres] @ weights."""
        self.budget.work += len(targets) * len(centres) * self.gram.cost
        self.n_updates += 1
        if self.shares_rows:
            return times_shared(self.gram, targets, centres, weights, self.threads)
        return self.gram.times(targets, centres, weights, self.threads)

    def optimise(
        self, positions: Indices, state: Floats, goal: float = 0.0, n_outside: int = 0
    ) -> None:
        """Improve `state`, whose variables are the kernel matrix's rows at `positions`.

        A nested set may return at a violation of `goal`, once it has done as much work as the
        update of the `n_outside` variables around it will take.
        """
        work_before, moved_most, self.stalled = self.budget.work, np.empty(0, np.int64), False
        if self._fits_one_block(len(positions)):
            self._solve_block(positions, state, max(self.tol, goal))
        while True:
            status = status_of(state)
            repaid = self.budget.work - work_before > n_outside * status.n_free * self.gram.cost
            done = not status.violation > self.tol or (status.violation <= goal and repaid)
            if done or self.stalled or self.budget.exhausted:
                return
            self._report(status, is_outermost=not n_outside)
            if 2 * _nested_size(status, len(positions)) < len(positions):
                solved = self._nested_round(positions, state, status)
            else:
                solved = self._block_round(positions, state, status, moved_most)
            moved_most = self._merge(positions, state, solved)

    def _fits_one_block(self, n: int) -> bool:
        limit = max(WHOLE_BLOCK, _WHOLE_BLOCK_PER_COST * self.gram.cost)
        return isinstance(self.gram, Computed) and n <= min(limit, _LARGEST_WHOLE_BLOCK)

    def _nested_round(self, positions: Indices, state: Floats, status: Status) -> _Round:
        """Optimise the free variables, and those nearest to joining them."""
        size = _nested_size(status, len(positions))
        chosen, rest = working_set(state, status, size, _free(state))
        inner = state.take(chosen, axis=1)
        settled = 10 * status.n_violating < status.n_free or status.violation < 100 * self.tol
        goal = status.violation * (_SETTLED_REDUCTION if settled else _NESTED_REDUCTION)
        self.optimise(positions[chosen], inner, goal, len(rest))
        return _Round(chosen, inner, rest)

    def _block_round(
        self, positions: Indices, state: Floats, status: Status, moved_most: Indices
    ) -> _Round:
        """Optimise the free variables, or if they are too many the busiest, with some newcomers."""
        newcomers = _NEWCOMERS + int(_NEWCOMER_SHARE * len(positions))
        size = status.n_free + min(newcomers, _NEWCOMERS // 3 + 4 * status.n_violating)
        if status.n_free + _NEWCOMERS <= _LARGEST_BLOCK:
            kept = _free(state)
        else:
            kept = np.zeros(len(positions), bool)
            kept[moved_most] = True
        size, n_moving = min(size, _LARGEST_BLOCK), status.n_free + status.n_violating
        chosen, rest = working_set(state, status, size, kept)
        inner = state.take(chosen, axis=1)
        settled = n_moving + status.n_violating < size  # it holds all, with room for partners
        goal = status.violation * (_SETTLED_REDUCTION if settled else _BLOCK_REDUCTION)
        self._solve_block(positions[chosen], inner, max(goal, self.tol / 2))
        return _Round(chosen, inner, rest)

    def _solve_block(self, positions: Indices, state: Floats, tol: float) -> None:
        # Dear lines are kept until the steps have cost twice what forming them all would.
        max_steps = max(_BLOCK_STEPS, int(2 * len(positions) * self.gram.cost / STEP_COST))
        solve_block(self.gram.part(positions), state, tol, max_steps, self.budget, self.threads)

    def _merge(self, positions: Indices, state: Floats, solved: _Round) -> Indices:
        """Take a round's result into `state`. Returns the free variables that moved most."""
        chosen, inner, rest = solved
        change = inner[BETA] - state[BETA, chosen]
        changed = np.flatnonzero(change)
        self.stalled = not len(changed)
        state[BETA, chosen], state[GRADIENT, chosen] = inner[BETA], inner[GRADIENT]
        centres = positions[chosen[changed]]
        state[GRADIENT][rest] -= self.times(positions[rest], centres, change[changed])
        moved, most = changed[_free(inner)[changed]], int(_KEPT_SHARE * _LARGEST_BLOCK)
        if len(moved) > most:
            moved = moved[np.argpartition(np.abs(change[moved]), -most)[-most:]]
        return chosen[moved]

    def _report(self, status: Status, is_outermost: bool) -> None:
        """Progress is the share of the way, in logarithms, from the worst violation to `tol`."""
        if is_outermost:
            worst = self._worst = max(self._worst, status.violation)
            self._progress = math.log(worst / status.violation), math.log(worst / self.tol)
        report("Solving", *self._progress)


def _free(state: Floats) -> NDArray[np.bool_]:
    return (state[LOWER] < state[BETA]) & (state[BETA] < state[UPPER])


def _nested_size(status: Status, n: int) -> int:
    """Room for the free variables and for newcomers, more of them while many are violating."""
    for_free = status.n_free * 3 // 2 + _SMALLEST_NESTED // 2
    for_violating = min(status.n_free + 6 * status.n_violating, 4 * status.n_support)
    return max(_SMALLEST_NESTED, n // 8, for_free, for_violating)
