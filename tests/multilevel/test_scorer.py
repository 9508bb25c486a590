import numpy as np
import pytest
from sklearn import metrics

from fewfit.multilevel.scoring import Scorer
from fewfit.svm import votes

rng = np.random.default_rng(0)


def held_out(n, n_classes, signal=1.5):
    """Decision values of all pairs, the rows' classes and their weights."""
    codes = rng.choice(n_classes, n, p=np.arange(1, n_classes + 1) / sum(range(n_classes + 1)))
    scores = rng.normal(size=(n, n_classes)) + signal * np.eye(n_classes)[codes]
    first, second = np.triu_indices(n_classes, 1)
    return scores[:, first] - scores[:, second], codes, rng.uniform(0.5, 2, n)


def validate(scoring, decisions, codes, weights, class_weight=None):
    k = codes.max() + 1
    scorer = Scorer(scoring, np.arange(k), np.array(class_weight or [1.0] * k), may_shift=True)
    return scorer(decisions, codes, weights)


def gmean(y, predicted, **weights):
    recalls = metrics.recall_score(y, predicted, average=None, **weights)
    return recalls.prod() ** (1 / len(recalls))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("gmean", gmean),
        ("matthews_corrcoef", metrics.matthews_corrcoef),
    ],
)
def test_the_score_is_scikit_learns(scoring, metric, n_classes):
    decisions, codes, weights = held_out(500, n_classes)
    result = validate(scoring, decisions, codes, weights)
    predicted = votes.winners(decisions + result.shifts, n_classes)
    assert result.score == pytest.approx(metric(codes, predicted, sample_weight=weights))
    assert result.merit == pytest.approx(result.score, abs=0.06)


def test_of_two_equal_scores_the_surer_has_more_merit():
    codes, weights = np.array([0, 0, 1, 1]), np.ones(4)
    sure, close = (
        validate("accuracy", np.array([[1], [value], [-1], [-1]]), codes, weights)
        for value in (1.0, 0.01)
    )
    assert sure.score == close.score == 1
    assert sure.merit > close.merit


def test_the_slope_is_that_of_the_true_log_odds():
    decisions = rng.normal(size=(5000, 1))
    codes = (rng.random(5000) > 1 / (1 + np.exp(-2 * decisions[:, 0]))).astype(int)
    assert validate("accuracy", decisions, codes, np.ones(5000)).slope == pytest.approx(2, rel=0.1)


def test_the_intercept_shifts_towards_the_heavier_class():
    held = held_out(2000, 2)
    heavy_first, heavy_second = (
        validate("accuracy", *held, class_weight).shifts[0] for class_weight in ([9, 1], [1, 9])
    )
    assert heavy_first > 0 > heavy_second


def test_the_standard_error_is_that_of_repeated_draws():
    results = [validate("balanced_accuracy", *held_out(300, 2)) for _ in range(100)]
    spread = np.std([result.merit for result in results])
    assert results[0].standard_error == pytest.approx(spread, rel=0.35)
