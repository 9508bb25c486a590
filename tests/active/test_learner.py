import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

from fewfit import SVC, ActiveLearner
from fewfit.active.tracker import Tracker
from fewfit.common.progress import listening
from fewfit.compute.threads import workers


@pytest.mark.parametrize(
    "labels", [[7, -2, 3], ["z", "a", "m"], [True, False, True], pd.Categorical(["z", "a", "m"])]
)
def test_the_nearest_labelled_row_predicts_its_label_as_given(labels):
    learner = ActiveLearner([[0], [10], [20], [30]])
    learner.teach([0, 1, 2], labels)
    predictions = learner.predict([[1], [12], [99]]).tolist()
    assert predictions == list(labels)
    assert type(predictions[0]) is type(next(iter(labels)))


def test_a_later_label_wins_and_a_skip_takes_none_away():
    learner = ActiveLearner([[0.0], [10.0], [20.0]])
    learner.skip(1)
    learner.teach([0, 1, 0], ["a", "b", "c"])
    learner.skip([0])
    assert learner.predict([[0.0], [10.0]]).tolist() == ["c", "b"]
    assert learner.query(1).tolist() == [2]


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(), LinearSVC(), SVC(), RandomForestClassifier(10, random_state=0)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_estimator_supplies_uncertainty_and_predictions(blobs, estimator):
    X, y = blobs([150, 150], apart=3)
    learner = ActiveLearner(X, "margin", estimator)
    learner.teach(range(40), y[:40])
    rows, predictions = learner.query(10), learner.predict(X)
    assert not hasattr(estimator, "classes_")
    model = estimator.fit(X[:40], y[:40])
    if hasattr(model, "predict_proba"):
        gaps = np.ptp(model.predict_proba(X), axis=1)
    else:
        gaps = np.abs(model.decision_function(X))
    np.testing.assert_allclose(gaps[rows], np.sort(gaps[40:])[:10], atol=1e-6)
    np.testing.assert_array_equal(predictions, model.predict(X))


def test_coverage_leans_towards_an_estimators_border(blobs):
    X, y = blobs([400, 400], apart=5, n_features=2)
    learner = ActiveLearner(X, estimator=LogisticRegression(), random_state=0)
    learner.teach(range(30), y[:30])
    from_border = np.abs(X[:, 0] - X[:, 1])
    assert from_border[learner.query(10)].mean() < 0.7 * from_border.mean()


def test_an_update_reads_only_the_new_sources_and_the_rows_asked_for():
    X, read = np.random.default_rng(0).normal(size=(500, 4)), []
    tracker = Tracker(lambda rows: read.extend(rows) or X[rows], 500, k=3)
    sources, rows = np.arange(110), np.arange(200, 400)
    with workers(1) as threads:
        tracker.update(rows, sources[:100], threads)
        read.clear()
        tracker.update(rows, sources, threads)
        found = tracker.update(rows, sources, threads)
    assert read == [*range(100, 110), *rows]
    np.testing.assert_array_equal(found.ids, np.argsort(cdist(X[rows], X[:110]), axis=1)[:, :3])


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_a_read_only_memory_map_is_used_in_place(tmp_path, dtype):
    random = np.random.default_rng(0)
    np.save(
        tmp_path / "pool.npy", random.integers(200, size=(1000, 3), dtype=np.uint8).astype(dtype)
    )
    X = np.load(tmp_path / "pool.npy", mmap_mode="r")
    learner = ActiveLearner(X, random_state=0)
    assert np.shares_memory(learner._state.X, X)
    np.testing.assert_array_equal(learner.query(5), ActiveLearner(X / 1, random_state=0).query(5))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_wide_sparse_pool_is_never_made_dense(metric):
    X = sparse.random_array((1000, 100_000), density=1e-4, format="csr", rng=0)
    learner = ActiveLearner(X, metric=metric)
    learner.teach(range(20), np.arange(20) % 3)
    learner.skip(learner.query(1))  # compiles, which would count as memory
    tracemalloc.start()
    rows = learner.query(10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(rows)) == 10
    assert peak < 1000 * 100_000 / 2


def test_an_interrupted_query_leaves_the_learner_sound(blobs):
    def interrupt(_stage, done, _total):
        if done == 3:
            raise KeyboardInterrupt

    X, y = blobs([50, 50])
    learner, fresh = (ActiveLearner(X, "farthest_first") for _ in range(2))
    learner.teach([0], y[:1])
    fresh.teach([0], y[:1])
    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        learner.query(10)
    np.testing.assert_array_equal(learner.query(10), fresh.query(10))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategy": "best"}, "'coverage', 'farthest_first'"),
        ({"metric": "l1"}, "metric must be"),
        ({"index": "kd"}, "index must be"),
        ({"scale": "yes"}, "scale must be"),
        ({"n_voters": 0}, "n_voters must be"),
        ({"estimator": LinearRegression()}, "predict_proba or decision_function"),
        ({"estimator": LogisticRegression}, "such as RandomForestClassifier"),
        ({"X": sparse.csr_array([[0.0], [np.nan]])}, "NaN"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        ActiveLearner(**{"X": np.eye(3)} | settings)


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        ([1, 3], [0, 1], "no row 3"),
        ([1, -1], [0, 1], "no row -1"),
        ([True, False, True], [0, 1], "flatnonzero"),
        ([1, 2], [0], "one label"),
        ([1, 2], [0, None], "call skip"),
        ([1, 2], [0, np.nan], "call skip"),
        ([1, 2], pd.array([0, None], "Int64"), "call skip"),
        ([1, 2], [0, 0.5], "continuous"),
        ([1, 2], [0, "0"], "mix text and numbers"),
    ],
)
def test_bad_teaching_is_named_and_changes_nothing(rows, labels, message):
    learner = ActiveLearner(np.eye(3))
    with pytest.raises(ValueError, match=message):
        learner.teach(rows, labels)
    assert sorted(learner.query(3)) == [0, 1, 2]


def test_bad_queries_and_predictions_are_named():
    frame = pd.DataFrame(np.eye(3), columns=list("abc"))
    learner = ActiveLearner(frame)
    with pytest.raises(ValueError, match="whole number"):
        learner.query(-1)
    with pytest.raises(ValueError, match="call teach first"):
        learner.predict(frame)
    learner.teach(0, "x")
    with pytest.raises(ValueError, match="2 features, but fewfit is expecting 3"):
        learner.predict(np.eye(2))
