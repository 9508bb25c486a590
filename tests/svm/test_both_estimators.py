"""What `SVC` and `MultilevelSVC` both promise."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fewfit import SVC, MultilevelSVC

X, y = make_classification(2400, 6, n_informative=4, n_classes=3, class_sep=2, random_state=0)
ESTIMATORS = [SVC(probability=True, random_state=0), MultilevelSVC(random_state=0)]
REASON = "γ, folds and the stopping point depend on the rows, not only on their weights"


@pytest.fixture(params=ESTIMATORS, ids=["SVC", "MultilevelSVC"])
def model(request):
    return clone(request.param)


@parametrize_with_checks(
    [*ESTIMATORS, SVC(kernel="linear"), SVC(kernel="precomputed")],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": REASON for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("counts", [(18, 9, 3), (2, 2, 2), (25, 5), (10, 10, 1)])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model", [ESTIMATORS[0], MultilevelSVC(scoring="accuracy"), MultilevelSVC(class_weight=None)]
)
def test_without_class_weights_predict_is_the_arg_max_of_predict_proba(model, counts, seed):
    model = clone(model).set_params(random_state=0)
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(counts)), counts)
    model.fit(rng.normal(size=(len(labels), 2)) + labels[:, None] / 2, labels)
    queries = rng.normal(size=(500, 2)) * 2
    assert_array_equal(model.predict_proba(queries).argmax(axis=1), model.predict(queries))
    assert_allclose(model.predict_proba(queries).sum(axis=1), 1)


@pytest.mark.parametrize(
    "names",
    [
        [7, -2, 3],
        ["007", "b", "A"],
        [True, False, True],
        pd.Categorical(["z", "x", "y"], list("zyx")),
    ],
)
def test_labels_come_back_as_given(model, names):
    labels = pd.Series(names).iloc[y[:200]]
    predicted = model.set_params(class_weight=None).fit(X[:200], labels).predict(X[:200])
    assert model.classes_.tolist() == sorted(set(names))
    assert np.mean(predicted == labels.to_numpy()) > 0.9
    assert_array_equal(model.classes_[model.predict_proba(X[:200]).argmax(axis=1)], predicted)


@pytest.mark.parametrize(
    ("labels", "weights", "message"),
    [
        (np.zeros(300), None, "one class"),
        (X[:300, 0], None, "continuous"),
        (np.arange(300).astype(str), None, "IDs"),
        (y[:300], np.zeros(300), "all zero"),
        (y[:300], X[:300, 0], "negative"),
        (y[:300], np.full(300, np.nan), "NaN"),
        (y[:300], y[:300] == 1, "one class"),
    ],
)
def test_bad_labels_and_weights_are_refused(model, labels, weights, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X[:300], labels, weights)


def test_bad_features_are_refused(model):
    frame = pd.DataFrame(X[:100], columns=list("abcdef"))
    for value, message in ((np.nan, "NaN"), (np.inf, "infinity")):
        with pytest.raises(ValueError, match=message):
            model.fit(frame.assign(a=value), y[:100])
    assert model.fit(frame, y[:100]).feature_names_in_.tolist() == list("abcdef")
    with pytest.raises(ValueError, match="- f"):
        model.predict(frame.drop(columns="f"))


@pytest.mark.parametrize("n", [10, 2000])
def test_identical_rows_with_opposite_labels(model, n):
    for rows in (np.ones((n, 3)), np.column_stack([np.arange(n) // 2 % 5, np.full(n, 7.0)])):
        model.fit(rows, np.arange(n) % 2)
        assert np.isfinite(model.decision_function(rows)).all()
        assert np.isfinite(model.predict_proba(rows)).all()


def test_a_class_without_weight_keeps_its_column(model):
    model.fit(X, y, sample_weight=y != 1)
    assert set(model.predict(X)) == {0, 2}
    assert model.predict_proba(X).shape == (len(X), 3)


def test_distance_from_the_origin_changes_little(model):
    near = clone(model).fit(X, y).predict(X)
    assert np.mean(model.fit(X + 1e8, y).predict(X + 1e8) == near) > 0.998


def fitted_decisions(model):
    return clone(model).fit(X, y).decision_function(X)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_same_result_in_any_thread_or_process(model):
    expected = fitted_decisions(clone(model).set_params(n_jobs=1))
    with ThreadPoolExecutor(3) as threads:
        for result in threads.map(fitted_decisions, [model] * 3):
            assert_array_equal(result, expected)
    assert_array_equal(pickle.loads(pickle.dumps(model.fit(X, y))).decision_function(X), expected)
    if sys.platform == "linux":
        context = multiprocessing.get_context("fork")
        results = context.Queue()
        child = context.Process(target=lambda: results.put(fitted_decisions(model)))
        child.start()
        assert_array_equal(results.get(timeout=120), expected)
        child.join()


def test_inside_scikit_learns_meta_estimators(model):
    pipeline = make_pipeline(StandardScaler(), model)
    grid = {f"{pipeline.steps[1][0]}__class_weight": [None, "balanced"]}
    assert GridSearchCV(pipeline, grid, cv=2, n_jobs=-1).fit(X[:300], y[:300]).best_score_ > 0.85
    assert CalibratedClassifierCV(model, cv=2).fit(X[:300], y[:300]).score(X, y) > 0.85


ENDLESS_FIT = """
import numpy as np, fewfit, signal
from fewfit.common.progress import listening
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out deaf to it
rng = np.random.default_rng(0)
with listening(lambda stage, *_: stage == "Solving" and print(flush=True)):
    fewfit.SVC(C=1000).fit(rng.normal(size=(300_000, 9)), rng.integers(0, 2, 300_000))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_fit_that_would_take_hours():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", ENDLESS_FIT], **pipes) as process:
        try:
            process.stdout.readline()
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
