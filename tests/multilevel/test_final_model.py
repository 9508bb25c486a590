"""The model that is handed over is the one that was validated."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from fewfit import ActiveLearner, MultilevelSVC
from fewfit.common.progress import listening
from fewfit.compute.threads import ThreadPool
from fewfit.multilevel import final, held_out
from fewfit.multilevel.coarsening import label_propagation
from fewfit.multilevel.local import LocalLevels, WeightedRows
from fewfit.multilevel.scoring import Scorer
from fewfit.svm.solver import Limits

POOL = ThreadPool(1)


def topics():
    X, y = make_blobs(300, 64, centers=8, cluster_std=9, random_state=0)
    return normalize(X), y


def rare_and_noisy(n=300, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, 8))
    return X[:, 1:], (X[:, 0] + 0.5 * X[:, 1] + 0.5 * X[:, 2] > 1.6).astype(int)


def balanced_levels(X, y):
    counts = np.bincount(y)
    scorer = Scorer("balanced_accuracy", np.unique(y), counts.mean() / counts, may_shift=False)
    data = WeightedRows(X.__getitem__, y, np.ones(len(y)))
    return LocalLevels(data, scorer, label_propagation, True, np.random.default_rng(0), POOL)


@pytest.fixture
def unguarded(monkeypatch):
    monkeypatch.setattr(final, "_scores_as_validated", lambda *_: True)


@pytest.mark.usefixtures("unguarded")
@pytest.mark.parametrize(
    ("data", "scoring"), [(topics, "balanced_accuracy"), (rare_and_noisy, "accuracy")]
)
def test_at_every_count_of_picked_labels_the_model_fits_them_as_validated(data, scoring):
    X, y = data()
    learner, picks = ActiveLearner(X, "coverage", random_state=0), []
    while len(picks) < 40:
        picks += list(batch := learner.query(10))
        learner.teach(batch, y[batch])
    for rows in (picks[:count] for count in range(12, 41) if len(set(y[picks[:count]])) > 1):
        model = MultilevelSVC(scoring=scoring, n_jobs=1, random_state=0).fit(X[rows], y[rows])
        validated = model.levels_[0]["score"] or 0
        assert get_scorer(scoring)(model, X[rows], y[rows]) > validated - 0.15


@pytest.mark.usefixtures("unguarded")
@pytest.mark.parametrize(
    "sizes", [*([3 + seed, 7, 11 + 2 * seed] for seed in range(8)), [300, 9000]]
)
def test_a_tiny_bound_does_not_give_all_rows_one_class(sizes):
    centres = 3 * np.eye(3)[: len(sizes)]
    X, y = make_blobs(sizes, centers=centres, cluster_std=0.7, random_state=0)
    levels = balanced_levels(X, y)
    trial = levels.level(-1).attempt(1e-5, 0.1, Limits(0.1), POOL)
    assert trial.validation.score > 0.9
    level, machines = final.train_final(levels, -1, trial, True, math.inf, POOL)
    assert machines is not trial.machines
    nodes = np.arange(len(y))
    decisions = level.decisions(level.gram(0.1), machines, nodes, POOL)
    assert level.scorer.share_right(decisions, level.weights, trial.validation.shifts) > 0.9


def test_a_final_model_far_below_its_validation_is_not_kept():
    levels = balanced_levels(*topics())
    trial = levels.level(0).attempt(1.0, 1.0, Limits(0.1), POOL)
    flattering = trial.validation._replace(shifts=trial.validation.shifts + 10)
    _, kept = final.train_final(
        levels, 0, trial._replace(validation=flattering), True, math.inf, POOL
    )
    assert kept is trial.machines


def test_accuracy_keeps_the_order_of_a_rare_class():
    (X, y), (X_test, y_test) = rare_and_noisy(1500), rare_and_noisy(5000, seed=1)
    model = MultilevelSVC(scoring="accuracy", random_state=0).fit(X, y)
    best = roc_auc_score(y_test, X_test[:, 0] + X_test[:, 1])
    assert roc_auc_score(y_test, model.decision_function(X_test)) > best - 0.03
    assert model.score(X_test, y_test) > 1 - y_test.mean() - 0.005
    assert model.predict_proba(X_test)[:, 1].mean() == pytest.approx(y_test.mean(), abs=0.02)


def test_values_computed_by_class_and_in_chunks_are_those_of_all_pairs(monkeypatch):
    level = balanced_levels(*topics()).level(0)
    machines = level.attempt(1.0, 1.0, Limits(0.1), POOL).machines
    arguments = level.gram(1.0), machines, np.flatnonzero(level.folds == 0), POOL
    whole = level.decisions(*arguments)
    monkeypatch.setattr(held_out, "MOST_VALUES", 500)
    parts = level.decisions(*arguments)
    assert parts.kept is None
    assert_allclose(parts.own_values, whole.own_values, atol=1e-5)
    assert_allclose(parts.each(np.negative), -whole.kept, atol=1e-5)


def test_many_classes_never_hold_rows_times_pairs():
    X, y = make_blobs(1500, 10, centers=150, random_state=0)
    model = MultilevelSVC(time_limit=1e-6, n_jobs=1, random_state=0).fit(X[:300], y[:300] % 3)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1500 * (150 * 149 // 2) * 8 / 3
    assert model.score(X[:200], y[:200]) > 0.95


def test_an_interrupted_fit_does_not_look_fitted():
    def interrupt(stage, done, total):
        if stage == "Tuning" and done == total:
            raise KeyboardInterrupt

    model = MultilevelSVC()
    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(*topics())
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


def test_n_jobs_can_be_changed_after_fit():
    X, y = topics()
    model = MultilevelSVC().fit(X[:30], y[:30]).set_params(n_jobs=0)
    with pytest.raises(ValueError, match="n_jobs"):
        model.predict(X)
