"""A KKT violation that holds for the exact kernel, whatever the solver's arithmetic has lost.

Unless a bound from theory is small enough, the gradient that the solver tracks is compared with the
reference on a few variables, and the differences bound the errors of all. The certificate is the
violation with every error at its worst. Where that is above the tolerance, the gradients in doubt
are computed afresh and the solver goes on, erring now only on the small change that remains. The
last attempt is all in float64.
"""

import math

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.svm.decomposition import Decomposition
from fewfit.svm.gram import Gram
from fewfit.svm.kkt import BETA, GRADIENT, LOWER, UPPER, Status, slack, status_of
from fewfit.svm.precision import FLOAT64_ERROR, Reference
from fewfit.svm.problems import Problem

SOLVED_SHARE = 0.75  # of the tolerance is the solver's; the rest is left for rounding errors
_PROBES = 48  # the largest of so many normal errors is about 2.3 σ, and of 100,000 about 4.4 σ
_SAFETY = 2.5  # so this, times the largest error seen, bounds those not seen
_FAR_PROBES = 16  # errors are largest far from the origin, so such rows are always probed
_DOUBT = 4  # a gradient within so many errors of its threshold may cross it as the solver goes on
_REPAIRS = 3  # each shrinks the errors many times, so more would mean that none can succeed


def certify(
    run: Decomposition,
    problem: Problem,
    state: Floats,
    status: Status,
    reference: Reference,
    tol: float,
) -> tuple[float, Status]:
    """Bring `state` to a true violation of `tol` if it can be. Returns a bound, and the status."""
    if not run.n_updates:
        edges, steps = np.array([0, state.shape[1]]), np.array([float(run.budget.steps)])
        errors = block_errors(run.gram, reference, problem, state, edges, steps)
        bound = status.violation + 2 * float(errors[0])
        if bound <= tol:
            return bound, status
    check = _Check(run, problem, state, reference)
    for repairs_left in range(_REPAIRS, -1, -1):
        check.probe(tol)
        if check.violation() > tol:
            check.refresh(check.doubtful(tol))
        violation = check.violation()
        if violation <= tol or run.budget.exhausted or not repairs_left or check.is_hopeless(tol):
            break
        if repairs_left == 1 or run.stalled:
            run.gram = reference.gram()
            check.refresh(np.arange(len(problem.positions)))
        run.optimise(problem.positions, state)
    return violation, status_of(state)


def block_errors(
    gram: Gram, reference: Reference, joined: Problem, state: Floats, edges: Indices, steps: Floats
) -> Floats:
    """For problems between `edges`, each solved as one block: a bound on its gradients' errors.

    A kernel value's error grows with the root of its dot product's length; the factor is 1.5 to 3
    times the largest measured from 1 to 1,000 columns. The values' errors add like a random walk.
    Each step then rounds the gradients, and in float64 two β that may be as large as their bounds.
    """

    def each(function: np.ufunc, values: Floats) -> Floats:
        return function.reduceat(np.append(values, 0), edges)[:-1] * (np.diff(edges) > 0)

    of_target = each(np.maximum, reference.of_target[joined.positions])
    of_centre = reference.of_centre[joined.positions]
    with np.errstate(over="ignore", invalid="ignore"):
        walks = np.sqrt(each(np.add, (state[BETA] * of_centre) ** 2))
        values = (1 + math.sqrt(gram.cost)) * of_target * (walks + abs(each(np.add, state[BETA])))
        gradients = each(np.maximum, np.abs(joined.linear) + np.abs(state[GRADIENT]))
        betas = of_target * each(np.maximum, (state[UPPER] - state[LOWER]) * of_centre)
        rounding = np.finfo(gram.dtype).eps / 2 * (values + np.sqrt(steps + 1) * gradients)
        return np.nan_to_num(rounding + FLOAT64_ERROR * np.sqrt(steps) * betas, nan=np.inf)


class _Check:
    """Bounds on each gradient's error: `drift` as measured, `floor` for the reference's own."""

    def __init__(
        self, run: Decomposition, problem: Problem, state: Floats, reference: Reference
    ) -> None:
        self.run, self.problem, self.state, self.reference = run, problem, state, reference
        self.magnitudes = reference.of_target[problem.positions]
        self.drift: Floats = np.zeros(len(problem.positions))
        self.floor: Floats = np.zeros(len(problem.positions))

    def probe(self, tol: float) -> None:
        """Measure the errors of the variables that decide the violation, and infer the others'."""
        self.floor = self.reference.errors(self.problem, self.state[BETA])
        room = slack(self.state, status_of(self.state))
        near = np.flatnonzero(room <= tol)
        far_out = near[_smallest(-self.magnitudes[near], _FAR_PROBES)]
        probes = np.union1d(_smallest(room, _PROBES), far_out)
        tracked = self.state[GRADIENT, probes]
        self.refresh(probes)
        errors = np.abs(self.state[GRADIENT, probes] - tracked) / self.magnitudes[probes]
        self.drift += _SAFETY * errors.max(initial=0) * self.magnitudes
        self.drift[probes] = 0

    def doubtful(self, tol: float) -> Indices:
        """The variables that their errors could make violating."""
        room = slack(self.state, status_of(self.state))
        return np.flatnonzero(~(room > _DOUBT * self.drift + tol) & (self.drift != 0))

    def refresh(self, variables: Indices) -> None:
        """Compute these gradients afresh, from the reference."""
        positions, support = self.problem.positions, np.flatnonzero(self.state[BETA])
        sums = self.reference.times(
            positions[variables], positions[support], self.state[BETA, support], self.run.threads
        )
        self.state[GRADIENT, variables] = self.problem.linear[variables] - sums
        self.drift[variables] = 0

    def violation(self) -> float:
        """The violation if every error pushes its gradient the wrong way."""
        state, errors = self.state, self.drift + self.floor
        highs = np.where(state[BETA] < state[UPPER], state[GRADIENT] + errors, -np.inf)
        lows = np.where(state[BETA] > state[LOWER], state[GRADIENT] - errors, np.inf)
        groups = self.problem.groups
        return max(
            float(highs[own].max(initial=-np.inf) - lows[own].min(initial=np.inf))
            for own in ([slice(None)] if groups is None else [groups, ~groups])
        )

    def is_hopeless(self, tol: float) -> bool:
        """Whether float64 is too coarse to show a violation of `tol`, at any β like this one."""
        room = slack(self.state, status_of(self.state))
        return bool(self.floor[room <= tol].max(initial=0) > 10 * tol)


def _smallest(values: Floats, count: int) -> Indices:
    """The positions of the `count` smallest values, or of all if there are no more."""
    return np.arange(len(values)) if len(values) <= count else values.argpartition(count)[:count]
