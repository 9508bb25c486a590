"""The one table of scores."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.scores.outcomes import Outcomes

Scores = dict[str, float]
Measure = Callable[[Outcomes, int | None], float]
"""Of outcomes and the class that is sought, or None for a mean over classes. NaN if undefined."""

# Scores that follow from each class's recall and its share of the rows.
FROM_RECALLS: dict[Any, Callable[[Floats, Floats], Any]] = {
    "accuracy": lambda recalls, shares: recalls @ shares,
    "balanced_accuracy": lambda recalls, _: recalls.mean(),
    "recall_macro": lambda recalls, _: recalls.mean(),
    "gmean": lambda recalls, _: np.exp(np.log(recalls).mean()) if recalls.all() else 0.0,
}


class Score(NamedTuple):
    title: str
    judges: Literal["classes", "ranking", "probabilities", "amounts", "intervals"]
    measure: Measure
    is_error: bool = False  # from 0 up, and lower is better. Any other score is at most 1
    is_reported: bool = True

    @property
    def is_for_amounts(self) -> bool:
        return self.judges in ("amounts", "intervals")

    @property
    def needs_detail(self) -> bool:
        return self.judges not in ("classes", "amounts")


def _accuracy(outcomes: Outcomes, _: int | None) -> float:
    return float(np.trace(outcomes.counts) / outcomes.counts.sum())


def _of_recalls(name: str, outcomes: Outcomes, _: int | None) -> float:
    """Classes with no rows are no part of any mean."""
    hits, sizes = np.diag(outcomes.counts), outcomes.counts.sum(axis=1)
    hits, sizes = hits[sizes > 0], sizes[sizes > 0]
    return float(FROM_RECALLS[name](hits / sizes, sizes / sizes.sum()))


def _of_hits(ratio: Callable[..., Any], outcomes: Outcomes, sought: int | None) -> float:
    """`ratio(hits, rows of the class, rows predicted as it)`, of the class sought or on average."""
    counts = outcomes.counts
    sizes = counts.sum(axis=1)
    with np.errstate(invalid="ignore"):
        each = np.nan_to_num(ratio(np.diag(counts), sizes, counts.sum(axis=0)))
    if sought is None:
        return float(each[sizes > 0].mean())
    return float(each[sought]) if sizes[sought] else np.nan


def _rate(side: bool, outcomes: Outcomes, sought: int | None) -> float:
    """The recall of the class sought, or with `side` False that of all the rest as one class."""
    is_own = (np.arange(len(outcomes.counts)) == sought) == side
    own = outcomes.counts[is_own]
    is_defined = 0 < own.sum() < outcomes.counts.sum()
    return float(own[:, is_own].sum() / own.sum()) if is_defined else np.nan


def _ranking(area: Callable[..., float], outcomes: Outcomes, sought: int | None) -> float:
    """Of the class sought against the rest, or the mean of each such."""
    detail: Any = outcomes.detail
    codes = np.unique(outcomes.truth)
    if len(codes) < 2 or (sought is not None and sought not in codes):
        return np.nan
    weights, areas = 1.0 if outcomes.weights is None else outcomes.weights, []
    for code in codes if sought is None else [sought]:
        steps, is_own = np.unique(-detail[:, code], return_inverse=True)[1], outcomes.truth == code
        areas.append(area(*(np.bincount(steps, side * weights) for side in (is_own, ~is_own))))
    return float(np.mean(areas))


def _roc_area(own: Floats, others: Floats) -> Any:
    """From the rows that each lower threshold adds. scikit-learn's is too slow for a jackknife."""
    return (own.cumsum() - own / 2) @ others / (own.sum() * others.sum())


def _precision_area(own: Floats, others: Floats) -> Any:
    return own @ (own.cumsum() / np.maximum((own + others).cumsum(), 1e-300)) / own.sum()


def _log_loss(outcomes: Outcomes, _: int | None) -> float:
    detail: Any = outcomes.detail
    own = detail[np.arange(len(detail)), outcomes.truth]
    return outcomes.mean(-np.log(own.clip(np.finfo(float).eps, 1)))


def _brier(outcomes: Outcomes, _: int | None) -> float:
    errors = outcomes.detail - (outcomes.truth[:, None] == np.arange(len(outcomes.counts))) * 1.0
    return outcomes.mean((errors**2).sum(axis=1)) / (2 if outcomes.n_classes == 2 else 1)


