"""How good a model is, from its decision values on held-out rows."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from fewfit.common.arrays import Floats, Indices
from fewfit.multilevel.held_out import Decisions
from fewfit.scores import FROM_RECALLS, Scoring, scorer_of, treats_classes_equally
from fewfit.svm import calibration, votes

_CALIBRATION_VALUES = 10_000  # are ample for a sigmoid's two parameters
_SHARPNESS = 5  # of the smoothed score's step, relative to the calibrated sigmoid
_SMOOTH_SHARE = 0.75  # of the merit, where the score is one of `FROM_RECALLS`
_RESAMPLED_ROWS = 5000, 50_000  # the least and most that stand for weighted rows
_TIE_BREAK = 0.05  # the weight of the smoothed accuracy beside any other score
_RANKING_SHARE = 0.5  # of the merit of a rebalanced model; 0.2 gave a lower AUC, and no accuracy


class Validation(NamedTuple):
    """What the held-out rows say of one trial."""

    score: float | None  # None where nothing could be held out
    merit: float  # the score, smoothed: what the search maximises
    standard_error: float  # of the merit, roughly
    slope: float  # of the sigmoid from decision values to probabilities
    shifts: Floats  # to add to each pair's intercept
    share_right: float  # of the rows whose class wins all its pairs, summed up as the score is
    sample: tuple[Floats, Indices, Floats] | None = None  # some rows' margins, codes and weights


class Scorer:
    """Calibrates a model's decision values on held-out rows, and scores them.

    Decisions aim at `class_weight`, and the SVM trains with `training_weight`.
    Where these differ, each intercept moves by the log-odds between them. Where classes barely
    overlap, no bound is reached and weights have no effect; with `may_shift`, each intercept also
    moves towards the heavier class by one fitted amount.
    """

    def __init__(
        self,
        scoring: Scoring,
        classes: NDArray[Any],
        class_weight: Floats,
        may_shift: bool,
        training_weight: Floats | None = None,
        positive: int | None = None,
    ) -> None:
        self.scoring, self.classes, self.class_weight = scoring, classes, class_weight
        self.training_weight = class_weight if training_weight is None else training_weight
        self.positive, self.tilts = positive, calibration.weight_tilts(class_weight)
        self.own_pairs, self._signs = calibration.own_pairs(len(classes))
        first, second = np.triu_indices(len(classes), 1)
        aimed, trained = (
            np.log(np.where(weight > 0, weight, 1.0))
            for weight in (class_weight, self.training_weight)
        )
        self._directions = may_shift * (trained[first] - trained[second]) / max(np.ptp(trained), 2)
        self._log_odds = (aimed - trained)[first] - (aimed - trained)[second]

    def __call__(self, folds: Sequence[Decisions], weights: Floats) -> Validation:
        """Score the held-out rows of all `folds` together. They have these `weights`."""
        codes = np.concatenate([fold.codes for fold in folds])
        if not len(codes):  # every class has a single row
            slope = calibration.USUAL_SLOPE
            return Validation(None, 0.0, 1.0, slope, 0 * self._log_odds, 0.0)
        margins = np.concatenate([fold.own_values for fold in folds]) * self._signs[codes]
        masses = weights * self.training_weight[codes]
        slope, shifts = self._calibrate(margins, codes, masses)
        if not self._log_odds.any():
            return self._validate(folds, margins, codes, weights, slope, shifts)
        # Where a class is rare, most trials never predict it and so tie. The score under the
        # training weights still shows which of them puts its rows first.
        ranking = self._summarise(
            _sureness(self._worst(margins, codes, shifts), slope), codes, masses
        )
        shifts += self._log_odds / slope
        moved = margins + self._towards_own(shifts, codes)
        slope, residual = self._calibrate(moved, codes, weights * self.class_weight[codes])
        result = self._validate(folds, margins, codes, weights, slope, shifts + residual)
        return result._replace(merit=result.merit + _RANKING_SHARE * (ranking - result.merit))

    def population_sigmoid(self, validation: Validation) -> tuple[float, Floats]:
        """The slope and each pair's offset of probabilities that no class weight has tilted.

        The offsets are Bayes' rule, so a pair's vote goes to the larger probability × weight. The
        slope is fitted again, or a rare class that lies apart would never be sure.
        """
        if validation.sample is None or not self.tilts.any():
            return validation.slope, -self.tilts
        margins, codes, weights = validation.sample
        moved = (margins + self._towards_own(validation.shifts, codes)).ravel()
        offsets = self._towards_own(-self.tilts, codes).ravel()
        weights = np.repeat(weights, margins.shape[1])
        return calibration.fit_platt(moved, 0 * moved, weights, offsets)[0], -self.tilts

    def share_right(self, decisions: Decisions, weights: Floats, shifts: Floats) -> float:
        """`Validation.share_right` of other decisions, under the same shifts."""
        codes = decisions.codes
        worst = self._worst(decisions.own_values * self._signs[codes], codes, shifts)
        return self._summarise(worst > 0, codes, weights)

    def _validate(
        self,
        folds: Sequence[Decisions],
        margins: Floats,
        codes: Indices,
        weights: Floats,
        slope: float,
        shifts: Floats,
    ) -> Validation:
        worst = self._worst(margins, codes, shifts)
        smooth = self._summarise(_sureness(worst, slope), codes, weights)
        share_right = self._summarise(worst > 0, codes, weights)
        model = _DecisionClassifier(self, folds, slope, shifts)
        score: float | None = share_right  # a little low, but a vote of many classes is dear
        if self.scoring not in FROM_RECALLS:
            score = self._ask_the_scorer(model, codes, weights)
            merit = (score or 0) + _TIE_BREAK * smooth
        else:
            if all(fold.kept is not None for fold in folds):
                winners = model.answers(votes.winners, np.arange(len(codes)))
                score = self._summarise(winners == codes, codes, weights)
            merit = (1 - _SMOOTH_SHARE) * (score or 0) + _SMOOTH_SHARE * smooth
        error = self._standard_error(smooth, codes, weights)
        some = _calibration_rows(margins)
        sample = margins[some].copy(), codes[some], weights[some]
        return Validation(score, merit, error, slope, shifts, share_right, sample)

    def _towards_own(self, values: Floats, codes: Indices) -> Floats:
        """A value for each pair, as it counts for each row's class in that class's pairs."""
        return (values[self.own_pairs] * self._signs)[codes]

    def _worst(self, margins: Floats, codes: Indices, shifts: Floats) -> Floats:
        return (margins + self._towards_own(shifts, codes)).min(axis=1)

    def _calibrate(self, margins: Floats, codes: Indices, masses: Floats) -> tuple[float, Floats]:
        """The sigmoid's slope, and each pair's fitted shift."""
        some = _calibration_rows(margins)
        slope, shift = calibration.fit_sigmoid(
            margins[some].ravel(),
            self._towards_own(self._directions, codes[some]).ravel(),
            np.repeat(masses[some], margins.shape[1]),
        )
        return slope, shift * self._directions

    def _summarise(self, correct: NDArray[Any], codes: Indices, weights: Floats) -> float:
        """The score if it follows from recalls, or else the accuracy, of rows this `correct`."""
        totals = np.bincount(codes, weights)
        present = totals > 0
        recalls = np.bincount(codes, weights * correct)[present] / totals[present]
        summary = FROM_RECALLS.get(self.scoring, FROM_RECALLS["accuracy"])
        return float(summary(recalls, totals[present] / totals.sum()))

    def _standard_error(self, score: float, codes: Indices, weights: Floats) -> float:
        """That of a binomial share among the effective number of rows; above 0 for a score of 1."""
        if treats_classes_equally(self.scoring):
            weights = weights / np.bincount(codes, weights)[codes]
        n_effective = weights.sum() ** 2 / (weights**2).sum()
        return float(np.sqrt((score * (1 - score) + 1 / n_effective) / n_effective))

    def _ask_the_scorer(
        self, model: "_DecisionClassifier", codes: Indices, weights: Floats
    ) -> float | None:
        scorer, rows = scorer_of(self.scoring, self.positive), np.arange(len(codes))
        if np.ptp(weights) and _takes_weights(scorer):
            score = scorer(model, rows[:, None], self.classes[codes], sample_weight=weights)
        else:
            rows = _in_proportion(weights) if np.ptp(weights) else rows
            score = scorer(model, rows[:, None], self.classes[codes[rows]])
        return float(score) if np.isfinite(score) else None


def _calibration_rows(margins: Floats) -> slice:
    return slice(None, None, -(-margins.size // _CALIBRATION_VALUES))


def _takes_weights(scorer: Callable[..., float]) -> bool:
    """Whether a scorer, or the metric inside one from `make_scorer`, names `sample_weight`."""
    return "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters


def _in_proportion(weights: Floats) -> Indices:
    """Rows, each repeated in proportion to its weight, by systematic sampling."""
    n = int(np.clip(weights.sum() / weights.min(), *_RESAMPLED_ROWS))
    return np.searchsorted(np.cumsum(weights), (np.arange(n) + 0.5) * (weights.sum() / n))


def _sureness(margins: Floats, slope: float) -> Floats:
    """How surely each row is right, from 0 to 1. This breaks the ties of a small validation set.

    The step stays narrow for a poor model too, or its every row would count as half right.
    """
    steepness = _SHARPNESS * max(slope, 1 / (np.abs(margins).mean() + 1e-12))
    return expit(steepness * margins)


class _DecisionClassifier(ClassifierMixin, BaseEstimator):
    """What a scikit-learn scorer is shown: a classifier whose input is held-out rows' numbers."""

    def __init__(
        self, scorer: Scorer, folds: Sequence[Decisions], slope: float, shifts: Floats
    ) -> None:
        self.scorer, self.classes_ = scorer, scorer.classes
        self.folds, self.slope, self.shifts = folds, slope, shifts

    def predict(self, rows: Indices) -> NDArray[Any]:
        return self.classes_[self.answers(votes.winners, rows)]

    def decision_function(self, rows: Indices) -> Floats:
        return self.answers(votes.class_scores, rows)

    def predict_proba(self, rows: Indices) -> Floats:
        def probabilities(values: Floats, n_classes: int) -> Floats:
            tilts = self.scorer.tilts
            predicted = None if tilts.any() else votes.winners(values, n_classes)
            return calibration.probabilities(self.slope * values - tilts, predicted, n_classes)

        return self.answers(probabilities, rows)

    def answers(self, function: Callable[[Floats, int], Any], rows: Indices) -> NDArray[Any]:
        answers = [
            fold.each(lambda values: function(values + self.shifts, len(self.classes_)))
            for fold in self.folds
            if len(fold.codes)
        ]
        return np.concatenate(answers)[np.ravel(rows)]
