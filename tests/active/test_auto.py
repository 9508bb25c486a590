import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from fewfit import ActiveLearner
from fewfit.active.variance import lowering_variance


def taught(X, y, n=40, **settings):
    learner = ActiveLearner(X, random_state=0, **settings)
    learner.teach(range(n), y[:n])
    return learner


@pytest.fixture
def table():
    """One column of eight decides the class."""
    X = np.random.default_rng(0).normal(size=(600, 8))
    return X, np.where(X[:, 0] > 0.5, "high", "low")


@pytest.mark.parametrize("seed", range(3))
def test_the_greedy_is_that_of_a_covariance_conditioned_afresh(seed):
    random = np.random.default_rng(seed)
    A, (weights, noise) = random.normal(size=(40, 15)), random.random((2, 40)) + 0.1
    prior, seen = A @ A.T, [0, 1]

    def left_by(rows):
        observed = prior[np.ix_(rows, rows)] + np.diag(noise[rows])
        return weights @ np.diag(prior - prior[:, rows] @ np.linalg.solve(observed, prior[rows]))

    for pick in lowering_variance(prior, weights, noise, np.arange(40) >= 5, np.array(seen), 12):
        assert pick == min(set(range(5, 40)) - set(seen), key=lambda row: left_by([*seen, row]))
        seen.append(pick)
    assert len(seen) == 14


def test_the_first_batch_is_that_of_coverage(table):
    first, covering = (
        taught(*table, n=10, strategy=name).query(25) for name in ("auto", "coverage")
    )
    np.testing.assert_array_equal(first, covering)


def test_picks_gather_at_the_border_and_the_model_predicts(table):
    X, y = table
    auto, covering = (taught(X, y, 60, strategy=name) for name in ("auto", "coverage"))
    near, far = (np.abs(X[learner.query(20), 0] - 0.5).mean() for learner in (auto, covering))
    assert near < 0.85 * far
    assert np.mean(auto.predict(X) == y) > np.mean(covering.predict(X) == y) + 0.05


def test_the_names_of_the_classes_change_no_pick(blobs):
    X, y = blobs([50] * 7)
    renamed = np.array(list("gcaefbd"))[y]
    np.testing.assert_array_equal(taught(X, y).query(10), taught(X, renamed).query(10))
    assert np.mean(taught(X, renamed).predict(X) == renamed) > 0.6


def test_with_an_estimator_it_is_coverage(table):
    settings = {"estimator": LogisticRegression()}
    covering = taught(*table, strategy="coverage", **settings)
    np.testing.assert_array_equal(taught(*table, **settings).query(10), covering.query(10))


@pytest.mark.parametrize("n_features", [8, 60], ids=["table", "embedding"])
def test_a_far_group_that_no_label_touches_is_picked(blobs, n_features):
    X, blob = blobs([1500, 1500, 15], apart=12, n_features=n_features)
    order = np.argsort(blob == 2, kind="stable")
    X, blob = X[order], blob[order]
    assert 2 in blob[taught(X, blob, 60, scale=False).query(25)]


def test_the_next_batch_keeps_away_from_skipped_rows():
    x = np.linspace(0, 1, 2000)[np.random.default_rng(0).permutation(2000), None]
    learner = taught(x, np.sin(9 * x[:, 0]), 20)
    first = learner.query(1)
    learner.skip(first)
    assert abs(x[learner.query(1), 0] - x[first, 0]) > 0.02


def test_distinct_points_come_before_copies(table):
    X, y = np.tile(table[0][:40], (3, 1)), np.tile(table[1][:40], 3)
    assert sorted(taught(X, y, 25).query(20)[:15] % 40) == list(range(25, 40))


def test_a_batch_larger_than_the_model_serves_is_still_distinct(table, monkeypatch):
    monkeypatch.setattr("fewfit.active.auto._MOST_MODEL_PICKS", 5)
    assert len({*range(40), *taught(*table).query(50)}) == 90


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_column_of_extreme_size_changes_no_pick(table, unit):
    X, y = table
    for strategy in ("auto", "coverage"):
        plain, extreme = (taught(Z, y, strategy=strategy) for Z in (X, X * [unit, *[1] * 7]))
        np.testing.assert_array_equal(plain.query(10), extreme.query(10))


@pytest.mark.parametrize("whole", [False, True])
def test_amounts_are_told_from_classes_and_predicted(table, whole):
    X = table[0]
    y = 5000 + 1000 * X[:, 0] + 500 * X[:, 1]
    learner = taught(X, y.astype(int) if whole else y, 25)
    rows = learner.query(25)
    learner.teach(rows, y[rows].astype(int) if whole else y[rows])
    assert np.std(learner.predict(X) - y) < 0.3 * np.std(y)


@pytest.mark.parametrize("strategy", ["auto", "random", "farthest_first", "minimax"])
def test_amounts_may_come_one_at_a_time_and_with_sparse_rows(table, strategy):
    learner = ActiveLearner(sparse.csr_array(table[0][:50]), strategy)
    for row in range(25):
        learner.teach(row, float(table[0][row, 0]))
    assert sorted(learner.query(25)) == list(range(25, 50))


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"strategy": "coverage"}, [0.5, 1.5], "continuous"),
        ({"estimator": LogisticRegression()}, [0.5, 1.5], "continuous"),
        ({"strategy": "margin", "task": "regression"}, [], "needs classes"),
        ({"task": "regression"}, ["a", "b"], "must be numbers"),
        ({"task": "ranking"}, [], "task must be"),
        ({}, [1.0, -np.inf], "call skip"),
    ],
)
def test_labels_of_the_wrong_kind_are_named(settings, labels, message):
    with pytest.raises(ValueError, match=message):
        ActiveLearner(np.eye(3), **settings).teach([0, 1], labels)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_with_one_class_known_the_picks_leave_the_typical_rows(table, convert):
    X, y = table[0], np.zeros(600, int)
    auto, covering = (
        taught(convert(X), y, strategy=name).query(30) for name in ("auto", "coverage")
    )
    assert len(set(auto) - set(range(40))) == 30
    assert np.linalg.norm(X[auto], axis=1).mean() > 1.1 * np.linalg.norm(X[covering], axis=1).mean()
