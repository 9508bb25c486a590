import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

from fewfit import MultilevelSVC
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel import budget, cells, tuning
from fewfit.svm.solver import Limits

POOL, LIMITS = ThreadPool(1), Limits(0.01)


def stripes(n, seed=0):
    """Three classes in fine waves, of which the third keeps to one corner."""
    X = np.random.default_rng(seed).uniform(-1, 1, (n, 3))
    y = (np.sin(9 * X[:, 0]) * np.sin(9 * X[:, 1]) * np.sin(6 * X[:, 2]) > 0).astype(int)
    return X, np.where(X[:, 0] + X[:, 1] > 1.2, 2, y)


@pytest.fixture
def small_cells(monkeypatch):
    """Lets cells take over from the coarsest level. The list tells whether they then paid."""
    monkeypatch.setattr(cells, "_CELL_NODES", 800)
    monkeypatch.setattr(cells, "FEW_NODES", 300)
    monkeypatch.setattr(cells, "_SCORED_NODES", 600)
    monkeypatch.setattr(budget, "_CELLS_GAIN", 0)
    monkeypatch.setattr(budget, "_DEAR_TRIAL", 0)
    paid, search_by_cells = [], tuning._search_by_cells

    def noting(*arguments):
        paid.append((search := search_by_cells(*arguments)) is not None)
        return search

    monkeypatch.setattr(tuning, "_search_by_cells", noting)
    return paid


def test_cells_keep_the_support_vectors_of_the_whole_and_start_near_them(disc_levels, small_cells):
    level = disc_levels(6000).level(-1)
    whole = level.attempt(20.0, 30.0, LIMITS, POOL).machines
    problem = cells.Cells(level, POOL).problems(20.0, 30.0, LIMITS, POOL)[0]
    beta, bounds = whole.weights.toarray()[:, 0], problem.scaled(20.0)
    assert len(problem.positions) < level.size / 2
    assert level.folds[problem.positions].all()
    assert np.abs(beta[problem.positions]).sum() > 0.99 * np.abs(beta).sum()
    assert np.abs(problem.start - beta[problem.positions]).sum() < 0.3 * np.abs(beta).sum()
    assert_array_equal(problem.start, np.clip(problem.start, bounds.lower, bounds.upper))
    assert problem.start.sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_cells_lead_to_one_svm_that_is_as_good_as_the_exact_one(small_cells, layout):
    (X, y), (X_test, y_test) = stripes(7000), stripes(4000, 1)
    model = MultilevelSVC(scoring="accuracy", random_state=0).fit(layout(X), y)
    assert small_cells == [True]
    assert [level["chosen"] for level in model.levels_] == [False, True]
    exact = (
        clone(model.svc_).set_params(probability=False).fit(model.scaler_.transform(layout(X)), y)
    )
    best = exact.score(model.scaler_.transform(layout(X_test)), y_test)
    assert model.score(layout(X_test), y_test) > best - 0.01 > 0.85


def test_the_model_of_cells_is_the_same_on_any_threads(small_cells):
    X, y = stripes(4000)
    first, second = (MultilevelSVC(random_state=0, n_jobs=n).fit(X, y) for n in (1, 2))
    assert small_cells == [True, True]
    assert_array_equal(first.svc_.dual_coef_, second.svc_.dual_coef_)


def test_cells_that_gain_nothing_leave_the_levels_to_go_on(small_cells):
    X = np.random.default_rng(0).normal(size=(4000, 3))
    noisy = X[:, 0] + 2 * np.random.default_rng(1).normal(size=4000) > 0
    model = MultilevelSVC(random_state=0).fit(X, noisy)
    assert small_cells == [False]
    assert len(model.levels_) > 1


def test_cells_are_not_begun_without_the_time_to_finish(small_cells, monkeypatch):
    monkeypatch.setattr(tuning, "_CELLS_OVERRUN", 1e12)
    MultilevelSVC(random_state=0, time_limit=1e4).fit(*stripes(2500))
    assert not small_cells
