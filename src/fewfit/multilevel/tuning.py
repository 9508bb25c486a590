"""The multilevel method: tune and train from coarse to fine, for as long as it pays.

Effort is counted in multiply-adds, never in seconds, so a seed gives one model on any machine
load. Each level may spend an *allowance* that grows with the data. Beyond it, work goes on only
where the expected gain in score covers its price: 0.001 for one allowance.
"""

import math
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.progress import listening, report
from fewfit.compute.kernels import RBF, Kernel, value_cost
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel import refinement
from fewfit.multilevel.ladder import Levels
from fewfit.multilevel.level import FOLDS, Level, Trial, typical_mass
from fewfit.multilevel.search import Search, first_guess
from fewfit.svm.pairs import Machines
from fewfit.svm.solver import Limits
from fewfit.svm.training import train

_BASE_ALLOWANCE, _ALLOWANCE_A_ROW = 5e9, 7.5e4  # a laptop core does about 2.5e10 a second
_PRICE = 0.001
_PASSING_SHARE = 0.2  # of the allowance, for a level that a finer one will surely replace
_SEARCH_SHARE_OF_GAIN = 0.1  # of what a level's gain is worth, spent on its search
_GAIN_OF_FULL_DRIFT = 0.03
_LEVEL_WORK_GROWTH = 5  # of a trial, from one level to the next
_LEVEL_SIZE_GROWTH = 3
_NOISY = 0.006  # a standard error that is worth cross-validation
# Scores settle long before the KKT conditions do.
_TRIAL_TOL, _FINAL_TOL = 0.1, 0.03


class Plan(NamedTuple):
    refinement: str
    coarsest_only: bool
    deadline: float
    on_level: Callable[[dict[str, Any]], None]


class Tuned(NamedTuple):
    """Machines on the nodes `X` of classes `codes`, their parameters, and each level's record."""

    machines: Machines
    X: Matrix
    codes: Indices
    C: float
    gamma: float
    unit: float
    slope: float
    levels: list[dict[str, Any]]


def tune(ladder: Levels, n_rows: int, plan: Plan, pool: ThreadPool) -> Tuned:
    allowance = (_BASE_ALLOWANCE + _ALLOWANCE_A_ROW * n_rows) * (len(ladder.rungs[0]) - 1) ** 0.75
    rungs = ladder.rungs[:1] if plan.coarsest_only else ladder.rungs
    searches: list[Search] = []
    records: list[dict[str, Any]] = []
    for index, rung in enumerate(rungs):
        report("Tuning", index, len(rungs))
        started = time.monotonic()
        if (level := ladder.level(rung, searches[-1].best if searches else None)) is None:
            break
        with listening(None):
            if searches:
                search = _refine(ladder, level, searches, allowance, plan, pool)
            else:
                search = _begin(ladder, level, allowance, plan, pool)
            searches.append(search)
            share = _search_share(searches, index + 1 == len(rungs), allowance)
            search.climb(allowance * share, _PRICE / allowance)
        records.append(_record(search.best, time.monotonic() - started))
        plan.on_level(records[-1])
        out_of_time = time.monotonic() + records[-1]["seconds"] > plan.deadline
        if out_of_time or not _worth_refining(searches, allowance):
            break

    index = _best_level([search.best for search in searches])
    records[index]["chosen"] = True
    best = searches[index].best
    level, machines = _finish(ladder, best, rungs[index], plan, pool)
    report("Tuning", len(rungs), len(rungs))
    machines = machines._replace(intercepts=machines.intercepts + best.verdict.shifts)
    X, codes, unit = level.X, level.codes, best.level.unit
    return Tuned(machines, X, codes, best.C, best.gamma, unit, best.verdict.slope, records)


def solve_in_full(
    tuned: Tuned, X: Matrix, codes: Indices, masses: Floats, plan: Plan, pool: ThreadPool
) -> Tuned:
    """The exact SVM on all rows, or `tuned` with a warning if time runs out first."""
    started, unit = time.monotonic(), typical_mass(codes, masses)
    # Untried levels: go halfway between keeping C and keeping the nodes' bound.
    C = tuned.C * math.sqrt(tuned.unit / unit)
    limits = Limits(deadline=plan.deadline)
    machines = train(Kernel(RBF, tuned.gamma), X, codes, masses * C, limits, pool)
    if machines.violations.max() > limits.tol:
        warnings.warn(
            "The exact SVM on all rows did not converge in time; keeping the best level's model.",
            ConvergenceWarning,
            stacklevel=3,
        )
        return tuned
    levels = [level | {"chosen": False} for level in tuned.levels]
    levels.append(
        {
            "size": len(codes),
            "trained": len(codes),
            "support_vectors": len(machines.support),
            "C": C,
            "gamma": tuned.gamma,
            "score": None,
            "seconds": time.monotonic() - started,
            "chosen": True,
        }
    )
    plan.on_level(levels[-1])
    return Tuned(machines, X, codes, C, tuned.gamma, unit, tuned.slope, levels)


def _begin(ladder: Levels, level: Level, allowance: float, plan: Plan, pool: ThreadPool) -> Search:
    """Sweep the coarsest level. Its trials ignore the deadline, so there is always a model."""
    if len(ladder.rungs) == 1:
        level.cross_validate()
    limits = Limits(_TRIAL_TOL, work=allowance / 4)
    bound, gamma = first_guess(ladder.squared_distance)
    if level.folds.all():  # nothing is held out, and so few rows suit a nearly linear model
        bound, gamma = bound + 5, gamma - 3
    search = Search(level, (bound, gamma), limits, plan.deadline, pool)
    search.sweep()
    return search


