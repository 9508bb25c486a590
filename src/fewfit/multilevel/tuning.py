"""The multilevel method: tune and train from coarse to fine, for as long as it pays."""

import math
import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.progress import listening, report
from fewfit.compute.kernels import RBF, Kernel
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel import budget, refinement
from fewfit.multilevel.cells import Cells
from fewfit.multilevel.final import train_final
from fewfit.multilevel.level import Level, Levels, Trial, typical_mass
from fewfit.multilevel.search import LogPoint, Search, first_guess, net_merit
from fewfit.multilevel.sizes import FOLDS
from fewfit.svm.pairs import Machines
from fewfit.svm.solver import Limits
from fewfit.svm.training import train

_TRIAL_SHARE = 0.25  # of the budget, at which a trial is cut off; a very large C would run on
_TRIAL_OVERRUN = 10  # times its expected work, if that is more
_NOISY = 0.006  # a standard error that is worth cross-validation
_MOST_CROSS_VALIDATED = 200_000  # variables of all pairs; past it, one fold has rows enough
_MOST_SWEPT = 500_000  # past it, a trial costs about an exact fit, and the climb must do alone
_ONE_TRIAL_SHARE = 0.75  # of the budget; a trial that takes more leaves no room for a second
_GAIN_OF_FULL_DRIFT = 0.03  # after such a gain, the next level starts at twice the bound
_CELL_TRIALS = 11  # of a search in cells, which may start some levels from its end
_CELLS_OVERRUN = 3  # times the finest trial's expected work, with the cells and the last training


class TuningOptions(NamedTuple):
    refinement: str
    coarsest_only: bool
    deadline: float
    on_level: Callable[[dict[str, Any]], None]  # is given each level's record when it is done


class TunedModel(NamedTuple):
    """Machines on the nodes `X` of classes `codes`, their parameters, and each level's record."""

    machines: Machines
    X: Matrix
    codes: Indices
    C: float
    gamma: float
    typical_mass: float  # of a node of the level that C was chosen on
    sigmoid: tuple[float, Floats]  # its slope and offsets, from decision values to probabilities
    levels: list[dict[str, Any]]


def tune(levels: Levels, n_rows: int, options: TuningOptions, threads: ThreadPool) -> TunedModel:
    """Search each level in turn until the next is not worth its work, and train the best again."""
    work = budget.level_budget(n_rows, len(levels.depths[0]))
    n_levels = 1 if options.coarsest_only else len(levels.depths)
    searches: list[Search] = []
    records: list[dict[str, Any]] = []
    readmits = may_use_cells = options.refinement == "margin"

    def finish(search: Search, started: float) -> None:
        records.append(_record(search.best, time.monotonic() - started))
        options.on_level(records[-1])

    for index in range(n_levels):
        report("Tuning", index, n_levels)
        started = time.monotonic()
        if (level := levels.level(index, searches[-1].best if searches else None)) is None:
            break
        with listening(None):
            if searches:
                searches.append(_continue_search(levels, level, searches, work, options, threads))
            else:
                searches.append(_sweep_coarsest(levels, level, work, options, threads))
            share = budget.search_share(_bests(searches), index + 1 == n_levels, work)
            searches[-1].climb(work * share, budget.PRICE / work)
        finish(searches[-1], started)
        out_of_time = time.monotonic() + records[-1]["seconds"] > options.deadline
        if out_of_time or not budget.is_worth_refining(_bests(searches), work):
            break
        may_use_cells &= index + 1 < n_levels
        if may_use_cells and _suits_cells(levels, searches, records[-1], work, options.deadline):
            report("Tuning", index + 1, n_levels)
            started, may_use_cells = time.monotonic(), False
            with listening(None):
                finest = _search_by_cells(levels, searches, work, options.deadline, threads)
            if finest:
                searches.append(finest)
                finish(finest, started)
                break

    chosen = _chosen_level(_bests(searches))
    records[chosen]["chosen"], best = True, searches[chosen].best
    # Past the last level in turn is that of the cells, which have looked at every node already.
    index, readmits = (n_levels - 1, False) if chosen > index else (chosen, readmits)
    level, machines = train_final(levels, index, best, readmits, options.deadline, threads)
    report("Tuning", n_levels, n_levels)
    machines = machines._replace(intercepts=machines.intercepts + best.validation.shifts)
    mass, sigmoid = best.level.typical_mass, level.scorer.population_sigmoid(best.validation)
    return TunedModel(machines, level.X, level.codes, best.C, best.gamma, mass, sigmoid, records)


