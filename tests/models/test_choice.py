"""Which method `method="auto"` takes, and the probabilities that come with either."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits

from fewfit import AutoClassifier

rng = np.random.default_rng(0)
ANSWERS = rng.integers(1, 6, (400, 200)).astype(float)
TOPICS = rng.integers(4, size=100)
EMBEDDING = rng.normal(size=(4, 256))[TOPICS] / 4 + rng.normal(size=(100, 256))
DIGITS, NUMERALS = load_digits(return_X_y=True)
CASES = {
    "a table": (rng.normal(size=(300, 5)), rng.random(300) < 0.5, "gp", "few labels"),
    "sparse": (sparse.csr_array(ANSWERS), ANSWERS[:, 0] > 3, "svm", "sparse"),
    "an embedding": (EMBEDDING, TOPICS, "svm", "held-out"),
    "small images": (DIGITS[:300], NUMERALS[:300], "svm", "held-out"),
    "a survey, of which one answer decides": (ANSWERS, ANSWERS[:, 0] > 3, "gp", "few labels"),
    "a short survey that says nothing": (ANSWERS[:, :60], ANSWERS[:, 99] > 3, "gp", "few labels"),
}


@pytest.mark.parametrize(("X", "y", "method", "reason"), CASES.values(), ids=CASES)
def test_the_method_follows_the_labels(X, y, method, reason):
    model = AutoClassifier(random_state=0).fit(X, y)
    assert model.method_ == method
    assert reason in model.reason_


def test_many_clean_labels_give_an_intricate_boundary():
    X = rng.random((5_000, 2))
    y = (8 * X).astype(int).sum(axis=1) % 2 == 0
    assert (
        AutoClassifier(random_state=0).fit(X[:2_500], y[:2_500]).score(X[2_500:], y[2_500:]) > 0.92
    )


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
