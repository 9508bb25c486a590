"""Nested working sets: how a problem too large for its kernel lines to be stored is solved.

Each working set hands its most promising variables to a smaller one, and afterwards updates the
others' gradients from the net change, in one kernel product. The innermost is a `block`.

SMO has work for one thread only. So of a large update, the part for the variables that are farthest
from moving comes *late*: it runs beside the next round, at any number of threads.

The sizes and shares below were chosen by counting the kernel values and SMO steps that the problems
of benchmarks/solver.py and large.py need. Halving or doubling one of them costs up to a fifth.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.common.progress import report
from fewfit.compute.threads import ThreadPool
from fewfit.svm.block import Lines, solve_block
from fewfit.svm.budget import STEP_COST, Budget
from fewfit.svm.gram import Computed, Gram, times_shared
from fewfit.svm.kkt import BETA, GRADIENT, LOWER, UPPER, Status, slack, status_of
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
_LARGE_SET = 25_000  # rows: too many to update after every block
# The share of its violation to which a set is solved. One that lacks variables of the solution
# would only be solved further for the next round to undo it.
_NESTED_REDUCTION, _BLOCK_REDUCTION, _LOCAL_REDUCTION, _SETTLED_REDUCTION = 0.3, 0.2, 0.05, 0.02
_MANY_FREE = 2400  # from here on, solving a set too closely costs more than another round
_LOCAL_FROM = 3 * _LARGEST_BLOCK  # free variables, from which most of a block is a neighbourhood
_LOCAL_SHARE = 0.9
_MOVABLE_SLACK = 0.05  # of the violation: a neighbour that is farther from moving stays out
_LATE_SHARE = 0.8  # of an update runs beside the next round
# Multiply-adds: a smaller update does not repay being cut up, nor a shorter solve the extra rounds.
_LEAST_LATE_WORK, _LATE_AFTER_WORK = 2e8, 8e10


class _Round(NamedTuple):
    """The variables that a round optimises, how it improves their state, and those left out."""

    chosen: Indices
    improve: Callable[[Floats], None]
    rest: Indices


class _Update(NamedTuple):
    """A change of β at the rows `centres`, and the variables whose gradients still lack it."""

    variables: Indices
    centres: Indices
    change: Floats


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
    _lines: Lines | None = None

    def times(self, targets: Indices, centres: Indices, weights: Floats) -> Floats:
        """K[targets][:, centres] @ weights."""
        return self._product(targets, centres, weights)()

    def optimise(
        self, positions: Indices, state: Floats, goal: float = 0.0, n_outside: int = 0
    ) -> None:
        """Improve `state`, whose variables are the kernel matrix's rows at `positions`.

        A nested set may return at a violation of `goal`, once it has done as much work as the
        update of the `n_outside` variables around it will take.
        """
        work_before, moved_most, self.stalled = self.budget.work, np.empty(0, np.int64), False
        late: _Update | None = None
        if self._fits_one_block(len(positions)):
            self._solve_block(positions, max(self.tol, goal), state)
        while True:
            status = status_of(state)
            repaid = self.budget.work - work_before > n_outside * status.n_free * self.gram.cost
            done = not status.violation > self.tol or (status.violation <= goal and repaid)
            if done or self.stalled or self.budget.exhausted:
                if late is None:
                    return
                self._apply(positions, state, late)
                late = None
                continue
            self._report(status, is_outermost=not n_outside)
            if 2 * self._nested_size(status, len(positions)) < len(positions):
                round_ = self._nested_round(positions, state, status, goal)
            elif status.n_free > _LOCAL_FROM:
                round_ = self._local_round(positions, state, status)
            else:
                round_ = self._block_round(positions, state, status, moved_most, goal)
            inner = self._run(positions, state, round_, late)
            moved_most, update = self._merge(positions, state, round_, inner)
            self.stalled &= late is None  # a choice by old gradients may just have been poor
            late = self._apply_most_urgent(positions, state, update, status)

    def _fits_one_block(self, n: int) -> bool:
        limit = max(WHOLE_BLOCK, _WHOLE_BLOCK_PER_COST * self.gram.cost)
        return isinstance(self.gram, Computed) and n <= min(limit, _LARGEST_WHOLE_BLOCK)

    def _nested_size(self, status: Status, n: int) -> int:
        """Room for the free variables and for newcomers, more of them while many are violating."""
        for_free = status.n_free * 3 // 2 + _SMALLEST_NESTED // 2
        for_violating = min(status.n_free + 6 * status.n_violating, 4 * status.n_support)
        if n > _LARGE_SET * (1 + self.shares_rows):
            for_violating = min(for_violating, n // 3)
        return max(_SMALLEST_NESTED, n // 8, for_free, for_violating)

    def _nested_round(
        self, positions: Indices, state: Floats, status: Status, enough: float
    ) -> _Round:
        """The free variables, and those nearest to joining them."""
        size = self._nested_size(status, len(positions))
        chosen, rest = working_set(state, status, size, _free(state))
        nearly_done = status.violation < 100 * self.tol and status.n_free < _MANY_FREE
        settled = nearly_done or 10 * status.n_violating < status.n_free
        goal = _goal(status, _SETTLED_REDUCTION if settled else _NESTED_REDUCTION, enough)
        improve = partial(self.optimise, positions[chosen], goal=goal, n_outside=len(rest))
        return _Round(chosen, improve, rest)

    def _block_round(
        self, positions: Indices, state: Floats, status: Status, moved_most: Indices, enough: float
    ) -> _Round:
        """The free variables, or if they are too many the busiest, with some newcomers."""
        newcomers = _NEWCOMERS + int(_NEWCOMER_SHARE * len(positions))
        size = status.n_free + min(newcomers, _NEWCOMERS // 3 + 4 * status.n_violating)
        if status.n_free + _NEWCOMERS <= _LARGEST_BLOCK:
            kept = _free(state)
        else:
            kept = np.zeros(len(positions), bool)
            kept[moved_most] = True
        size, n_moving = min(size, _LARGEST_BLOCK), status.n_free + status.n_violating
        chosen, rest = working_set(state, status, size, kept)
        settled = n_moving + status.n_violating < size  # it holds all, with room for partners
        goal = _goal(status, _SETTLED_REDUCTION if settled else _BLOCK_REDUCTION, enough)
        improve = partial(self._solve_block, positions[chosen], max(goal, self.tol / 2))
        return _Round(chosen, improve, rest)

    def _local_round(self, positions: Indices, state: Floats, status: Status) -> _Round:
        """The neighbours of the worst violator, with the worst of the rest.

        Only a narrow kernel leaves this many variables free, and under it errors are local.
        """
        room = slack(state, status)
        movable = np.flatnonzero(room < _MOVABLE_SLACK * status.violation)
        closeness = self.times(positions[movable], positions[[room.argmin()]], np.ones(1))
        kept, count = np.zeros(len(positions), bool), int(_LOCAL_SHARE * _LARGEST_BLOCK)
        kept[movable[np.argpartition(closeness, -count)[-count:]]] = True
        chosen, rest = working_set(state, status, _LARGEST_BLOCK, kept)
        goal = max(_LOCAL_REDUCTION * status.violation, self.tol / 2)
        return _Round(chosen, partial(self._solve_block, positions[chosen], goal), rest)

    def _solve_block(self, positions: Indices, tol: float, state: Floats) -> None:
        # Dear lines are kept until the steps have cost twice what forming them all would.
        max_steps = max(_BLOCK_STEPS, int(2 * len(positions) * self.gram.cost / STEP_COST))
        self._lines = lines = Lines.of(len(positions), self.gram, self._lines)
        gram = self.gram.part(positions)
        solve_block(gram, lines, state, tol, max_steps, self.budget, self.threads)

    def _run(
        self, positions: Indices, state: Floats, round_: _Round, late: _Update | None
    ) -> Floats:
        """The new state of a round's variables. Meanwhile, other threads do the `late` update."""
        if late is None:
            round_.improve(inner := state.take(round_.chosen, axis=1))
            return inner
        is_chosen = np.isin(late.variables, round_.chosen, kind="table")
        self._apply(positions, state, late._replace(variables=late.variables[is_chosen]))
        inner, others = state.take(round_.chosen, axis=1), late.variables[~is_chosen]
        product = self._product(positions[others], late.centres, late.change)
        tasks: list[Callable[[], Any]] = [partial(round_.improve, inner), product]
        state[GRADIENT][others] -= self.threads.map(lambda task: task(), tasks)[1]
        return inner

    def _merge(
        self, positions: Indices, state: Floats, round_: _Round, inner: Floats
    ) -> tuple[Indices, _Update]:
        """Take `inner` into `state`. Returns the free variables that moved most, and the update."""
        chosen = round_.chosen
        change = inner[BETA] - state[BETA, chosen]
        changed = np.flatnonzero(change)
        self.stalled = not len(changed)
        state[BETA, chosen], state[GRADIENT, chosen] = inner[BETA], inner[GRADIENT]
        moved, most = changed[_free(inner)[changed]], int(_KEPT_SHARE * _LARGEST_BLOCK)
        if len(moved) > most:
            moved = moved[np.argpartition(np.abs(change[moved]), -most)[-most:]]
        return chosen[moved], _Update(round_.rest, positions[chosen[changed]], change[changed])

    def _apply_most_urgent(
        self, positions: Indices, state: Floats, update: _Update, status: Status
    ) -> _Update | None:
        """Update the variables that the next round may well choose, and return what is left."""
        variables, late = update.variables, None
        work = len(variables) * len(update.centres) * self.gram.cost
        if work > _LEAST_LATE_WORK and self.budget.work >= _LATE_AFTER_WORK:
            room = slack(state, status)[variables]
            is_late = room > np.quantile(
                room[:: len(room) // 512 + 1], 1 - _LATE_SHARE, method="lower"
            )
            late, variables = update._replace(variables=variables[is_late]), variables[~is_late]
        self._apply(positions, state, update._replace(variables=variables))
        return late

    def _apply(self, positions: Indices, state: Floats, update: _Update) -> None:
        variables, centres, change = update
        state[GRADIENT][variables] -= self.times(positions[variables], centres, change)

    def _product(self, targets: Indices, centres: Indices, weights: Floats) -> Callable[[], Floats]:
        """`times`, counted now and computed on demand, by any thread."""
        self.budget.work += len(targets) * len(centres) * self.gram.cost
        self.n_updates += 1
        times = partial(times_shared, self.gram) if self.shares_rows else self.gram.times
        return partial(times, targets, centres, weights, self.threads)

    def _report(self, status: Status, is_outermost: bool) -> None:
        """Progress is the share of the way, in logarithms, from the worst violation to `tol`."""
        if is_outermost:
            worst = self._worst = max(self._worst, status.violation)
            self._progress = math.log(worst / status.violation), math.log(worst / self.tol)
        report("Solving", *self._progress)


def _free(state: Floats) -> NDArray[np.bool_]:
    return (state[LOWER] < state[BETA]) & (state[BETA] < state[UPPER])


def _goal(status: Status, reduction: float, enough: float) -> float:
    """The violation to ask of a round, in a set for which that of `enough` would do."""
    least = min(enough, status.violation) / 2 if status.n_free >= _MANY_FREE else 0.0
    return max(reduction * status.violation, least)
