from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from fewfit.labelling.advice import Score
from fewfit.labelling.evidence import Outlook, class_outlook
from fewfit.labelling.scoring import LearningCurve, Point, error_interval, milestones


@pytest.mark.parametrize("draw", ["standard_normal", "laplace", "lognormal"])
def test_the_interval_of_a_mean_error_holds_it(draw):
    errors = np.abs(getattr(np.random.default_rng(0), draw)(size=(1000, 30)))
    low, high = np.transpose([error_interval(some) for some in errors])
    assert np.mean((low < errors.mean()) & (errors.mean() < high)) > 0.92
    assert np.median(high / low) < 2.5


def test_milestones_thin_out_and_end_on_the_last():
    assert milestones(0) == [0]
    assert milestones(50) == [0, 4, 8, 12, 16, 24, 32, 48, 50]


@pytest.mark.parametrize(
    ("has_amounts", "before", "now", "baseline", "checks", "trend"),
    [
        (False, 0.6, 0.9, 0.4, 5, "early"),
        (False, 0.6, 0.7, 0.4, 40, "rising"),
        (False, 0.9, 0.9, 0.4, 40, "level"),
        (False, 1.0, 1.0, 1.0, 40, "baseline"),
        (True, 100, 90, 200, 40, "rising"),
        (True, 100, 110, 200, 40, "falling"),
        (True, 100, 97, 200, 40, "level"),
        (True, 0, 0, 200, 40, "level"),
        (True, 300, 210, 200, 40, "baseline"),
    ],
)
def test_the_advice_compares_with_half_the_labels(
    has_amounts, before, now, baseline, checks, trend
):
    curve = [Point(80, before, 0, 1), Point(160, now, 0, 1)]
    assert Score(has_amounts, checks, curve, curve[0], None, baseline, Outlook(now)).trend == trend


@pytest.mark.parametrize(("gain", "trend"), [(0.04, "expected"), (0.03, "level")])
def test_an_amount_is_not_level_while_the_model_sees_a_gain(gain, trend):
    curve = [Point(80, 100, 0, 1), Point(160, 99, 0, 1)]
    assert Score(True, 40, curve, curve[0], None, 200, Outlook(99, gain)).trend == trend


@pytest.mark.parametrize(
    ("now", "shift", "may_take_off"),
    [([0.9, 0.9], 0.08, True), ([0.9, 0.9], 0.03, False), ([0.9, 0.1], 0.08, False)],
)
def test_a_flat_score_near_the_baseline_needs_settled_probabilities(now, shift, may_take_off):
    def checkpoint(first):
        model, outputs = SimpleNamespace(classes_=np.arange(2)), np.c_[first, 1 - first]
        return SimpleNamespace(
            model=model, sample_outputs=outputs, sample_answers=outputs.argmax(1)
        )

    outlook = class_outlook(
        checkpoint(np.array(now)), checkpoint(np.array(now) - shift), np.ones(2, bool)
    )
    assert outlook.may_take_off == may_take_off


def test_each_point_is_a_fresh_models_accuracy_on_all_the_checks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = np.where(X[:, 0] + rng.normal(size=200) > 0, "a", "b")
    fitted = []

    def fit(examples, n_from_file=0):
        if not examples:
            return None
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
        assert point.score == fit(examples[: point.labels]).score(X[100:], y[100:])
