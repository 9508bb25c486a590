"""Small problems cost less in one compiled loop, on one stored block, than their calls would."""

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import kernel
from fewfit.compute.threads import ThreadPool
from fewfit.svm.certificate import SOLVED_SHARE
from fewfit.svm.decomposition import STEP_COST
from fewfit.svm.gram import Gram, submatrix
from fewfit.svm.kkt import BETA, GRADIENT, LOWER, UPPER, initial_state, measure
from fewfit.svm.precision import Reference
from fewfit.svm.problems import Problem
from fewfit.svm.smo import smo
from fewfit.svm.solver import Limits, solve

SMALL_PROBLEM = 600  # variables: its whole matrix costs less than choosing which part to form
_STEPS_PER_PROBLEM = 300_000  # these two keep a batch interruptible
_STEPS_PER_BATCH = 3_000_000
_INTERCEPT, _MARGIN, _VIOLATION, _STEPS, _WORK = range(5)


def solve_batch(
    gram: Gram,
    joined: Problem,
    edges: Indices,
    limits: Limits,
    pool: ThreadPool,
    reference: Reference | None,
) -> tuple[Floats, Floats]:
    """β of the problems that lie between `edges`, and a line of a `Solution`'s numbers for each.

    One that the loop leaves unfinished is handed on to `solver.solve`.
    """
    rows, positions = np.unique(joined.positions, return_inverse=True)
    if reference is None:
        block, tol = gram.block(rows, pool), 0.99 * limits.tol
    else:
        block = reference.part(rows).block(np.arange(len(rows)), pool)
        tol = SOLVED_SHARE * limits.tol
    most_steps = limits.steps_for(0)
    max_steps = int(min(_STEPS_PER_PROBLEM, most_steps, limits.work / (STEP_COST * 100)))
    state, outcomes = initial_state(joined), np.zeros((len(edges) - 1, 5))
    _solve_each(block, positions, state, edges, tol, max_steps, outcomes)
    beta, (_, margins, violations, steps, work) = state[BETA], outcomes.T
    work += len(rows) ** 2 * gram.cost / len(work) + steps * STEP_COST * np.diff(edges)
    unfinished = (violations > limits.tol_at(margins)) & (steps < most_steps) & (work < limits.work)
    if reference is not None:
        errors = _drift(reference, joined, state, edges, steps)
        violations += 2 * errors
        unfinished |= errors > (limits.tol_at(margins) - SOLVED_SHARE * limits.tol_at(margins)) / 2
        unfinished |= (violations > limits.tol_at(margins)) & (steps < most_steps)

    for at in np.flatnonzero(unfinished):
        own = slice(edges[at], edges[at + 1])
        rest = limits._replace(steps=most_steps - int(steps[at]), work=limits.work - work[at])
        problem = joined.take(own)._replace(start=beta[own])
        more = solve(
            gram if reference is None else reference.whole(), problem, rest, pool, reference
        )
        beta[own] = more.beta
        outcomes[at] = *more[1:-2], steps[at] + more.steps, work[at] + more.work
    return beta, outcomes


def _drift(
    reference: Reference, joined: Problem, state: Floats, edges: Indices, steps: Floats
) -> Floats:
    """For each problem, a bound on the errors that its steps have left in any gradient."""
    # Variables may have been at their bounds on the way, and each step's error adds to a walk.
    once = reference.errors(joined, state[UPPER] - state[LOWER], edges)
    largest = np.zeros(len(steps))
    np.maximum.at(largest, np.repeat(np.arange(len(steps)), np.diff(edges)), once)
    return largest * np.sqrt(1 + steps / np.maximum(np.diff(edges), 1))


@kernel
def _solve_each(
    block: Floats,
    positions: Indices,
    state: Floats,
    edges: Indices,
    tol: float,
    max_steps: int,
    outcomes: Floats,
) -> None:
    """Improve each problem's part of `state`, and note its outcome, less the work."""
    steps_left = _STEPS_PER_BATCH
    for problem in range(len(outcomes)):
        first, n = edges[problem], edges[problem + 1] - edges[problem]
        own, matrix = np.empty((len(state), n)), submatrix(block, positions[first : first + n])
        for line in range(len(state)):
            for k in range(n):
                own[line, k] = state[line, first + k]
        for source in range(n):
            for k in range(n if own[BETA, source] else 0):
                own[GRADIENT, k] -= own[BETA, source] * matrix[source, k]
        steps = smo(matrix, own, tol, min(max_steps, steps_left)) if n else 0
        steps_left -= steps
        violation, low, high = measure(own, 0, n)[:3]
        outcome = outcomes[problem]
        outcome[_INTERCEPT], outcome[_MARGIN] = (low + high) / 2, (high - low) / 2
        outcome[_VIOLATION], outcome[_STEPS] = violation, steps
        for k in range(n):
            state[BETA, first + k] = own[BETA, k]
