from types import SimpleNamespace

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


def validate(scoring, decisions, codes, weights, class_weight=None, training_weight=None):
    k = codes.max() + 1
    scorer = Scorer(
        scoring, np.arange(k), np.array(class_weight or [1.0] * k), True, training_weight
    )
    own = np.take_along_axis(decisions, scorer.own_pairs[codes], 1)
    fold = SimpleNamespace(codes=codes, own_values=own, kept=decisions, each=lambda f: f(decisions))
    return scorer([fold], weights)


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


@pytest.mark.parametrize(
    "scoring",
    [
        metrics.make_scorer(metrics.accuracy_score),
        metrics.make_scorer(lambda y, predicted: np.mean(y == predicted)),
        lambda model, X, y: np.mean(model.predict(X) == y),
        lambda model, X, y, sample_weight=None: model.score(X, y, sample_weight),
    ],
)
def test_a_callable_sees_the_weights_whether_or_not_it_takes_them(scoring):
    decisions, codes, weights = held_out(500, 2)
    weights[(decisions[:, 0] > 0) == codes] *= 5  # the rows that are wrong
    expected = validate("accuracy", decisions, codes, weights).score
    assert expected < 0.7
    assert validate(scoring, decisions, codes, weights).score == pytest.approx(expected, abs=0.005)


def test_training_weights_are_undone_by_the_shift():
    codes = (rng.random(8000) < 0.1).astype(int)
    balanced_log_odds = 2 * (rng.normal(size=8000) + 1 - 2 * codes)
    held = balanced_log_odds[:, None] / 3, codes, np.ones(8000)
    result = validate("accuracy", *held, training_weight=np.array([1, 9]))
    assert result.slope == pytest.approx(3, rel=0.1)
    assert result.slope * result.shifts[0] == pytest.approx(np.log(9), rel=0.1)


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
