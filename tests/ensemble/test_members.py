"""Each member against its oracle: LightGBM's own answers, and kernel ridge regression by hand."""

import lightgbm
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax

from fewfit.compute.threads import ThreadPool
from fewfit.ensemble import boosting, cells
from fewfit.ensemble.members import Training, learned_columns
from fewfit.ensemble.networks import Networks
from fewfit.ensemble.stacking import stack
from fewfit.export import onnx_ensemble
from fewfit.export.onnx_graph import DOUBLE, FEATURES, Graph
from fewfit.gp import GPRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 3)).astype(np.float32)
Y = np.sin(3 * X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=600)
THREADS = ThreadPool(1)


def training_of(folds, X=X, y=Y):
    covariance = GPRegressor(random_state=0).fit(X[:300], y[:300]).posterior_.prior
    judged = np.flatnonzero(sum(is_tested for _, is_tested in folds)) if folds else np.arange(1)
    learned = learned_columns(covariance)
    return Training(X, y, np.ones(len(y)), 0, folds, judged, *learned, np.inf, process_loss=np.inf)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("settings", "y"),
    [
        ({"objective": "regression"}, Y),
        ({"objective": "regression"}, 0 * Y + 2),
        ({"objective": "binary"}, Y > 0.5),
        ({"objective": "multiclass", "num_class": 3}, np.digitize(Y, [-0.3, 2.4])),
    ],
)
def test_trees_as_arrays_answer_as_lightgbm_does(settings, y):
    booster = lightgbm.train(settings | {"verbosity": -1}, lightgbm.Dataset(X, y), 12)
    means = np.zeros((1, settings.get("num_class", 1)))
    trees = boosting._as_arrays(booster.model_to_string(), np.zeros(3), means)
    expected = booster.predict(2 * X, raw_score=True).reshape(600, -1)
    assert_allclose(trees.predict(2 * X, THREADS), expected, atol=1e-5)
    assert (trees.predict(2 * X[:3], THREADS) == trees.predict(2 * X, THREADS)[:3]).all()
    assert_allclose(boosting._mean_of([trees] * 3).predict(2 * X, THREADS), expected, atol=1e-5)


def test_trees_for_ordered_folds_learn_from_the_latest_rows_too():
    time = np.arange(600)
    rows, y = np.c_[X, time].astype(np.float32), 1.0 * (time >= 500) + Y
    folds = [(time < start, (time >= start) & (time < start + 200)) for start in (400, 200)]
    trees, _ = boosting.fit_trees(
        training_of(folds, rows, y), rng, THREADS, [boosting.GREEDY], 1, 1e9
    )
    predicted = trees.predict(rows, THREADS)
    assert predicted[500:].mean() - predicted[:500].mean() > 0.5


def test_trees_stop_once_they_cannot_come_near_the_process():
    is_tested, y = np.arange(600) % 5 == 0, X.sum(axis=1)
    training = training_of([(~is_tested, is_tested)], X, y / y.std())

    def n_trees(process_loss):
        own = training._replace(process_loss=process_loss)
        style, seeded = boosting.RANDOM | {"learning_rate": 0.02}, np.random.default_rng(0)
        return len(boosting.fit_trees(own, seeded, THREADS, [style], 1, 1e9).member.roots)

    assert n_trees(1e-6) <= 100 < 200 < n_trees(0.1) == n_trees(np.inf)


def test_one_cell_is_kernel_ridge_regression_also_without_a_fold(monkeypatch):
    monkeypatch.setattr(cells, "_RIDGES", (0.1,))
    is_tested = np.arange(600) % 5 == 0
    member, held_out = cells.fit_cells(training_of([(~is_tested, is_tested)]), rng, THREADS, 1e12)

    def by_hand(rows, queries):
        Z, Q = member.ramps.transform(X[rows]), member.ramps.transform(queries)
        K = np.exp(-cdist(Z, Z)) + 0.1 * np.eye(len(Z))
        return Y.mean() + np.exp(-cdist(Q, Z)) @ np.linalg.solve(K, Y[rows] - Y.mean())

    assert_allclose(
        member.predict(X + 0.1, THREADS)[:, 0], by_hand(slice(None), X + 0.1), atol=0.01
    )
    assert_allclose(held_out[:, 0], by_hand(~is_tested, X[is_tested]), atol=0.01)


