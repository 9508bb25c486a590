"""Solves one `Problem`: by `decomposition`, and then, given a reference, with a `certificate`."""

import math
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.compute.threads import ThreadPool
from fewfit.svm.budget import Budget
from fewfit.svm.certificate import SOLVED_SHARE, certify
from fewfit.svm.decomposition import Decomposition
from fewfit.svm.gram import Gram
from fewfit.svm.kkt import BETA, GRADIENT, initial_state, status_of
from fewfit.svm.precision import Reference
from fewfit.svm.problems import Problem

_LEAST_MARGIN = 1e-4  # a narrower one is not pursued: it stands for a C above 10,000


class Limits(NamedTuple):
    """When to stop: at a KKT violation of `tol`, or when steps, work or time run out."""

    tol: float = 1e-3
    steps: int | None = None
    work: float = math.inf  # in multiply-adds
    deadline: float = math.inf  # on the monotonic clock
    per_margin: bool = False  # whether `tol` must hold for the violation over the margin as well

    def steps_for(self, n: int) -> int:
        """By default, many times what a solvable problem of `n` variables needs."""
        return max(2_000_000, 1000 * n) if self.steps is None else self.steps

    def tol_at(self, margin: float | Floats) -> float | Floats:
        """The violation that is allowed at this margin."""
        return self.tol * np.clip(margin, _LEAST_MARGIN, 1) if self.per_margin else self.tol


class Solution(NamedTuple):
    """The decision function is Σ βᵢ K(xᵢ, x) + intercept, and `violation` its certificate."""

    beta: Floats
    intercept: float
    margin: float
    violation: float
    steps: int
    work: float


def solve(
    gram: Gram,
    problem: Problem,
    limits: Limits,
    threads: ThreadPool,
    reference: Reference | None = None,
) -> Solution:
    """Solve `problem`. With a `reference`, the violation allows for the rounding of `gram`."""
    positions, state = problem.positions, initial_state(problem)
    budget = Budget(limits.steps_for(len(positions)), limits.work, limits.deadline)
    shares_rows = bool((positions[1:] == positions[:-1]).any())
    run = Decomposition(gram, budget, threads, limits.tol, shares_rows)
    if len(support := np.flatnonzero(state[BETA])):
        state[GRADIENT] -= run.times(positions, positions[support], state[BETA, support])

    share, tol = 1.0 if reference is None else SOLVED_SHARE, limits.tol
    while True:
        run.tol = share * tol
        run.optimise(positions, state)
        status = status_of(state)
        violation = status.violation
        if reference is not None:
            violation, status = certify(run, problem, state, status, reference, tol)
        allowed = float(limits.tol_at(status.margin))
        if violation <= allowed or violation > tol or budget.exhausted:
            break
        tol = allowed
    beta = state[BETA].copy()
    return Solution(beta, status.intercept, status.margin, violation, budget.steps, budget.work)