def _refine(
    ladder: Levels,
    level: Level,
    coarser: list[Search],
    allowance: float,
    plan: Plan,
    pool: ThreadPool,
) -> Search:
    """Choose what the level trains on, and try the inherited point there."""
    index, coarse, (bound, gamma) = len(coarser), coarser[-1].best, coarser[-1].point
    work = coarse.work * (level.size / coarse.level.size) ** 1.3
    is_whole_and_finest = level.anchors is None and index == len(ladder.rungs) - 1
    is_noisy = coarse.verdict.noise > _NOISY
    if plan.refinement == "support_vectors":
        steps = list(zip(ladder.hierarchies, *ladder.rungs[index - 1 : index + 1], strict=True))
        level.problems[0] = refinement.children_of_support(level, coarse, steps)
    elif is_whole_and_finest and is_noisy and 2 * FOLDS * work < allowance:
        level.cross_validate()
        work *= FOLDS
    else:
        level.problems[0] = refinement.near_margin(level, coarse, pool)
    limits = Limits(_TRIAL_TOL, work=max(10 * work, allowance / 4), deadline=plan.deadline)
    # More nodes can carry a narrower kernel, so that is the first thing to try. Where there is
    # work for one trial only, it moves that way unasked, as far as the last gain warrants.
    points = [(bound, gamma), (bound, gamma + 1)]
    if work > 0.75 * allowance:
        drift = min(max(_gain(coarser) / _GAIN_OF_FULL_DRIFT, 0), 1)
        points = [(bound + drift, gamma + drift / 2)]
    search = Search(level, points[0], limits, plan.deadline, pool)
    search.run(points, work)
    return search


def _gain(searches: list[Search]) -> float:
    """What the last level added to the merit of the one before."""
    merits = [search.best.verdict.merit for search in searches[-2:]]
    return merits[-1] - merits[0]


def _search_share(searches: list[Search], is_last: bool, allowance: float) -> float:
    """How many allowances the latest search may spend."""
    if is_last:
        return 2 if len(searches[-1].level.problems) > 1 else 1
    if _LEVEL_WORK_GROWTH * searches[-1].best.work < allowance / 2:
        return _PASSING_SHARE
    # While levels gain much, dearer ones will follow, and it pays to reach them well tuned.
    return max(1.0, _SEARCH_SHARE_OF_GAIN * _gain(searches) / _PRICE)


def _worth_refining(searches: list[Search], allowance: float) -> bool:
    """Expect half of the last gain, or a gain too small for validation to show."""
    best = searches[-1].best
    expected = max(_gain(searches) / 2, best.verdict.noise / 4)
    # The next level also scans its nodes twice: to thin them, and to readmit.
    scan = best.level.size * len(best.machines.support) * value_cost(best.level.rows)
    cost = (_LEVEL_WORK_GROWTH * best.work + 2 * _LEVEL_SIZE_GROWTH * scan) / allowance
    return len(searches) < 2 or expected >= _PRICE * min(cost, math.sqrt(cost))


def _best_level(trials: list[Trial]) -> int:
    """The finest level within noise of the best. A cross-validated one has the last word."""
    if len(trials[-1].level.problems) > 1 and trials[-1].finished:
        return len(trials) - 1
    top = max(trial.verdict.merit for trial in trials)
    return max(
        i for i, trial in enumerate(trials) if trial.verdict.merit + trial.verdict.noise >= top
    )


def _finish(
    ladder: Levels, trial: Trial, rung: list[int], plan: Plan, pool: ThreadPool
) -> tuple[Level, Machines]:
    """Train once more, with what was left out: thinned nodes, and validation rows.

    Validation rows come back only to a class that has no other rows left to offer.
    """
    level: Level | None = trial.level
    is_plain, unchanged = len(trial.level.problems) == 1, (trial.level, trial.machines)
    if time.monotonic() > plan.deadline and is_plain:
        return unchanged
    if trial.level.anchors is not None:  # what was left out is on the workers, who scan it again
        level = ladder.level(rung, trial)
    if level is None:
        return unchanged
    returning = np.where(
        level.folds == 0, np.equal(rung, 0)[level.codes], plan.refinement == "margin"
    )
    if level is trial.level:
        problems = refinement.readmit(trial, returning, pool)
    else:
        level.problems[0] = level.pair_problems(level.masses * returning)
        problems = refinement.near_margin(level, trial, pool)
    deadline = plan.deadline if is_plain else math.inf
    limits = Limits(_FINAL_TOL, work=10 * trial.work + _BASE_ALLOWANCE, deadline=deadline)
    with listening(None):
        machines = level.train(trial.C, trial.gamma, problems, limits, pool)
    converged = machines.violations.max() <= max(trial.machines.violations.max(), _TRIAL_TOL)
    return (level, machines) if converged else unchanged


def _record(trial: Trial, seconds: float) -> dict[str, Any]:
    return {
        "size": trial.level.size,
        "trained": int(np.count_nonzero(np.bincount(trial.level.problems[0].positions))),
        "support_vectors": len(trial.machines.support),
        "C": trial.C,
        "gamma": trial.gamma,
        "score": trial.verdict.score,
        "seconds": seconds,
        "chosen": False,
    }