def test_many_cells_answer_nearly_as_one_does():
    rows = np.random.default_rng(1).normal(size=(2_500, 3)).astype(np.float32)
    y = np.sin(3 * rows[:, 0]) * rows[:, 1]
    training = training_of([], rows, y)
    one, many = (cells.fit_cells(training, rng, THREADS, work).member for work in (1e12, 1.0))
    assert (len(one.ends), len(many.ends) > 8) == (1, True)
    assert np.abs(many.predict(X, THREADS) - one.predict(X, THREADS)).mean() < 0.01


def test_no_answer_jumps_at_the_border_of_a_cell():
    rows = np.random.default_rng(1).normal(size=(2_500, 3)).astype(np.float32)
    y = np.sin(3 * rows[:, 0]) * rows[:, 1] + np.random.default_rng(2).normal(size=2_500)
    member = cells.fit_cells(training_of([], rows, y), rng, THREADS, 1.0).member
    path = np.linspace([-2, -2, 1], [2, 2, -1], 20_000, dtype=np.float32)
    assert len(member.centres.shares(member.ramps.transform(path), THREADS)) > 3
    assert np.abs(np.diff(member.predict(path, THREADS)[:, 0])).max() < 0.005


def test_onnx_shares_a_row_among_cells_as_python_does():
    rows = np.random.default_rng(1).normal(size=(1_200, 3)).astype(np.float32)
    y = rows[:, 0] + np.random.default_rng(2).normal(size=1_200)
    member = cells.fit_cells(training_of([], rows, y), rng, THREADS, 1.0).member
    graph = Graph(3)
    graph.output("amount", onnx_ensemble._cells(graph, FEATURES, member), DOUBLE, 1)
    session = onnxruntime.InferenceSession(graph.serialised())
    (theirs,) = session.run(None, {session.get_inputs()[0].name: X.astype(float)})
    assert len(member.ends) > 4
    assert_allclose(theirs, member.predict(X, THREADS), atol=1e-4)


@pytest.mark.kernels
def test_networks_are_matrix_products():
    ramps, draw = training_of([]).ramps, np.random.default_rng(0).standard_normal
    shapes = [(len(ramps.origin), 7), (7, 3)]
    W, V = (draw((2, *shape), np.float32) for shape in shapes)
    a, b = (draw((2, 1, shape[1]), np.float32) for shape in shapes)
    expected = (np.maximum(ramps.transform(X) @ W + a, 0) @ V + b).mean(axis=0)
    assert_allclose(Networks(ramps, [W, V], [a, b]).predict(X, THREADS), expected, atol=1e-4)


def test_cells_that_lack_a_class_give_it_little_and_share_its_border_with_those_that_have_it():
    rows = np.random.default_rng(1).uniform(-2, 2, (4_000, 3)).astype(np.float32)
    y = np.digitize(rows[:, 0], [-1.7, 1.0])
    training = training_of([], rows, y)._replace(n_classes=3)
    member = cells.fit_cells(training, rng, THREADS, 1.0).member
    assert (member.means == 0).any()
    log_odds = member.predict(X, THREADS)
    assert np.mean(log_odds.argmax(axis=1) == np.digitize(X[:, 0], [-1.7, 1.0])) > 0.98
    assert softmax(log_odds, axis=1)[X[:, 0] < 0, 2].max() < 0.03


def test_weights_follow_the_held_out_labels_and_a_useless_member_gets_none():
    truth, first, second, useless = np.random.default_rng(2).normal(size=(4, 5_000))
    answers = np.array([truth + first / 4, truth + second / 2, useless])[:, :, None]
    assert_allclose(stack(answers, truth, np.ones(5_000), 0), [0.76, 0.19, 0], atol=0.03)
    y = truth > np.random.default_rng(3).logistic(size=5_000)
    assert stack(answers, y, np.ones(5_000), 2)[2] == 0
