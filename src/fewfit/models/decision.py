"""From probabilities to classes: the arg-max of weighted probabilities, or a threshold."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.messages import InputError, listing, parameter
from fewfit.multilevel.scoring import Scoring
from fewfit.tables import match_class

_POOL_ROWS = 4_000  # fix a class's share to about 1% of all rows
# Exponents t of the weights share⁻ᵗ, nearest to plain arg-max first, so that it wins a tie.
_EXPONENTS = sorted(np.arange(-10, 21) / 10, key=abs)
_THRESHOLDS = sorted(1 / (1 + np.exp(np.arange(-16, 25) / 4)), key=lambda p: abs(p - 0.5))
_DRAWN_LABELS = 12_000  # for a scorer to count: its noise is then about half a point


def weights_for(
    scoring: Scoring, pool: Matrix, probabilities: Callable[[Matrix], Floats]
) -> Floats | None:
    """Class weights under which the arg-max aims at `scoring`; None for the plain arg-max.

    They maximise the score that the model's own probabilities expect on the pool. No label is
    counted, so it does not matter how the labelled rows were chosen.
    """
    if scoring == "accuracy":
        return None
    expected = probabilities(pool[:: -(-pool.shape[0] // _POOL_ROWS)])
    shares = np.maximum(expected.mean(axis=0), 1e-12)
    if scoring in ("balanced_accuracy", "recall_macro"):
        return 1 / shares
    if len(shares) == 2:
        candidates = [np.array([threshold, 1 - threshold]) for threshold in _THRESHOLDS]
    else:
        candidates = [shares**-exponent for exponent in _EXPONENTS]
    score = _expected_gmean(expected) if scoring == "gmean" else _drawn_score(scoring, expected)
    return candidates[int(np.nan_to_num(list(map(score, candidates)), nan=-np.inf).argmax())]


def _expected_gmean(probabilities: Floats) -> Callable[[Floats], float]:
    totals = probabilities.sum(axis=0)

    def log_gmean(weights: Floats) -> float:
        chosen = (probabilities * weights).argmax(axis=1)
        hits = np.bincount(chosen, probabilities[np.arange(len(chosen)), chosen], len(totals))
        return float(np.log(np.maximum(hits, 1e-12)[totals > 0] / totals[totals > 0]).mean())

    return log_gmean


def _drawn_score(scoring: Scoring, probabilities: Floats) -> Callable[[Floats], float]:
    """Any scorer, on labels drawn from the probabilities: several for each row, evenly spaced."""
    n_rows, n_classes = probabilities.shape
    draws = -(-_DRAWN_LABELS // n_rows)
    levels = (np.arange(draws) + np.random.default_rng(0).random((n_rows, 1))) / draws
    labels = (levels[:, :, None] > probabilities.cumsum(axis=1)[:, None, :-1]).sum(axis=2).ravel()
    repeated, scorer = np.repeat(probabilities, draws, axis=0), get_scorer(scoring)
    if scoring in ("f1", "precision", "recall", "jaccard") and n_classes > 2:
        raise InputError(
            f"{parameter('scoring', scoring)} is for two classes, and there are {n_classes}; "
            f"pass {parameter('scoring', f'{scoring}_macro')}, or {parameter('positive')}."
        )
    return lambda weights: float(scorer(_Weighted(weights), repeated, labels))


class _Weighted(ClassifierMixin, BaseEstimator):
    """What a scikit-learn scorer is shown: a classifier whose input is the probabilities."""

    def __init__(self, weights: Floats) -> None:
        self.weights, self.classes_ = weights, np.arange(len(weights))

    def predict(self, probabilities: Floats) -> Indices:
        return (probabilities * self.weights).argmax(axis=1)

    def predict_proba(self, probabilities: Floats) -> Floats:
        return probabilities


def positive_code(classes: list[str], positive: Any, purpose: str) -> int:
    """The position of the class that `purpose` is about: `positive`, or the second of two."""
    if positive is None and len(classes) == 2:
        return 1
    if positive is None:
        raise InputError(
            f"{parameter(purpose)} is about one class, and the model has {len(classes)}; "
            f"give {parameter('positive')} one of: {listing(classes)}."
        )
    if (name := match_class(str(positive), classes)) is None:
        raise InputError(
            f"The model has no class {positive!r}; "
            f"give {parameter('positive')} one of: {listing(classes)}."
        )
    return classes.index(name)


def check_threshold(threshold: Any) -> None:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise InputError(
            f"{parameter('threshold')} is a probability, from 0 to 1; got {threshold!r}."
        )


def at_threshold(probabilities: Floats, code: int, threshold: float) -> NDArray[Any]:
    """`code` where its probability reaches the threshold, and elsewhere the likeliest other."""
    check_threshold(threshold)
    others = np.where(np.arange(probabilities.shape[1]) == code, -1, probabilities).argmax(axis=1)
    return np.where(probabilities[:, code] >= threshold, code, others)
