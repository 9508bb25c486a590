"""Solves a batch of problems, each as one block, with little or no Python between them.

Small problems share one stored matrix. Pairs of larger classes form lines as they need them, and
copy the part within a class from that class's own matrix, which serves all its pairs.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import leaf
from fewfit.compute.kernels import new_lines
from fewfit.compute.simd import lanes, load, minimum, splat, store
from fewfit.compute.threads import ThreadPool
from fewfit.compute.tiles import new_panel
from fewfit.svm.block import LineInputs, Lines, advance
from fewfit.svm.budget import STEP_COST
from fewfit.svm.certificate import SOLVED_SHARE, block_errors
from fewfit.svm.gram import Computed, Gram
from fewfit.svm.kkt import BETA, GRADIENT, initial_state, measure
from fewfit.svm.precision import Reference
from fewfit.svm.problems import Problem
from fewfit.svm.smo import SCRATCH_LINES, smo
from fewfit.svm.solver import Limits, solve

_STEPS_PER_PROBLEM = 300_000  # these two keep small problems interruptible
_STEPS_PER_BATCH = 3_000_000
_STEPS_PER_PAIR = 30_000  # a harder pair is better served by short steps on smaller blocks
_INTERCEPT, _MARGIN, _VIOLATION, _STEPS, _WORK = range(5)


class Batch(NamedTuple):
    """Problems end to end, of which problem p has the variables from `edges[p]` to the next."""

    joined: Problem
    edges: Indices
    limits: Limits
    gram: Gram
    reference: Reference | None

    @property
    def tol(self) -> float:
        """The violation to solve to, which leaves room for rounding."""
        return self.limits.tol * (0.99 if self.reference is None else SOLVED_SHARE)

    def max_steps(self, most: int) -> int:
        """`most`, or fewer if the limits ask."""
        shortest = STEP_COST * 100  # the work of a step, however few its variables
        return int(min(most, self.limits.steps_for(0), self.limits.work / shortest))


def solve_small(batch: Batch, threads: ThreadPool) -> tuple[Floats, Floats]:
    """β of all the problems, and for each a line of a `Solution`'s other numbers."""
    joined, edges, _, gram, reference = batch
    rows, positions = np.unique(joined.positions, return_inverse=True)
    part, longest = (reference or gram).part(rows), int(np.diff(edges).max()) + 1
    lines, scratch = (new_lines(n, longest, part.dtype) for n in (longest, SCRATCH_LINES))
    state, outcomes = initial_state(joined), np.zeros((len(edges) - 1, 5))
    _solve_each(
        part.whole(threads),
        positions.astype(np.uint32),
        edges,
        state,
        (lines, np.arange(longest), scratch),
        batch.tol,
        batch.max_steps(_STEPS_PER_PROBLEM),
        outcomes,
    )
    outcomes[:, _WORK] = len(rows) ** 2 * part.cost / len(outcomes)
    return _finish(
        batch._replace(gram=gram if reference is None else part), state, outcomes, threads
    )


def solve_class_pairs(
    batch: Batch, gram: Computed, matrices: dict[int, Floats], threads: ThreadPool
) -> tuple[Floats, Floats]:
    """As `solve_small`, for pairs of whole classes, whose `matrices` go by their first rows."""
    joined, edges = batch.joined, batch.edges
    lines, panel = Lines.of(np.diff(edges).max(), gram), new_panel(gram.rows, joined.positions)
    state, outcomes = initial_state(joined), np.zeros((len(edges) - 1, 5))
    tol, max_steps = batch.tol, batch.max_steps(_STEPS_PER_PAIR)
    for outcome, (first, last) in zip(outcomes, pairwise(edges.tolist()), strict=True):
        threads.check()
        positions = joined.positions[first:last]
        known = matrices[positions[0]]
        second = matrices[positions[len(known)]]
        inputs = LineInputs(gram.function, gram.rows, panel, positions, known, second)
        lines.counts[:] = 0
        steps, n_lines = advance(gram, inputs, lines, state, first, tol, max_steps, last - first)
        violation, intercept = measure(state, first, last)[:2]
        outcome[:] = intercept, 0, violation, steps, n_lines * (last - first) * gram.cost / 2
    return _finish(batch, state, outcomes, threads)


def _finish(
    batch: Batch, state: Floats, outcomes: Floats, threads: ThreadPool
) -> tuple[Floats, Floats]:
    """Allow for rounding, and hand each problem that is not yet solved to `solver.solve`."""
    joined, edges, limits, gram, reference = batch
    beta, (_, margins, violations, steps, work) = state[BETA], outcomes.T
    work += steps * STEP_COST * np.diff(edges)
    most_steps, allowed = limits.steps_for(0), limits.tol_at(margins)
    unfinished = (violations > allowed) & (steps < most_steps) & (work < limits.work)
    if reference is not None:
        errors = 2 * block_errors(gram, reference, joined, state, edges, steps)
        violations += errors
        # A bound that is mostly error is replaced by a measured one, even with no step left.
        unfinished |= (violations > allowed) & ((steps < most_steps) | (errors > allowed))
    if unfinished.any() and reference is not None and gram.dtype == np.float64:
        gram = reference.gram()
    for at in np.flatnonzero(unfinished):
        own = slice(edges[at], edges[at + 1])
        rest = limits._replace(steps=most_steps - int(steps[at]), work=limits.work - work[at])
        more = solve(gram, joined.take(own)._replace(start=beta[own]), rest, threads, reference)
        beta[own] = more.beta
        outcomes[at] = *more[1:-2], steps[at] + more.steps, work[at] + more.work
    return beta, outcomes


@leaf
def _solve_each(
    matrix: Floats,
    positions: Indices,
    edges: Indices,
    state: Floats,
    space: tuple[Floats, Indices, Floats],
    tol: float,
    max_steps: int,
    outcomes: Floats,
) -> None:
    """Improve each problem's part of `state`, and note its outcome, less the work."""
    lines, slots, scratch = space
    steps_left, like = _STEPS_PER_BATCH, load(lines, 0, 2)
    for problem in range(len(outcomes)):
        first, n = edges[problem], edges[problem + 1] - edges[problem]
        for i in range(np.uint64(n)):
            row, beta = positions[np.uint64(first) + i], state[BETA, np.uint64(first) + i]
            store(lines, np.int64(i) * lines.shape[1] + n - n % lanes(lines, 2), splat(0, like))
            for j in range(np.uint64(n)):
                lines[i, j] = matrix[row, positions[np.uint64(first) + j]]
            for j in range(np.uint64(n * (beta != 0))):
                state[GRADIENT, np.uint64(first) + j] -= beta * lines[i, j]
        steps = smo(lines, slots[:n], state, first, scratch, tol, minimum(steps_left, max_steps))
        steps_left -= steps
        violation, low, high, _, _, _ = measure(state, first, first + n)
        outcomes[problem, _INTERCEPT], outcomes[problem, _MARGIN] = (
            (low + high) / 2,
            (high - low) / 2,
        )
        outcomes[problem, _VIOLATION], outcomes[problem, _STEPS] = violation, steps
