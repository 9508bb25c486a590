"""Which method `method="auto"` takes, and the probabilities that come with either."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits

from fewfit import AutoClassifier
from fewfit.datasets import dataset_of
from fewfit.models.choice import choose_method

rng = np.random.default_rng(0)


def choice(X, y, n_jobs=1):
    data = dataset_of(X, y, "classification", None).for_training()
    return choose_method(data.training_set(AutoClassifier().choices), 0, n_jobs)


def chessboard(n, noise):
    X = rng.random((n, 2))
    return X, ((12 * X).astype(int).sum(axis=1) % 2 == 0) ^ (rng.random(n) < noise)


ANSWERS = rng.integers(1, 6, (400, 60)).astype(float)
EMBEDDING = rng.normal(size=(100, 256))
CASES = {
    "a table": (rng.normal(size=(300, 5)), rng.random(300) < 0.5, "gp", "columns"),
    "sparse": (sparse.csr_array(ANSWERS), ANSWERS[:, 0] > 3, "svm", "sparse"),
    "an embedding": (EMBEDDING, EMBEDDING[:, 0] > 0, "svm", "embedding"),
    "small images": (*load_digits(return_X_y=True), "svm", "near rows"),
    "a survey, of which one answer decides": (ANSWERS, ANSWERS[:, 0] > 3, "gp", "columns"),
    "many clean rows": (*chessboard(12_000, 0), "svm", "little noise"),
    "many noisy rows": (*chessboard(12_000, 0.25), "gp", "columns"),
    "few clean rows": (*chessboard(1_000, 0), "gp", "columns"),
}


@pytest.mark.parametrize(("X", "y", "method", "reason"), CASES.values(), ids=CASES)
def test_the_method_follows_the_data(X, y, method, reason):
    chosen = choice(X, y)
    assert chosen.method == method
    assert reason in chosen.reason
    assert choice(X, y, n_jobs=2) == chosen


def test_copies_of_rows_do_not_pass_for_clean_labels():
    X, y = rng.normal(size=(2_000, 3)), rng.random(2_000) < 0.5
    assert choice(np.tile(X, (6, 1)), np.tile(y, 6)).method == "gp"


@pytest.mark.parametrize(("form", "method"), [(np.asarray, "gp"), (sparse.csr_array, "svm")])
def test_a_rare_class_gets_its_true_probabilities_under_any_scoring(form, method):
    random = np.random.default_rng(0)
    X = random.normal(size=(6_000, 3))
    truth = expit(2 * X[:, 0] - 4.5)
    y = random.random(6_000) < truth
    plain, balanced = (
        AutoClassifier(scoring=scoring, random_state=0).fit(form(X[:1_000]), y[:1_000])
        for scoring in ("accuracy", "balanced_accuracy")
    )
    X, truth = form(X[1_000:]), truth[1_000:]
    p = plain.predict_proba(X)[:, 1]
    assert plain.method_ == method
    assert p.sum() == pytest.approx(truth.sum(), rel=0.25)
    assert np.abs(p - truth).mean() < 0.02
    np.testing.assert_array_equal(balanced.predict_proba(X)[:, 1], p)
    assert balanced.predict(X).sum() > 3 * plain.predict(X).sum()
