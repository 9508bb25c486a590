"""How good a model is, judged from its decision values on held-out rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from fewfit.common.arrays import Floats, Indices
from fewfit.svm import calibration, votes

Scoring = str | Callable[..., float]

_CALIBRATION_VALUES = 10_000
_SHARPNESS = 5  # of the smoothed score's step, relative to the calibrated sigmoid
# Scorings that follow from each class's recall and its share of the weight.
_FROM_RECALLS: dict[Any, Callable[[Floats, Floats], Any]] = {
    "accuracy": lambda recalls, shares: recalls @ shares,
    "balanced_accuracy": lambda recalls, _: recalls.mean(),
    "recall_macro": lambda recalls, _: recalls.mean(),
    "gmean": lambda recalls, _: np.exp(np.log(np.maximum(recalls, 1e-300)).mean()),
}


def check_scoring(scoring: Any) -> None:
    if not callable(scoring) and scoring not in ("gmean", *get_scorer_names()):
        raise ValueError(
            "scoring must be 'balanced_accuracy', 'gmean', 'accuracy' or another scikit-learn "
            f"scorer, got {scoring!r}."
        )


def treats_classes_equally(scoring: Scoring) -> bool:
    return scoring in _FROM_RECALLS and scoring != "accuracy"


class Verdict(NamedTuple):
    score: float | None  # None where nothing could be held out
    merit: float  # the score, smoothed: what the search maximises
    noise: float  # roughly, the standard error of the merit
    slope: float
    shifts: Floats  # to add to each pair's intercept


class Judge:
    """Calibrates and scores decision values."""

    def __init__(
        self, scoring: Scoring, classes: NDArray[Any], class_weight: Floats, may_shift: bool
    ) -> None:
        self.scoring, self.classes, self.class_weight = scoring, classes, class_weight
        # Where classes barely overlap, no bound is reached and their weights have no effect. A
        # shift of each intercept towards the heavier class, by one fitted amount, restores it.
        first, second = np.triu_indices(len(classes), 1)
        self._own, self._signs = calibration.own_pairs(len(classes))
        heaviness = np.log(np.where(class_weight > 0, class_weight, 1.0))
        self.leanings = (
            may_shift * (heaviness[first] - heaviness[second]) / max(np.ptp(heaviness), 2)
        )

    def __call__(self, decisions: Floats, codes: Indices, weights: Floats) -> Verdict:
        n_classes = len(self.classes)
        if not len(codes):  # every class has a single row
            return Verdict(None, 0.0, 1.0, calibration.USUAL_SLOPE, 0 * self.leanings)
        own, signs = self._own[codes], self._signs[codes]
        margins, leanings = (
            np.take_along_axis(decisions, own, 1) * signs,
            self.leanings[own] * signs,
        )
        some = slice(None, None, -(-margins.size // _CALIBRATION_VALUES))
        masses = np.repeat((weights * self.class_weight[codes])[some], n_classes - 1)
        slope, shift = calibration.fit_sigmoid(
            margins[some].ravel(), leanings[some].ravel(), masses
        )
        shifts = shift * self.leanings

        totals = np.bincount(codes, weights)
        present = totals > 0

        def summarise(correct: NDArray[Any]) -> float:
            recalls = np.bincount(codes, weights * correct)[present] / totals[present]
            summary = _FROM_RECALLS.get(self.scoring, _FROM_RECALLS["accuracy"])
            return float(summary(recalls, totals[present] / totals.sum()))

        # Counting a row by how surely it is right breaks the ties of a small validation set.
        # The step stays narrow for a poor model too, or its every row would count as half right.
        worst = (margins + shift * leanings).min(axis=1)
        steepness = _SHARPNESS * max(slope, 1 / (np.abs(worst).mean() + 1e-12))
        smooth = summarise(expit(steepness * worst))
        importance = weights / totals[codes] if treats_classes_equally(self.scoring) else weights
        n_effective = importance.sum() ** 2 / (importance**2).sum()
        noise = float(np.sqrt((smooth * (1 - smooth) + 1 / n_effective) / n_effective))
        if self.scoring in _FROM_RECALLS:
            score = summarise(votes.winners(decisions + shifts, n_classes) == codes)
            return Verdict(score, (score + 3 * smooth) / 4, noise, slope, shifts)
        model = _Decided(self.classes, slope)
        weighted = (
            {} if np.ptp(weights) == 0 or callable(self.scoring) else {"sample_weight": weights}
        )
        score = get_scorer(self.scoring)(model, decisions + shifts, self.classes[codes], **weighted)
        known = float(score) if np.isfinite(score) else None
        return Verdict(known, (known or 0) + smooth / 20, noise, slope, shifts)


class _Decided(ClassifierMixin, BaseEstimator):
    """What a scikit-learn scorer is shown: a classifier whose input is the decision values."""

    def __init__(self, classes: NDArray[Any], slope: float) -> None:
        self.classes = self.classes_ = classes
        self.slope = slope

    def predict(self, decisions: Floats) -> NDArray[Any]:
        return self.classes[votes.winners(decisions, len(self.classes))]

    def decision_function(self, decisions: Floats) -> Floats:
        return votes.class_scores(decisions, len(self.classes))

    def predict_proba(self, decisions: Floats) -> Floats:
        predicted = votes.winners(decisions, len(self.classes))
        return calibration.probabilities(self.slope * decisions, predicted, len(self.classes))
