from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import SVC

from fewfit.common.messages import InputError
from fewfit.scores import (
    Outcomes,
    answer_table,
    check_scoring,
    intervals_of,
    scorer_of,
    scores_of,
    wilson_interval,
)

MEAN_PRECISION = metrics.make_scorer(
    metrics.average_precision_score, response_method="predict_proba"
)
SAME = {
    "accuracy": ("accuracy", "accuracy"),
    "balanced_accuracy": ("balanced_accuracy", "balanced_accuracy"),
    **{name: (name, f"{name}_macro") for name in ("f1", "precision", "recall", "jaccard")},
    "auc": ("roc_auc", "roc_auc_ovr"),
    "average_precision": ("average_precision", MEAN_PRECISION),
    "log_loss": ("neg_log_loss", "neg_log_loss"),
}


def sample(n_classes):
    random = np.random.default_rng(n_classes)
    y = random.integers(n_classes, size=200)
    return random.normal(size=(200, 2)) + y[:, None], y, random.random(200)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_scorers_of_classes_are_scikit_learns_however_classes_are_spelled(n_classes):
    X, y, weights = sample(n_classes)
    words = np.array(list("abcd"))[y]
    model, worded = LogisticRegression().fit(X, y), LogisticRegression().fit(X, words)
    for name, theirs in SAME.items():
        expected = metrics.get_scorer(theirs[n_classes > 2])(model, X, y, sample_weight=weights)
        assert scorer_of(name)(worded, X, words, weights) == pytest.approx(expected), name
    recalls = metrics.recall_score(y, model.predict(X), average=None)
    assert scorer_of("gmean")(model, X, y) == pytest.approx(recalls.prod() ** (1 / n_classes))
    assert scorer_of("recall", positive=0)(model, X, y) == pytest.approx(recalls[0])


def test_scorers_of_amounts_are_scikit_learns():
    X, y, weights = sample(4)
    model = LinearRegression().fit(X, y)
    same = {"r2": "r2", "rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error"}
    for name, theirs in same.items():
        expected = metrics.get_scorer(theirs)(model, X, y, sample_weight=weights)
        assert scorer_of(name)(model, X, y, weights) == pytest.approx(expected)


def test_auc_needs_no_probabilities_and_counts_an_unseen_class_as_chance():
    X, y, _ = sample(3)
    model = SVC().fit(X[y < 2], y[y < 2])
    values = model.decision_function(X)
    areas = metrics.roc_auc_score(y == 0, -values), metrics.roc_auc_score(y == 1, values), 0.5
    assert scorer_of("auc")(model, X, y) == pytest.approx(np.mean(areas))


def test_a_score_of_the_other_kind_of_target_is_refused():
    for name in "auc", "roc_auc", "gmean", len:
        check_scoring(name)
    with pytest.raises(InputError, match=r"Amounts cannot be scored by 'auc'.* r2, rmse, mae,"):
        check_scoring("auc", of_amounts=True)
    with pytest.raises(InputError, match="Classes cannot be scored by 'r2'"):
        check_scoring("r2")


@pytest.mark.parametrize("copies", [1, 5])
def test_intervals_hold_the_true_scores(copies):
    def draw(random, n):
        p = random.beta(0.6, 2, n)
        truth = (random.random(n) < p).astype(int)
        return Outcomes(truth, (p > 0.5).astype(int), np.c_[1 - p, p]).counted(2)

    random = np.random.default_rng(0)
    true, held = scores_of(draw(random, 200_000)), []
    for _ in range(20):
        outcomes = draw(random, 200)
        if copies > 1:
            units = np.repeat(np.arange(200), random.integers(1, 2 * copies, 200))
            outcomes = replace(outcomes.at(units), units=units).counted(2)
        intervals = intervals_of(outcomes, scores_of(outcomes))
        assert intervals.keys() == true.keys()
        assert np.ptp(intervals["auc"]) < 0.25
        held += [low <= true[name] <= high for name, (low, high) in intervals.items()]
    assert np.mean(held) > 0.88


@pytest.mark.parametrize(("hits", "trials"), [(0, 7), (18, 20), (500, 500), (1, 10**6)])
def test_wilsons_interval_is_scipys(hits, trials):
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson_interval(hits / trials, trials) == pytest.approx([*expected], abs=1e-12)


def test_thresholds_allow_for_fewer_labels_and_for_stretches_of_time():
    def stretch(n_right):
        truth = (np.arange(100) >= n_right) * 1
        return Outcomes(truth, 0 * truth, np.tile([0.8, 0.1, 0.1], (100, 1)))

    parts = [stretch(n_right) for n_right in (90, 50, 80, 60)]
    plain, of_folds, in_time = (
        answer_table(join(parts), share)[0]["accuracy_interval"]
        for join, share in (
            (Outcomes.joined, 1),
            (Outcomes.joined, 0.8),
            (Outcomes.of_stretches, 1),
        )
    )
    assert plain == pytest.approx([*stats.binomtest(280, 400).proportion_ci()])
    assert of_folds[0] == plain[0]
    assert plain[1] < of_folds[1] < plain[1] + 0.05
    assert np.ptp(in_time) > 3 * np.ptp(plain)


@pytest.mark.parametrize("wrong", [0, 2, 150, 300])
def test_a_thresholds_interval_is_scipys_exact_one(wrong):
    truth = (np.arange(300) < wrong).astype(int)
    outcomes = Outcomes(truth, 0 * truth, np.tile([0.995, 0.005], (300, 1)))
    expected = stats.binomtest(300 - wrong, 300).proportion_ci(method="exact")
    assert answer_table(outcomes)[-1]["accuracy_interval"] == pytest.approx([*expected])
