import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.neighbors import KNeighborsClassifier

from fewfit.labelling.advice import advise
from fewfit.labelling.evidence import Outlook
from fewfit.labelling.scoring import LearningCurve, Point, interval, milestones


@pytest.mark.parametrize(("right", "total"), [(0, 1), (1, 1), (7, 20), (20, 20), (913, 1000)])
def test_the_interval_is_wilsons(right, total):
    expected = binomtest(right, total).proportion_ci(method="wilson")
    assert interval(right, total) == pytest.approx(tuple(expected), abs=1e-6)


def test_milestones_thin_out_and_end_on_the_last():
    assert milestones(0) == [0]
    assert milestones(50) == [0, 4, 8, 12, 16, 24, 32, 48, 50]


@pytest.mark.parametrize(
    ("accuracies", "checks", "trend"),
    [
        ([0.5, 0.6, 0.9], 5, "early"),
        ([0.5, 0.6, 0.7], 40, "rising"),
        ([0.5, 0.9, 0.9], 40, "level"),
    ],
)
def test_the_advice_compares_with_half_the_labels(accuracies, checks, trend):
    curve = [Point(size, a, 0, 1) for size, a in zip([40, 80, 160], accuracies, strict=True)]
    assert advise(curve, checks, 0.4, Outlook(0.9, 0.4, 0.0)).trend == trend


@pytest.mark.parametrize(
    ("baseline", "shift", "trend"),
    [(0.86, 0.08, "unclear"), (0.86, 0.03, "level"), (0.4, 0.08, "level")],
)
def test_a_flat_score_near_the_baseline_needs_settled_probabilities(baseline, shift, trend):
    curve = [Point(size, 0.9, 0, 1) for size in (80, 160)]
    assert advise(curve, 40, baseline, Outlook(0.9, baseline, 0.0, shift)).trend == trend


def test_each_point_is_a_fresh_models_accuracy_on_all_the_checks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = np.where(X[:, 0] + rng.normal(size=200) > 0, "a", "b")
    fitted = []

    def fit(examples, n_from_file=0):
        rows, labels = map(list, zip(*examples, strict=True))
        fitted.append(len(rows))
        return KNeighborsClassifier(1).fit(X[rows], labels)

    learning = LearningCurve(X.__getitem__, np.arange(9), fit)
    examples = list(enumerate(y[:20]))
    while learning.catch_up(tuple(examples)):
        pass
    examples[13] = 13, "c"
    fitted.clear()
    while learning.catch_up(tuple(examples)):
        pass
    assert fitted == [20, 16]

    curve = learning.points({row: y[row] for row in range(100, 200)})
    assert [point.labels for point in curve] == [4, 8, 12, 16, 20]
    for point in curve:
        assert point.accuracy == fit(examples[: point.labels]).score(X[100:], y[100:])
