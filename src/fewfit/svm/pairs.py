"""One against one: a two-class problem for each pair of classes, and their vote.

Pairs come in LIBSVM's order, (0, 1), (0, 2), … (1, 2), …, and the first class is the positive one.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.compute.jit import kernel
from fewfit.compute.labels import MAX_CLASSES
from fewfit.compute.progress import listening, report
from fewfit.compute.rows import Floats, Indices, Matrix
from fewfit.compute.threads import Pool
from fewfit.svm.gram import Gram, Rounded, submatrix
from fewfit.svm.selection import survey
from fewfit.svm.smo import smo
from fewfit.svm.solver import STEP_COST, Limits, Problem, Solution, initial_state, solve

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


def pair_problems(members: Sequence[Indices], bounds: Floats) -> list[Problem]:
    """The problem of each pair, from each class's positions and each position's bound."""
    if len(members) > MAX_CLASSES:
        raise ValueError(
            f"An SVM takes at most {MAX_CLASSES} classes, got {len(members)}; use k-NN instead."
        )
    sides = [(positions, bounds[positions]) for positions in members]
    return [
        Problem(np.concatenate([first, second]), np.concatenate([positive, -negative]))
        for (first, positive), (second, negative) in combinations(sides, 2)
    ]


def solve_pairs(
    gram: Gram, n: int, problems: Sequence[Problem], limits: Limits, pool: Pool
) -> Machines:
    """Solve problems on a Gram matrix of `n` rows, side by side where there are several."""
    batches: dict[tuple[int, int], list[int]] = defaultdict(list)
    for pair, (positions, _, _) in enumerate(problems):
        if 0 < len(positions) <= _SMALL_PROBLEM:
            batches[positions[0] // _BATCH_SPAN, positions[-1] // _BATCH_SPAN].append(pair)
        else:
            batches[-1, pair].append(pair)
    tasks = sorted(batches.values(), key=lambda pairs: -len(problems[pairs[0]].positions))
    jobs = [([problems[pair] for pair in pairs], limits) for pairs in tasks]
    # One problem reports its own progress, and several report how many are solved.
    solved = pool.tasks(_solve_job, (gram, len(jobs), []), jobs)
    solutions = dict(zip(chain(*tasks), chain(*solved), strict=True))
    return _assemble(n, problems, [solutions[pair] for pair in range(len(problems))])


def _solve_job(
    shared: tuple[Gram, int, list[None]], job: tuple[list[Problem], Limits], pool: Pool
) -> list[Solution]:
    (gram, n_jobs, finished), (problems, limits) = shared, job
    with listening(None) if n_jobs > 1 else nullcontext():
        if len(problems[0].positions) > _SMALL_PROBLEM:
            solutions = [solve(gram, problems[0], limits, pool)]
        else:
            solutions = _solve_batch(gram, problems, limits, pool)
    if n_jobs > 1:
        finished.append(None)
        report("Solving", len(finished), n_jobs)
    return solutions


def _assemble(n: int, problems: Sequence[Problem], solutions: Sequence[Solution]) -> Machines:
    betas, intercepts, violations, steps, work = zip(*solutions, strict=True)
    positions = np.concatenate([problem.positions for problem in problems])
    starts = np.cumsum([0, *map(len, betas)])
    weights = sparse.csc_array((np.concatenate(betas), positions, starts), shape=(n, len(betas)))
    weights.eliminate_zeros()
    # A class without weight leaves the intercept infinite; it then loses every vote.
    finite = np.nan_to_num(intercepts, posinf=1.0, neginf=-1.0)
    return Machines(weights.tocsr(), finite, np.array(violations), np.array(steps), sum(work))


def _solve_batch(gram: Gram, problems: list[Problem], limits: Limits, pool: Pool) -> list[Solution]:
    """Small problems cost less in one compiled loop, on one block, than their calls would."""
    everyone = np.concatenate([problem.positions for problem in problems])
    union, positions = np.unique(everyone, return_inverse=True)
    if isinstance(gram, Rounded):
        gram, union = gram.exact(union), np.arange(len(union))
    block = gram.block(union, pool)
    bounds = np.concatenate([problem.bounds for problem in problems])
    starts = np.cumsum([0, *(len(problem.positions) for problem in problems)])
    max_steps = int(min(_STEPS_PER_CALL, limits.steps_for(0), limits.work / (STEP_COST * 100)))
    beta, outcomes = _solve_each(block, positions, bounds, starts, limits.tol, max_steps)
    block_work = len(union) ** 2 * gram.cost / len(problems)
    solutions = []
    for at, (intercept, violation, steps) in enumerate(outcomes.tolist()):
        span = slice(starts[at], starts[at + 1])
        work = block_work + steps * STEP_COST * (span.stop - span.start)
        if violation > limits.tol and steps < limits.steps_for(0) and work < limits.work:
            rest = limits._replace(steps=limits.steps_for(0) - int(steps), work=limits.work - work)
            more = solve(
                gram, Problem(union[positions[span]], bounds[span], beta[span]), rest, pool
            )
            solutions.append(more._replace(steps=more.steps + int(steps), work=more.work + work))
        else:
            solutions.append(Solution(beta[span], intercept, violation, int(steps), work))
    return solutions


@kernel
def _solve_each(
    block: Floats, positions: Indices, bounds: Floats, starts: Indices, tol: float, max_steps: int
) -> tuple[Floats, Floats]:
    """β of all problems, and each one's intercept, violation and steps."""
    beta, outcomes = np.empty(len(bounds)), np.empty((len(starts) - 1, 3))
    steps_left = 10 * _STEPS_PER_CALL
    for problem in range(len(outcomes)):
        first, last = starts[problem], starts[problem + 1]
        state = initial_state(bounds[first:last])
        allowed = min(max_steps, steps_left)
        steps = smo(submatrix(block, positions[first:last]), state, 0.99 * tol, allowed)
        steps_left -= steps
        violation, intercept = survey(state)[:2]
        outcomes[problem, 0], outcomes[problem, 1], outcomes[problem, 2] = (
            intercept,
            violation,
            steps,
        )
        for k in range(last - first):
            beta[first + k] = state[0, k]
    return beta, outcomes


@kernel
def tally(decisions: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """For each row and class: the pairs it won, and the sum of its decision values."""
    votes, sums = np.zeros((len(decisions), n_classes)), np.zeros((len(decisions), n_classes))
    for row in range(len(decisions)):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                value = decisions[row, pair]
                votes[row, first] += value > 0
                votes[row, second] += value <= 0
                sums[row, first] += value
                sums[row, second] -= value
                pair += 1
    return votes, sums


def winners(decisions: Floats, n_classes: int) -> Indices:
    """The class with the most votes, or of those the first, as in LIBSVM."""
    return tally(decisions, n_classes)[0].argmax(axis=1)


def class_scores(decisions: Floats, n_classes: int) -> Floats:
    """scikit-learn's "ovr" values: votes, plus a confidence too small to outweigh one."""
    if n_classes == 2:
        return -decisions[:, 0]
    votes, sums = tally(decisions, n_classes)
    return votes + sums / (3 * (np.abs(sums) + 1))
