"""What every strategy promises."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from fewfit import ActiveLearner
from fewfit.active import STRATEGIES

pytestmark = pytest.mark.parametrize("strategy", STRATEGIES)


def picks(X, y, strategy, **settings):
    learner, taken = ActiveLearner(X, strategy, **{"random_state": 0} | settings), []
    learner.skip([0, 1])
    for _ in range(4):
        rows = learner.query(6)
        learner.teach(rows, y[rows])
        taken += rows.tolist()
    return taken


@pytest.mark.parametrize(
    "settings",
    [{}, {"metric": "cosine"}, {"index": "lsh"}, {"estimator": LogisticRegression()}],
    ids=["default", "cosine", "lsh", "estimator"],
)
def test_every_open_row_is_picked_once_and_then_none(blobs, strategy, settings):
    X, y = blobs([20, 20, 20])
    learner, taken = ActiveLearner(X, strategy, random_state=0, **settings), []
    learner.teach([5], y[[5]])
    learner.skip([6])
    for _ in range(5):
        rows = learner.query(11)
        learner.teach(rows[1:], y[rows[1:]])
        learner.skip(rows[:1])
        taken += rows.tolist()
    with pytest.warns(UserWarning, match="10 rows, but 3 are left"):
        rows = learner.query(10)
    assert sorted([5, 6, *taken, *rows]) == list(range(60))
    learner.skip(rows)
    with pytest.warns(UserWarning, match="0 are left"):
        assert learner.query(10).shape == (0,)
    assert learner.radius_ == 0


def test_picks_follow_from_the_seed_and_the_labels_alone(blobs, strategy):
    X, y = blobs([100, 100, 100])
    taken = picks(X, y, strategy)
    rebuilt = ActiveLearner(X, strategy, random_state=0, n_jobs=1)
    rebuilt.teach(taken[17::-1], y[taken[17::-1]])
    rebuilt.skip([1, 0])
    assert rebuilt.query(6).tolist() == rebuilt.query(6).tolist() == taken[18:]


def test_a_correction_leaves_no_trace(blobs, strategy):
    X, y = blobs([100, 100, 100])
    corrected, right = (ActiveLearner(X, strategy, random_state=0) for _ in range(2))
    corrected.teach(range(30), np.concatenate([y[:20], [9] * 5, (y[25:30] + 1) % 3]))
    corrected.query(5)
    corrected.teach(range(20, 30), y[20:30])
    right.teach(range(30), y[:30])
    np.testing.assert_array_equal(corrected.query(20), right.query(20))
    np.testing.assert_array_equal(corrected.predict(X), right.predict(X))


def test_storage_and_origin_change_no_pick(blobs, strategy, tmp_path):
    X, y = blobs([80, 80, 80])
    X = np.maximum(X, 0).astype(np.float32)
    np.save(tmp_path / "pool.npy", X)
    forms = [
        X.astype(np.float64) + 1e8,
        np.load(tmp_path / "pool.npy", mmap_mode="r"),
        sparse.csr_array(X),
        pd.DataFrame(X, index=np.arange(240)[::-1] // 2),
    ]
    expected = picks(X, y, strategy, scale=False)
    assert [picks(form, y, strategy, scale=False) for form in forms] == [expected] * 4


def test_a_change_of_unit_changes_no_pick(strategy):
    random = np.random.default_rng(0)
    X = random.integers(6, size=(300, 4)).astype(float)  # full of ties
    y = (X.sum(axis=1) > 10).astype(int)
    assert picks(X * [1000, 1, 0.001, 1], y, strategy) == picks(X, y, strategy)


def test_under_the_cosine_metric_the_length_of_a_row_changes_no_pick(blobs, strategy):
    X, y = blobs([80, 80, 80])
    stretched = X * 2.0 ** np.random.default_rng(0).integers(-9, 9, size=(len(X), 1))
    assert picks(stretched, y, strategy, metric="cosine") == picks(X, y, strategy, metric="cosine")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: (X * 1e4).astype(int)])
def test_copies_are_asked_once_until_nothing_else_is_left(blobs, strategy, form):
    X, y = blobs([20, 20])
    originals = np.random.default_rng(0).permutation(np.arange(40).repeat(np.arange(40) % 4 + 1))
    learner, taken = ActiveLearner(form(X[originals]), strategy, random_state=0), []
    for size in 12, 12, 20:
        rows = learner.query(size)
        learner.teach(rows[1:], y[originals[rows[1:]]])
        learner.skip(rows[:1])
        taken += rows.tolist()
    assert sorted(originals[taken[:40]]) == list(range(40))
    assert len(set(taken)) == 44
    assert learner.radius_ == 0


@pytest.mark.parametrize("names", [["z", "a"], [2, 1], [10, 2], ["10", "2"], [True, False]])
def test_the_names_of_the_classes_change_no_pick(blobs, strategy, names):
    X, y = blobs([60, 60])

    def batch(labels):
        learner = ActiveLearner(X, strategy, random_state=0)
        learner.teach(range(30), labels[:30])
        return learner.query(10).tolist()

    assert batch(np.array(names)[y]) == batch(y)


def test_a_sorted_table_of_few_kinds_of_row_is_not_read_from_the_top(strategy):
    X = np.repeat(np.indices((2, 3)).reshape(2, -1).T, 200, axis=0)
    assert ActiveLearner(X, strategy, random_state=0).query(40)[10:].mean() > 400


def test_identical_rows_still_give_distinct_positions(strategy):
    learner = ActiveLearner(np.ones((10, 3)), strategy, random_state=0)
    first = learner.query(4)
    learner.teach(first, [0, 1, 0, 1])
    assert sorted([*first, *learner.query(6)]) == list(range(10))
