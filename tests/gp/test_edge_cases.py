"""What the Gaussian process promises on awkward input, through the public estimators."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

from fewfit import AutoClassifier, AutoRegressor
from fewfit.common.progress import listening

pytestmark = pytest.mark.filterwarnings("ignore::fewfit.common.messages.Notice")

rng = np.random.default_rng(0)
X = rng.normal(size=(1_200, 4))
AMOUNTS = X[:, 0] + np.abs(X[:, 1]) + 0.2 * rng.normal(size=1_200)
CODES = np.digitize(AMOUNTS, [0, 1.5])


@pytest.fixture
def classifier():
    return AutoClassifier("gp", random_state=0)


@pytest.fixture(params=[AutoClassifier, AutoRegressor])
def model(request):
    return request.param("gp", random_state=0)


def labels(model):
    return CODES if is_classifier(model) else AMOUNTS


def answers(model, rows):
    if is_classifier(model):
        return model.predict_proba(rows)
    return np.column_stack(model.predict(rows, return_std=True))


def fitted_answers(model):
    return answers(clone(model).fit(X, labels(model)), X[:50])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_one_seed_gives_one_result_in_any_thread_or_process(model):
    expected = fitted_answers(clone(model).set_params(n_jobs=1))
    with ThreadPoolExecutor(2) as threads:
        for result in threads.map(fitted_answers, [model.set_params(n_jobs=2)] * 2):
            assert_array_equal(result, expected)
    if sys.platform == "linux":
        context = multiprocessing.get_context("fork")
        results = context.Queue()
        child = context.Process(target=lambda: results.put(fitted_answers(model)))
        child.start()
        assert_array_equal(results.get(timeout=120), expected)
        child.join()


def test_a_row_alone_far_from_the_origin_or_read_only_gets_the_same_answer(model):
    rows, y = X[:200].copy(), labels(model)[:200]
    rows.flags.writeable = False
    expected = answers(model.fit(rows, y), rows)
    assert_allclose(answers(model, rows[7:8]), expected[7:8], atol=1e-5)
    assert_allclose(answers(model.fit(rows + 1e8, y), rows + 1e8), expected, atol=0.01)


def test_time_that_is_up_at_once_still_leaves_a_model(model):
    stages = []
    with listening(lambda stage, done, _total: stages.append((stage, done))):
        model.set_params(time_limit=1e-9).fit(X, labels(model))
    assert [done for stage, done in stages if stage == "Fitting"] == [0]
    assert sum(stage == "Weighing the columns" for stage, _ in stages) == 1  # only its end
    assert model.score(X, labels(model)) > 0.7


@pytest.mark.parametrize("stage", ["Weighing the columns", "Fitting"])
def test_ctrl_c_leaves_the_earlier_fit(model, stage):
    def interrupt(reported, *_):
        if reported == stage:
            raise KeyboardInterrupt

    before = answers(model.fit(X[:50], labels(model)[:50]), X[:5])
    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        model.fit(X[50:150], labels(model)[50:150])
    assert_array_equal(answers(model, X[:5]), before)


@pytest.mark.parametrize("counts", [(18, 9, 3), (2, 2, 2), (10, 10, 1), (1, 1), (5,) + (1,) * 20])
def test_tiny_classes_train_and_predict_is_the_arg_max(classifier, counts):
    y = np.repeat(np.arange(len(counts)), counts)
    p = classifier.fit(X[: len(y)] + y[:, None], y).predict_proba(3 * X)
    assert_array_equal(p.argmax(axis=1), classifier.predict(3 * X))
    assert_allclose(p.sum(axis=1), 1)


@pytest.mark.parametrize(
    "names", [[7, -2, 3], ["007", "b", "A"], [True, False, True], pd.Categorical(list("zxy"))]
)
def test_labels_come_back_as_given(classifier, names):
    y = pd.Series(names).iloc[CODES[:100]]
    predicted = classifier.fit(X[:100], y).predict(X[:100])
    assert classifier.classes_.tolist() == sorted(set(names))
    assert np.mean(predicted == y.to_numpy()) > 0.85


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.zeros(300), "one class"),
        (X[:300, 0], "AutoRegressor"),
        (np.arange(300).astype(str), "ID"),
    ],
)
def test_what_is_no_class_is_refused(classifier, y, message):
    with pytest.raises(ValueError, match=message):
        classifier.fit(X[:300], y)


@pytest.mark.parametrize(
    ("weight", "message"), [(0, "all zero"), (-1, "negative"), (np.nan, "NaN")]
)
def test_bad_weights_are_refused(model, weight, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X[:50], labels(model)[:50], np.full(50, weight))


def test_weights_move_the_probabilities_and_a_class_without_any_keeps_its_column(classifier):
    rows, y = X[:200], CODES[:200]
    shares = classifier.fit(rows, y, np.where(y == 1, 0, 1)).predict_proba(X).mean(axis=0)
    assert shares[1] < 0.01 < min(shares[0], shares[2])
    noise = np.arange(200) % 2
    p = classifier.fit(rows, noise, 1 + 3 * noise).predict_proba(X)
    assert p[:, 1].mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("n", [10, 600])
def test_identical_rows_with_opposite_labels_and_constant_columns(model, n):
    for rows in np.ones((n, 3)), np.column_stack([np.arange(n) // 2 % 5, np.full(n, 7.0)]):
        assert_allclose(answers(model.fit(rows, np.arange(n) % 2), rows)[:, 0], 0.5, atol=0.02)


@pytest.mark.parametrize("y", [np.full(100, 3.5), 1e200 * AMOUNTS[:100], 1e12 + AMOUNTS[:100]])
def test_amounts_of_any_size(y):
    model = AutoRegressor(random_state=0).fit(X[:100], y)
    assert np.abs(model.predict(X[:100]) - y).max() <= np.ptp(y) / 5
    assert np.isfinite(model.predict_interval(X)).all()


def test_random_labels_on_large_counts_give_no_confidence(classifier):
    random = np.random.default_rng(0)
    counts, y = random.integers(10**6, size=(600, 5)), random.random(600) < 0.5
    p = classifier.fit(counts[:300], y[:300]).predict_proba(counts[300:])[:, 1]
    assert np.abs(p - 0.5).mean() < 0.1


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_a_wide_sparse_matrix_is_never_made_dense(model, index_type, monkeypatch):
    def toarray(matrix, *arguments, original=sparse.csr_array.toarray, **options):
        assert max(matrix.shape) < 100_000
        return original(matrix, *arguments, **options)

    monkeypatch.setattr(sparse.csr_array, "toarray", toarray)
    columns, starts = np.tile([5, 900, 70_000, 99_999], 400), 4 * np.arange(401)
    wide = sparse.csr_array((X[:400].ravel(), columns, starts))
    wide.indices, wide.indptr = columns.astype(index_type), starts.astype(index_type)
    y = labels(model)
    score = model.fit(wide[:200], y[:200]).score(wide[200:], y[200:400])
    assert score > clone(model).fit(X[:200], y[:200]).score(X[200:400], y[200:400]) - 0.08
