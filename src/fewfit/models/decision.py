"""From probabilities to classes: the arg-max of weighted probabilities, or a threshold."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.common.messages import InputError, parameter
from fewfit.datasets import Target
from fewfit.scores import FROM_RECALLS, Scoring, moves_decision, scorer_of

_POOL_ROWS = 4_000  # fix a class's share to about 1% of all rows
# Exponents t of the weights share⁻ᵗ, nearest to plain arg-max first, so that it wins a tie.
_EXPONENTS = sorted(np.arange(-10, 21) / 10, key=abs)
_THRESHOLDS = sorted(1 / (1 + np.exp(np.arange(-24, 25) / 4)), key=lambda p: abs(p - 0.5))
_DRAWN_LABELS = 12_000  # for a scorer to count: its noise is then about half a point


def for_codes(scoring: Scoring, target: Target) -> Scoring:
    """`scoring` for an estimator whose classes are positions in the target's."""
    if callable(scoring):
        return partial(_score_labels, scoring, target.classes_)
    if scoring in FROM_RECALLS:
        return scoring
    scorer, certain = scorer_of(scoring, target.positive), np.eye(n_classes := len(target.classes))
    try:
        with warnings.catch_warnings(action="ignore"):
            scorer(_Weighted(np.ones(n_classes)), certain, np.arange(n_classes))
    except ValueError as error:
        raise InputError(
            f"{parameter('scoring', scoring)} cannot score {n_classes} classes ({error}); "
            "choose another."
        ) from None
    return scorer


def _score_labels(
    scorer: Callable[..., float], classes: NDArray[Any], coded: Any, X: Any, codes: Indices
) -> float:
    return scorer(_Labelled(coded, classes), X, classes[codes])


class _Labelled(ClassifierMixin, BaseEstimator):
    """What a user's scorer is shown: a classifier of codes that answers with the user's labels."""

    def __init__(self, coded: Any, classes: NDArray[Any]) -> None:
        self.coded, self.classes = coded, classes
        self.classes_, self._order = np.unique(classes[coded.classes_], return_index=True)

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes[self.coded.predict(X)]

    def predict_proba(self, X: Any) -> Floats:
        return self.coded.predict_proba(X)[:, self._order]

    @available_if(lambda self: hasattr(self.coded, "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        values = self.coded.decision_function(X)
        return values[:, self._order] if values.ndim == 2 else values * (2 * self._order[1] - 1)


def weights_for(
    scoring: Scoring, target: Target, pool: Matrix, probabilities: Callable[[Matrix], Floats]
) -> Floats | None:
    """Class weights under which the arg-max aims at `scoring`; None for the plain arg-max.

    They maximise the score that the model's own probabilities expect on the pool. No label is
    counted, so it does not matter how the labelled rows were chosen.
    """
    if not moves_decision(scoring):
        return None
    expected = probabilities(pool[:: -(-pool.shape[0] // _POOL_ROWS)])
    shares = np.maximum(expected.mean(axis=0), 1e-12)
    if scoring in ("balanced_accuracy", "recall_macro"):
        return 1 / shares
    if len(shares) == 2:
        rarer = np.arange(2) == shares.argmin()
        candidates = [np.where(rarer, 1 - threshold, threshold) for threshold in _THRESHOLDS]
    else:
        candidates = [shares**-exponent for exponent in _EXPONENTS]
    if scoring == "gmean":
        score = _expected_gmean(expected)
    else:
        score = _drawn_score(scorer_of(for_codes(scoring, target)), expected)
    return candidates[int(np.nan_to_num(list(map(score, candidates)), nan=-np.inf).argmax())]


def _expected_gmean(probabilities: Floats) -> Callable[[Floats], float]:
    totals = probabilities.sum(axis=0)

    def log_gmean(weights: Floats) -> float:
        chosen = (probabilities * weights).argmax(axis=1)
        hits = np.bincount(chosen, probabilities[np.arange(len(chosen)), chosen], len(totals))
        return float(np.log(np.maximum(hits, 1e-12)[totals > 0] / totals[totals > 0]).mean())

    return log_gmean


def _drawn_score(scorer: Callable[..., float], probabilities: Floats) -> Callable[[Floats], float]:
    """Any scorer, on labels drawn from the probabilities: several for each row, evenly spaced."""
    n_rows = len(probabilities)
    draws = -(-_DRAWN_LABELS // n_rows)
    levels = (np.arange(draws) + np.random.default_rng(0).random((n_rows, 1))) / draws
    order = probabilities.sum(axis=0).argsort()  # so that the draws do not depend on the names
    edges = probabilities[:, order].cumsum(axis=1)[:, None, :-1]
    codes = order[(levels[:, :, None] > edges).sum(axis=2).ravel()]
    repeated = np.repeat(probabilities, draws, axis=0)
    return lambda weights: float(scorer(_Weighted(weights), repeated, codes))


class _Weighted(ClassifierMixin, BaseEstimator):
    """A classifier whose input is the probabilities."""

    def __init__(self, weights: Floats) -> None:
        self.weights, self.classes_ = weights, np.arange(len(weights))

    def predict(self, probabilities: Floats) -> Indices:
        return (probabilities * self.weights).argmax(axis=1)

    def predict_proba(self, probabilities: Floats) -> Floats:
        return probabilities


def check_threshold(threshold: Any) -> None:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(
            f"{parameter('threshold')} is a probability, from 0 to 1; got {threshold!r}."
        )


def at_threshold(probabilities: Floats, code: int | None, threshold: float) -> Indices:
    """`code` where its probability reaches the threshold, and elsewhere the likeliest other.

    With no code, the likeliest class where it reaches the threshold, and elsewhere `UNLABELLED`.
    """
    check_threshold(threshold)
    if code is None:
        is_sure = probabilities.max(axis=1) >= threshold
        return np.where(is_sure, probabilities.argmax(axis=1), UNLABELLED)
    others = np.where(np.arange(probabilities.shape[1]) == code, -1, probabilities).argmax(axis=1)
    return np.where(probabilities[:, code] >= threshold, code, others)