def solve_in_full(
    tuned: TunedModel,
    X: Matrix,
    codes: Indices,
    masses: Floats,
    options: TuningOptions,
    threads: ThreadPool,
) -> TunedModel:
    """The exact SVM on all rows, or `tuned` with a warning if time runs out first."""
    started, mass = time.monotonic(), typical_mass(codes, masses)
    # Untried levels: go halfway between keeping C and keeping the nodes' bound.
    C = tuned.C * math.sqrt(tuned.typical_mass / mass)
    limits = Limits(deadline=options.deadline)
    machines = train(Kernel(RBF, tuned.gamma), X, codes, masses * C, limits, threads)
    if machines.violations.max() > limits.tol:
        warnings.warn(
            "The exact SVM on all rows did not converge in time; keeping the best level's model.",
            ConvergenceWarning,
            stacklevel=4,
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
    options.on_level(levels[-1])
    return TunedModel(machines, X, codes, C, tuned.gamma, mass, tuned.sigmoid, levels)


def _sweep_coarsest(
    levels: Levels, level: Level, work: float, options: TuningOptions, threads: ThreadPool
) -> Search:
    """Sweep the coarsest level. Its first trial ignores the deadline, so there is a model."""
    n_variables = level.problems[0].sizes.sum()
    if len(levels.depths) == 1 and n_variables <= _MOST_CROSS_VALIDATED:
        level.cross_validate()
    expected = first_guess(levels.squared_distance, is_validated=not level.folds.all())
    limits = Limits(budget.trial_tol(0, work), work=_TRIAL_SHARE * work)
    search = Search(level, expected, limits, options.deadline, threads)
    if n_variables <= _MOST_SWEPT:
        search.sweep()
    else:
        search.run([expected])
    return search


def _continue_search(
    levels: Levels,
    level: Level,
    coarser: list[Search],
    work: float,
    options: TuningOptions,
    threads: ThreadPool,
) -> Search:
    """Choose what a finer level trains on, and try the inherited point there."""
    index, coarse = len(coarser), coarser[-1].best
    trial_work = budget.expected_work(coarse, level.size)
    is_whole_and_finest = level.anchors is None and index == len(levels.depths) - 1
    is_noisy = coarse.validation.standard_error > _NOISY
    if options.refinement == "support_vectors":
        steps = list(zip(levels.hierarchies, *levels.depths[index - 1 : index + 1], strict=True))
        level.problems[0] = refinement.children_of_support(level, coarse, steps)
    elif is_whole_and_finest and is_noisy and 2 * FOLDS * trial_work < work:
        level.cross_validate()
        trial_work *= FOLDS
    else:
        level.problems[0] = refinement.near_margin(level, coarse, threads)
    most = max(_TRIAL_OVERRUN * trial_work, _TRIAL_SHARE * work)
    points = _first_points(coarser, only_one=trial_work > _ONE_TRIAL_SHARE * work)
    limits = Limits(budget.trial_tol(trial_work, work), work=most, deadline=options.deadline)
    search = Search(level, points[0], limits, options.deadline, threads)
    search.run(points, trial_work)
    return search


def _suits_cells(
    levels: Levels, searches: list[Search], record: dict[str, Any], work: float, deadline: float
) -> bool:
    """Whether to try cells next. They give no model until they end, so there must be time."""
    size, last = sum(hierarchy.sizes[0] for hierarchy in levels.hierarchies), searches[-1]
    if not budget.suits_cells(_bests(searches), size, work):
        return False
    needed = _CELLS_OVERRUN * budget.expected_work(last.best, size)
    return bool(time.monotonic() + record["seconds"] * needed / last.work < deadline)


def _search_by_cells(
    levels: Levels, coarser: list[Search], work: float, deadline: float, threads: ThreadPool
) -> Search | None:
    """One trial on the finest level, started by its cells; None if they gain too little."""
    coarse = coarser[-1].best
    if (level := levels.level(len(levels.depths) - 1, coarse)) is None:
        return None
    cells, trial_work = Cells(level, threads), budget.expected_work(coarse, level.size)
    point = _drifted(coarser, math.log(level.size / coarse.level.size, budget.LEVEL_SIZE_GROWTH))
    limits = Limits(budget.trial_tol(0, work), work=_TRIAL_SHARE * work, deadline=deadline)
    local = Search(level, point, limits, deadline, threads, cells)
    local.run([point])
    local.climb(_CELL_TRIALS * local.work, budget.PRICE / work)
    new, old = local.best.validation, coarse.validation  # on different rows, so both may err
    gain = new.merit - old.merit - new.standard_error - old.standard_error
    if not budget.pays(gain, trial_work, work):
        return None
    level.problems[0] = cells.problems(*local.parameters(point := local.summit), limits, threads)
    if time.monotonic() > deadline:
        return None
    limits = Limits(budget.trial_tol(trial_work, work), None, _TRIAL_OVERRUN * trial_work, deadline)
    search = Search(level, point, limits, deadline, threads)
    search.run([point])
    return search


def _first_points(coarser: list[Search], only_one: bool) -> list[LogPoint]:
    """The inherited point and, since more nodes can carry one, a narrower kernel.

    Where there is work for `only_one` trial, it moves that way as far as the last gain warrants.
    """
    bound, gamma = coarser[-1].point
    return [_drifted(coarser, 1)] if only_one else [(bound, gamma), (bound, gamma + 1)]


def _drifted(coarser: list[Search], n_levels: float) -> LogPoint:
    """Where the last gain suggests that the best point lies, so many levels on."""
    bound, gamma = coarser[-1].point
    drift = n_levels * min(max(budget.last_gain(_bests(coarser)) / _GAIN_OF_FULL_DRIFT, 0), 1)
    return bound + drift, gamma + drift / 2


def _bests(searches: list[Search]) -> list[Trial]:
    return [search.best for search in searches]


def _chosen_level(bests: list[Trial]) -> int:
    """The finest level within a standard error of the best, or a cross-validated finest one."""
    if bests[-1].level.is_cross_validated and bests[-1].converged:
        return len(bests) - 1
    errors = np.array([trial.validation.standard_error for trial in bests])
    merits = np.array([net_merit(trial, errors.min()) for trial in bests])
    return int(np.flatnonzero(merits + errors >= merits.max())[-1])


def _record(trial: Trial, seconds: float) -> dict[str, Any]:
    return {
        "size": trial.level.size,
        "trained": trial.level.problems[0].n_rows,
        "support_vectors": len(trial.machines.support),
        "C": trial.C,
        "gamma": trial.gamma,
        "score": trial.validation.score,
        "seconds": seconds,
        "chosen": False,
    }
