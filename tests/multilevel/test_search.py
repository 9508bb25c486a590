import math
from types import SimpleNamespace

import numpy as np
import pytest

from fewfit.compute.threads import ThreadPool
from fewfit.multilevel.level import Trial
from fewfit.multilevel.scoring import Validation
from fewfit.multilevel.search import Search, first_guess, typical_squared_distance
from fewfit.svm.solver import Limits


def search_of(merit, error=0.01, deadline=math.inf, n_support=lambda gamma: 10):
    """A search from (0, 0) on a level whose trials cost 1 and score `merit(log C, log γ)`."""

    def attempt(C, gamma, limits, pool):
        value = merit(math.log2(C), math.log2(gamma))
        machines = SimpleNamespace(support=range(n_support(gamma)))
        validation = Validation(value, value, error, 1.0, None, value)
        return Trial(None, C, gamma, machines, validation, 1.0, 0.1, True)

    level = SimpleNamespace(typical_mass=1.0, attempt=attempt)
    return Search(level, (0.0, 0.0), Limits(), deadline, ThreadPool(1))


def hill(top, height=1.0):
    return lambda *point: height * (1 - math.dist(point, top) ** 2 / 400)


@pytest.mark.parametrize("top", [(0, 0), (4, -3), (-5, 2), (11, 7)])
def test_climbing_reaches_the_top_even_outside_the_box(top):
    search = search_of(hill(top))
    search.sweep()
    assert len(search.tried) == 13
    search.climb(budget=100, price=1.0)
    assert math.dist(search.point, top) < 1.5


def test_differences_within_the_noise_do_not_move_the_search():
    search = search_of(hill((5, 5), height=0.001), error=0.05)
    search.sweep()
    assert search.point == (0, 0)


@pytest.mark.parametrize(("price", "goes_on"), [(1.0, False), (1e-6, True)])
def test_past_its_budget_the_climb_goes_on_only_while_it_pays(price, goes_on):
    search = search_of(hill((12, 0)))
    search.run([(0.0, 0.0)])
    search.climb(budget=3, price=price)
    assert (search.work > 3) == goes_on


@pytest.mark.parametrize(("gain", "is_small"), [(0.0002, True), (0.003, False)])
def test_a_tie_goes_to_fewer_support_vectors(gain, is_small):
    def merit(_, log_gamma):
        return 0.995 + gain * (log_gamma >= 0)

    search = search_of(merit, 0.0005, n_support=lambda gamma: 4000 if gamma >= 1 else 400)
    search.sweep()
    assert (len(search.best.machines.support) == 400) == is_small


def test_after_the_deadline_only_the_first_trial_runs():
    search = search_of(hill((4, 4)), deadline=-math.inf)
    search.sweep()
    search.climb(budget=100, price=0.0)
    assert list(search.tried) == [(0, 0)]


def test_the_first_guess_follows_the_unit_and_ignores_copies():
    X = np.random.default_rng(0).normal(size=(500, 5))
    usual = typical_squared_distance(X)
    assert typical_squared_distance(np.repeat(X, 9, axis=0)) == usual
    assert first_guess(typical_squared_distance(8 * X))[1] == pytest.approx(
        first_guess(usual)[1] - 6
    )
