"""How good a model is, from its decision values on held-out rows."""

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

_CALIBRATION_VALUES = 10_000  # are ample for a sigmoid's two parameters
_SHARPNESS = 5  # of the smoothed score's step, relative to the calibrated sigmoid
_SMOOTH_SHARE = 0.75  # of the merit, where the score is one of `_FROM_RECALLS`
_TIE_BREAK = 0.05  # the weight of the smoothed accuracy beside any other score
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


class Validation(NamedTuple):
    """What the held-out rows say of one trial."""

    score: float | None  # None where nothing could be held out
    merit: float  # the score, smoothed: what the search maximises
    standard_error: float  # of the merit, roughly
    slope: float  # of the sigmoid from decision values to probabilities
    shifts: Floats  # to add to each pair's intercept


class Scorer:
    """Calibrates a model's decision values on held-out rows, and scores them.

    Where classes barely overlap, no bound is reached and class weights have no effect. With
    `may_shift`, each intercept moves towards the heavier class to restore it, by one fitted amount.
    """

    def __init__(
        self, scoring: Scoring, classes: NDArray[Any], class_weight: Floats, may_shift: bool
    ) -> None:
        self.scoring, self.classes, self.class_weight = scoring, classes, class_weight
        first, second = np.triu_indices(len(classes), 1)
        self._own, self._signs = calibration.own_pairs(len(classes))
        log_weight = np.log(np.where(class_weight > 0, class_weight, 1.0))
        self._directions = (
            may_shift * (log_weight[first] - log_weight[second]) / max(np.ptp(log_weight), 2)
        )

    def __call__(self, decisions: Floats, codes: Indices, weights: Floats) -> Validation:
        """Score the pairs' `decisions` for rows of the classes `codes`."""
        if not len(codes):  # every class has a single row
            return Validation(None, 0.0, 1.0, calibration.USUAL_SLOPE, 0 * self._directions)
        own, signs = self._own[codes], self._signs[codes]
        margins = np.take_along_axis(decisions, own, 1) * signs
        directions = self._directions[own] * signs
        slope, shift = self._calibrate(margins, directions, weights * self.class_weight[codes])
        shifts = shift * self._directions
        worst = (margins + shift * directions).min(axis=1)
        smooth = self._summarise(_sureness(worst, slope), codes, weights)
        error = self._standard_error(smooth, codes, weights)
        if self.scoring in _FROM_RECALLS:
            correct = votes.winners(decisions + shifts, len(self.classes)) == codes
            score = self._summarise(correct, codes, weights)
            merit = (1 - _SMOOTH_SHARE) * score + _SMOOTH_SHARE * smooth
            return Validation(score, merit, error, slope, shifts)
        asked = self._ask_scikit_learn(decisions + shifts, slope, codes, weights)
        return Validation(asked, (asked or 0) + _TIE_BREAK * smooth, error, slope, shifts)

    def _calibrate(
        self, margins: Floats, directions: Floats, masses: Floats
    ) -> tuple[float, float]:
        """The sigmoid's slope, and the amount of the shift."""
        some = slice(None, None, -(-margins.size // _CALIBRATION_VALUES))
        repeated = np.repeat(masses[some], margins.shape[1])
        return calibration.fit_sigmoid(margins[some].ravel(), directions[some].ravel(), repeated)

    def _summarise(self, correct: NDArray[Any], codes: Indices, weights: Floats) -> float:
        """The score if it follows from recalls, or else the accuracy, of rows this `correct`."""
        totals = np.bincount(codes, weights)
        present = totals > 0
        recalls = np.bincount(codes, weights * correct)[present] / totals[present]
        summary = _FROM_RECALLS.get(self.scoring, _FROM_RECALLS["accuracy"])
        return float(summary(recalls, totals[present] / totals.sum()))

    def _standard_error(self, score: float, codes: Indices, weights: Floats) -> float:
        """That of a binomial share among the effective number of rows; above 0 for a score of 1."""
        if treats_classes_equally(self.scoring):
            weights = weights / np.bincount(codes, weights)[codes]
        n_effective = weights.sum() ** 2 / (weights**2).sum()
        return float(np.sqrt((score * (1 - score) + 1 / n_effective) / n_effective))

    def _ask_scikit_learn(
        self, decisions: Floats, slope: float, codes: Indices, weights: Floats
    ) -> float | None:
        model = _DecisionClassifier(self.classes, slope)
        weighted = (
            {} if np.ptp(weights) == 0 or callable(self.scoring) else {"sample_weight": weights}
        )
        score = get_scorer(self.scoring)(model, decisions, self.classes[codes], **weighted)
        return float(score) if np.isfinite(score) else None


def _sureness(margins: Floats, slope: float) -> Floats:
    """How surely each row is right, from 0 to 1. This breaks the ties of a small validation set.

    The step stays narrow for a poor model too, or its every row would count as half right.
    """
    steepness = _SHARPNESS * max(slope, 1 / (np.abs(margins).mean() + 1e-12))
    return expit(steepness * margins)


class _DecisionClassifier(ClassifierMixin, BaseEstimator):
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