def _r2(outcomes: Outcomes, _: int | None) -> float:
    variance = outcomes.mean((outcomes.truth - outcomes.mean(outcomes.truth)) ** 2)
    error = outcomes.mean((outcomes.truth - outcomes.predicted) ** 2)
    return 1 - error / variance if np.ptp(outcomes.truth) else np.nan


def _error(power: int, outcomes: Outcomes, _: int | None) -> float:
    return outcomes.mean(np.abs(outcomes.truth - outcomes.predicted) ** power) ** (1 / power)


def _coverage(outcomes: Outcomes, _: int | None) -> float:
    low, high = np.asarray(outcomes.detail).T
    return outcomes.mean((low <= outcomes.truth) & (outcomes.truth <= high))


def _width(outcomes: Outcomes, _: int | None) -> float:
    return outcomes.mean(np.diff(np.asarray(outcomes.detail))[:, 0])


def _by_class(title: str, ratio: Callable[..., Any], is_reported: bool = False) -> Score:
    return Score(title, "classes", partial(_of_hits, ratio), is_reported=is_reported)


SCORES = {
    "accuracy": Score("accuracy", "classes", _accuracy),
    "balanced_accuracy": Score(
        "balanced accuracy", "classes", partial(_of_recalls, "balanced_accuracy")
    ),
    "gmean": Score("G-mean", "classes", partial(_of_recalls, "gmean")),
    "sensitivity": Score("sensitivity", "classes", partial(_rate, True)),
    "specificity": Score("specificity", "classes", partial(_rate, False)),
    "f1": _by_class("F1", lambda hits, true, said: 2 * hits / (true + said), is_reported=True),
    "precision": _by_class("precision", lambda hits, _, said: hits / said),
    "recall": _by_class("recall", lambda hits, true, _: hits / true),
    "jaccard": _by_class("Jaccard index", lambda hits, true, said: hits / (true + said - hits)),
    "auc": Score("AUC", "ranking", partial(_ranking, _roc_area)),
    "average_precision": Score("average precision", "ranking", partial(_ranking, _precision_area)),
    "log_loss": Score("log loss", "probabilities", _log_loss, is_error=True),
    "brier": Score("Brier score", "probabilities", _brier, is_error=True),
    "r2": Score("R²", "amounts", _r2),
    "rmse": Score("RMSE", "amounts", partial(_error, 2), is_error=True),
    "mae": Score("MAE", "amounts", partial(_error, 1), is_error=True),
    "interval_coverage": Score("share inside the interval", "intervals", _coverage),
    "interval_width": Score("width of the interval", "intervals", _width, is_error=True),
}


def sought_class(outcomes: Outcomes, positive: int | None) -> int | None:
    """Two classes always have one that is sought."""
    return 1 if positive is None and outcomes.n_classes == 2 else positive


def scores_of(outcomes: Outcomes, positive: int | None = None, also: Any = None) -> Scores:
    """The scores that reports show and that these rows define, and the one named `also`.

    F1, AUC and their like are about the class `positive`, and without one a mean over the classes.
    """
    scores = {
        name: score.measure(outcomes, sought_class(outcomes, positive))
        for name, score in SCORES.items()
        if (score.is_reported or name == also)
        and score.is_for_amounts == (outcomes.counts is None)
        and not (score.needs_detail and outcomes.detail is None)
    }
    return {name: value for name, value in scores.items() if not np.isnan(value)}


def baseline_of(outcomes: Outcomes, positive: int | None = None, also: Any = None) -> Scores:
    """The scores of one answer for all rows: the commonest class and the shares, or the mean."""
    truth, n_classes, detail = outcomes.truth, outcomes.n_classes, None
    if n_classes is None:
        answer = outcomes.mean(truth)
    else:
        totals = np.bincount(truth, outcomes.weights, n_classes)
        answer = int(totals.argmax())
        if outcomes.detail is not None:
            detail = np.tile(totals / totals.sum(), (len(truth), 1))
    constant = replace(outcomes, predicted=np.full(len(truth), answer), detail=detail)
    return scores_of(constant.counted(n_classes), positive, also)


def by_name(each: Sequence[Scores]) -> dict[str, list[float]]:
    """The series of each score that all of these have."""
    return {name: [own[name] for own in each] for name in each[0] if all(name in s for s in each)}


def mean_scores(each: Sequence[Scores]) -> Scores:
    return {name: fmean(values) for name, values in by_name(each).items()}
