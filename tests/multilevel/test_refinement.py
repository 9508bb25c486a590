import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from fewfit.compute.threads import ThreadPool
from fewfit.multilevel import refinement
from fewfit.svm.solver import Limits

POOL, LIMITS = ThreadPool(1), Limits(0.01)


def margins(trial, level):
    """y · f(x) of the level's nodes under the trial's model, by brute force."""
    support = trial.machines.support
    kernel = rbf_kernel(level.X, trial.level.X[support], trial.gamma)
    values = kernel @ trial.machines.weights[support].toarray() + trial.machines.intercepts
    return values[:, 0] * (1 - 2 * level.codes)


def marked(problems, level):
    return np.isin(np.arange(len(level.codes)), problems[0].positions)


@pytest.fixture
def coarse_and_fine(disc_levels):
    levels = disc_levels(8000)
    return levels.level(0).attempt(1.0, 2.0, LIMITS, POOL), levels.level(-1)


def test_near_margin_keeps_the_margin_and_an_eighth_of_the_rest(coarse_and_fine):
    coarse, fine = coarse_and_fine
    kept, trains = marked(refinement.near_margin(fine, coarse, POOL), fine), fine.folds != 0
    near = margins(coarse, fine) < 1 + refinement.SLACK
    assert kept[trains & near].all()
    assert not kept[~trains].any()
    assert kept[trains & ~near].mean() == pytest.approx(1 / 8, abs=0.02)


def test_a_thinned_level_gives_the_model_of_the_whole(coarse_and_fine):
    coarse, fine = coarse_and_fine
    whole = fine.attempt(20.0, 2.0, LIMITS, POOL)
    fine.problems[0] = refinement.near_margin(fine, coarse, POOL)
    thinned = fine.attempt(20.0, 2.0, LIMITS, POOL)
    assert np.mean((margins(thinned, fine) > 0) == (margins(whole, fine) > 0)) > 0.998


def test_readmit_brings_back_what_violates_the_margin_and_starts_warm(coarse_and_fine):
    coarse, fine = coarse_and_fine
    fine.problems[0] = refinement.near_margin(fine, coarse, POOL)
    trial, returning = fine.attempt(1.0, 2.0, LIMITS, POOL), fine.folds == 0
    problems = refinement.readmit(trial, fine.masses, returning, POOL)
    added = marked(problems, fine) & ~marked(fine.problems[0], fine)
    assert np.array_equal(added, returning & (margins(trial, fine) < 1 + refinement.SLACK / 2))
    beta = trial.machines.weights.toarray()[problems[0].positions, 0]
    start, bounds = problems[0].start, problems[0].scaled(trial.C)
    assert np.array_equal(start, np.clip(start, bounds.lower, bounds.upper))
    assert start.sum() == pytest.approx(0, abs=1e-9)
    assert np.abs(start - beta).sum() < 0.25 * np.abs(beta).sum()


def test_children_of_support_are_exactly_those(disc_levels):
    levels = disc_levels(2000, sample=False)
    coarse, fine = levels.level(-2).attempt(1.0, 2.0, LIMITS, POOL), levels.level(-1)
    steps = list(zip(levels.hierarchies, *levels.depths[-2:], strict=True))
    kept = marked(refinement.children_of_support(fine, coarse, steps), fine)
    assert kept.sum() == pytest.approx(coarse.level.weights[coarse.machines.support].sum())
    assert np.abs(np.hypot(*fine.X[kept].T) - 0.8).max() < 0.3
