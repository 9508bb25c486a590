"""One against one: solves the two-class problem of each pair of classes.

Pairs come in LIBSVM's order, (0, 1), (0, 2), … (1, 2), …, and the first class is the positive one.
"""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.common.progress import listening, report
from fewfit.compute.jit import kernel
from fewfit.compute.threads import ThreadPool
from fewfit.svm.gram import Gram, Rounded, submatrix
from fewfit.svm.problems import Problems
from fewfit.svm.selection import survey
from fewfit.svm.smo import smo
from fewfit.svm.solver import STEP_COST, Limits, Problem, initial_state, solve

_SMALL_PROBLEM = 600  # rows: solved whole, on a stored block
_BATCH_SPAN = 400  # positions: small problems whose classes start this close share a block
_STEPS_PER_CALL = 300_000  # keeps a batch interruptible


class Machines(NamedTuple):
    """Pair p decides by Σᵢ weights[i, p] · K(rowᵢ, x) + intercepts[p]."""

    weights: Matrix  # CSR
    intercepts: Floats
    violations: Floats
    steps: Indices
    work: float

    @property
    def support(self) -> Indices:
        return np.flatnonzero(np.diff(self.weights.indptr))


class _Solutions(NamedTuple):
    """β, laid out as the problems are, and for each a line: intercept, violation, steps, work."""

    beta: Floats
    outcomes: Floats


def solve_pairs(
    gram: Gram, n: int, problems: Problems, limits: Limits, pool: ThreadPool
) -> Machines:
    """Solve problems on a Gram matrix of `n` rows, side by side where there are several."""
    batches = _batches(problems)
    jobs = [(problems.take(pairs), limits) for pairs in batches]
    # One problem reports its own progress, and several report how many are solved.
    solved = pool.tasks(_solve_job, (gram, len(jobs), []), jobs)
    beta, outcomes = np.empty(len(problems.bounds)), np.empty((len(problems), 4))
    for pairs, solutions in zip(batches, solved, strict=True):
        beta[problems.entries(pairs)], outcomes[pairs] = solutions
    intercepts, violations, steps, work = outcomes.T.copy()
    weights = sparse.csc_array(
        (beta, problems.positions, problems.edges), (n, len(problems))
    ).tocsr()
    weights.eliminate_zeros()
    # A class without weight leaves the intercept infinite; it then loses every vote.
    finite = np.nan_to_num(intercepts, posinf=1.0, neginf=-1.0)
    return Machines(weights, finite, violations, steps.astype(np.int64), float(work.sum()))


def _batches(problems: Problems) -> list[Indices]:
    """The pairs of each job, the largest first. Only small problems share one."""
    sizes, spans = problems.sizes, problems.positions // _BATCH_SPAN
    small = np.flatnonzero((sizes > 0) & (sizes <= _SMALL_PROBLEM))
    keys = -1 - np.arange(len(sizes))
    keys[small] = spans[problems.edges[small]] << 32 | spans[problems.edges[small + 1] - 1]
    distinct, codes = np.unique(keys, return_inverse=True)
    return sorted(class_members(codes, len(distinct)), key=lambda pairs: -sizes[pairs[0]])


def _solve_job(
    shared: tuple[Gram, int, list[None]], job: tuple[Problems, Limits], pool: ThreadPool
) -> _Solutions:
    (gram, n_jobs, finished), (problems, limits) = shared, job
    with listening(None) if n_jobs > 1 else nullcontext():
        if problems.edges[1] > _SMALL_PROBLEM:
            beta, *outcome = solve(gram, problems[0], limits, pool)
            solutions = _Solutions(beta, np.array([outcome]))
        else:
            solutions = _solve_batch(gram, problems, limits, pool)
    if n_jobs > 1:
        finished.append(None)
        report("Solving", len(finished), n_jobs)
    return solutions


def _solve_batch(gram: Gram, problems: Problems, limits: Limits, pool: ThreadPool) -> _Solutions:
    """Small problems cost less in one compiled loop, on one block, than their calls would."""
    union, positions = np.unique(problems.positions, return_inverse=True)
    if isinstance(gram, Rounded):
        gram, union = gram.exact(union), np.arange(len(union))
    bounds, edges, most_steps = problems.bounds, problems.edges, limits.steps_for(0)
    max_steps = int(min(_STEPS_PER_CALL, most_steps, limits.work / (STEP_COST * 100)))
    block = gram.block(union, pool)
    beta, outcomes = _solve_each(block, positions, bounds, edges, limits.tol, max_steps)
    _, violations, steps, work = outcomes.T
    work[:] = len(union) ** 2 * gram.cost / len(problems) + steps * STEP_COST * problems.sizes
    for at in np.flatnonzero(
        (violations > limits.tol) & (steps < most_steps) & (work < limits.work)
    ):
        own = slice(edges[at], edges[at + 1])
        rest = limits._replace(steps=most_steps - int(steps[at]), work=limits.work - work[at])
        more = solve(gram, Problem(union[positions[own]], bounds[own], beta[own]), rest, pool)
        beta[own] = more.beta
        outcomes[at] = more.intercept, more.violation, steps[at] + more.steps, work[at] + more.work
    return _Solutions(beta, outcomes)


@kernel
def _solve_each(
    block: Floats, positions: Indices, bounds: Floats, edges: Indices, tol: float, max_steps: int
) -> tuple[Floats, Floats]:
    """β of all problems, and their outcomes less the work."""
    beta, outcomes = np.empty(len(bounds)), np.empty((len(edges) - 1, 4))
    steps_left = 10 * _STEPS_PER_CALL
    for problem in range(len(outcomes)):
        first, last = edges[problem], edges[problem + 1]
        state = initial_state(bounds[first:last])
        allowed = min(max_steps, steps_left)
        steps = smo(submatrix(block, positions[first:last]), state, 0.99 * tol, allowed)
        steps_left -= steps
        violation, intercept = survey(state)[:2]
        outcome = outcomes[problem]
        outcome[0], outcome[1], outcome[2] = intercept, violation, steps
        for k in range(last - first):
            beta[first + k] = state[0, k]
    return beta, outcomes
