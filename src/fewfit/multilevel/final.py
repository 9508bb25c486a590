"""The last training: the chosen trial once more, with the nodes that it left out."""

import math
import time

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats
from fewfit.common.progress import listening
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel import refinement
from fewfit.multilevel.budget import BASE_BUDGET
from fewfit.multilevel.level import Level, Levels, Trial
from fewfit.svm.gram import Computed
from fewfit.svm.pairs import Machines
from fewfit.svm.problems import Problems
from fewfit.svm.solver import Limits

_TIGHTER = 0.3  # times the trial's tolerance, which a warm start makes cheap
_OVERRUN = 10  # times the trial's work, at which the training is given up
_STANDARD_ERRORS = 3  # by which the final model may trail its validation, by chance


def train_final(
    levels: Levels, index: int, trial: Trial, readmits: bool, deadline: float, threads: ThreadPool
) -> tuple[Level, Machines]:
    """The model to keep, and the level whose nodes it weighs, from the best trial on level `index`.

    With `readmits`, the nodes that refinement dropped may return. The trial's own machines are
    kept if there is no time or room to train again, or if that training goes worse.
    """
    as_it_is = trial.level, trial.machines
    if trial.level.is_cross_validated:
        deadline = math.inf  # the trial's machines lack a fifth of the rows, and folds are cheap
    if time.monotonic() > deadline:
        return as_it_is
    # Nodes that stayed on the workers are scanned for again, with the trial's model.
    level = trial.level if trial.level.anchors is None else levels.level(index, trial)
    if level is None:
        return as_it_is
    returning = _returning_nodes(level, levels.depths[index], readmits)
    masses = level.masses_on(returning | (level.folds != 0))
    problems = _final_problems(level, trial, masses, returning, threads)
    limits = Limits(
        _TIGHTER * trial.tol, work=_OVERRUN * trial.work + BASE_BUDGET, deadline=deadline
    )
    gram = level.gram(trial.gamma)
    with listening(None):
        machines = level.train(trial.C, gram, masses, problems, limits, threads)
    if _converged_as_far(machines, trial) and _scores_as_validated(
        level, gram, machines, trial, threads
    ):
        return level, machines
    return as_it_is


def _returning_nodes(level: Level, depths: list[int], readmits: bool) -> NDArray[np.bool_]:
    """Which nodes may come back. Validation rows do only if their class has no others to offer."""
    is_used_up = np.equal(depths, 0)[level.codes]
    return np.where(level.folds == 0, is_used_up, readmits)


def _final_problems(
    level: Level, trial: Trial, masses: Floats, returning: NDArray[np.bool_], threads: ThreadPool
) -> Problems:
    if level is trial.level:
        return refinement.readmit(trial, masses, returning, threads)
    level.problems[0] = level.pair_problems(masses)
    return refinement.near_margin(level, trial, threads)


def _converged_as_far(machines: Machines, trial: Trial) -> bool:
    return bool(machines.violations.max() <= max(trial.machines.violations.max(), trial.tol))


def _scores_as_validated(
    level: Level, gram: Computed, machines: Machines, trial: Trial, threads: ThreadPool
) -> bool:
    """Whether the machines do about as well on the validation rows as the trial did."""
    nodes, validation = (
        np.flatnonzero(np.isin(level.folds, list(trial.level.problems))),
        trial.validation,
    )
    if not len(nodes):
        return True
    decisions = level.decisions(gram, machines, nodes, threads)
    share = level.scorer.share_right(decisions, level.held_weights(nodes), validation.shifts)
    return share >= validation.share_right - _STANDARD_ERRORS * validation.standard_error
