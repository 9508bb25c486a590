"""The scores of a model's answers, their intervals, and those of doing nothing."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats
from sklearn import metrics

from fewfit.common.arrays import Floats, Indices
from fewfit.workflow.outcomes import Outcomes

Scores = dict[str, float]

_UNBOUNDED = ("log_loss", "brier", "rmse", "mae", "interval_width", "r2")
_JACKKNIFE_GROUPS = 10
_JACKKNIFE_VALUES = 200_000  # a larger sample would pin the standard error no better
_MOST_RANKED_CLASSES = 100  # in a jackknife, which sorts the rows once for each class and group
_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True, eq=False)
class Confusion:
    """`counts[i, j]` rows of class i were predicted as class j."""

    classes: list[str]
    counts: Any

    @classmethod
    def of(cls, classes: list[str], truth: Indices, predicted: Indices) -> "Confusion":
        return cls(classes, Outcomes(truth, predicted).counted(len(classes)).counts)

    def figures(self, positive: int = 1) -> Scores:
        """The overall scores. Classes with no rows are no part of any mean."""
        recalls = self._share(axis=1)
        has_rows = ~np.isnan(recalls)
        present = recalls[has_rows]
        figures = {
            "accuracy": float(np.trace(self.counts) / self.counts.sum()),
            "balanced_accuracy": float(present.mean()),
            "gmean": float(np.exp(np.log(present).mean())) if present.all() else 0.0,
        }
        is_binary = len(self.classes) == 2
        if is_binary and has_rows.all():
            figures["sensitivity"], figures["specificity"] = recalls[
                [positive, 1 - positive]
            ].tolist()
        sizes = self.counts.sum(axis=0) + self.counts.sum(axis=1)
        f1 = 2 * np.diag(self.counts) / np.maximum(sizes, 1)
        if has_rows[positive] or not is_binary:
            figures["f1"] = float(f1[positive] if is_binary else f1[has_rows].mean())
        return figures

    def per_class(self) -> dict[str, dict[str, Any]]:
        """Rows, recall and precision. A share of no rows is None."""
        recalls, precisions = (
            [None if np.isnan(share) else share for share in self._share(axis).tolist()]
            for axis in (1, 0)
        )
        return {
            name: {"rows": int(counts.sum()), "recall": recall, "precision": precision}
            for name, counts, recall, precision in zip(
                self.classes, self.counts, recalls, precisions, strict=True
            )
        }

    def _share(self, axis: int) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.diag(self.counts) / self.counts.sum(axis=axis)


def scores_of(outcomes: Outcomes, positive: int = 1) -> Scores:
    """All scores that these rows define. Of two classes, `positive` is the one sought."""
    if (n_classes := outcomes.n_classes) is None:
        return _amount_scores(outcomes)
    scores = Confusion([""] * n_classes, outcomes.counts).figures(positive if n_classes == 2 else 0)
    if outcomes.detail is None:
        return scores
    return scores | _probability_scores(outcomes.truth, outcomes.detail, positive)


def baseline_of(outcomes: Outcomes, positive: int = 1) -> Scores:
    """The scores of one answer for all rows: the commonest class and the shares, or the mean."""
    truth, n_classes = outcomes.truth, outcomes.n_classes
    if n_classes is None:
        return scores_of(Outcomes(truth, np.full(len(truth), truth.mean())))
    shares = np.bincount(truth, minlength=n_classes) / len(truth)
    detail = None if outcomes.detail is None else np.tile(shares, (len(truth), 1))
    constant = Outcomes(truth, np.full(len(truth), shares.argmax()), detail)
    return scores_of(constant.counted(n_classes), positive)


def intervals_of(outcomes: Outcomes, scores: Scores, positive: int = 1) -> dict[str, list[float]]:
    """95% intervals around `scores`, for the chance in which rows were tested.

    A share of rows gets Wilson's interval. Other scores take their standard error from a grouped
    jackknife: those between 0 and 1 as Wilson's interval of the same error, the rest as Student's.
    """
    n_rows, counts = len(outcomes.truth), outcomes.counts
    trials = {"accuracy": n_rows, "interval_coverage": n_rows}
    fewest = n_rows
    if counts is not None:
        sizes = counts.sum(axis=1)
        trials, fewest = {"accuracy": sizes.sum()}, sizes[sizes > 0].min()
        if len(sizes) == 2:
            trials |= {"sensitivity": sizes[positive], "specificity": sizes[1 - positive]}
    intervals, errors = {}, _standard_errors(outcomes, positive)
    for name, score in scores.items():
        if name in trials:
            intervals[name] = wilson_interval(score, trials[name])
        elif name in errors:
            half = stats.t.ppf(0.975, _JACKKNIFE_GROUPS - 1) * errors[name]
            if name in _UNBOUNDED:
                low, high = score - half, score + half
                intervals[name] = [low, min(high, 1.0)] if name == "r2" else [max(low, 0.0), high]
            else:  # a perfect score shows no error, and is as sure as its rarest class is large
                spread = score * (1 - score) * stats.norm.ppf(0.975) ** 2
                intervals[name] = wilson_interval(
                    score, spread / half**2 if spread * half else fewest
                )
    return intervals


def wilson_interval(share: float, trials: float) -> list[float]:
    """The 95% interval of a share that was seen in so many trials."""
    whole = int(np.clip(round(trials), 1, 1e12))
    low, high = stats.binomtest(round(share * whole), whole).proportion_ci(method="wilson")
    return [min(float(low), share), max(float(high), share)]


def threshold_table(is_positive: Any, probabilities: Floats) -> list[dict[str, Any]]:
    """For each threshold: the rows that reach it, their precision with its interval, and recall."""
    table = []
    for threshold in _THRESHOLDS:
        flagged = probabilities >= threshold
        n_flagged, hits = int(flagged.sum()), int(is_positive[flagged].sum())
        precision = hits / n_flagged if n_flagged else None
        table.append(
            {
                "threshold": threshold,
                "flagged": n_flagged,
                "precision": precision,
                "precision_interval": None
                if precision is None
                else wilson_interval(precision, n_flagged),
                "recall": hits / int(is_positive.sum()) if is_positive.any() else None,
            }
        )
    return table


def _probability_scores(truth: Indices, probabilities: Floats, positive: int) -> Scores:
    n_classes = probabilities.shape[1]
    hot, scores = truth[:, None] == np.arange(n_classes), {}
    sought = [positive] if n_classes == 2 else range(n_classes)
    if ranked := [code for code in sought if 0 < hot[:, code].sum() < len(truth)]:
        pair = hot[:, ranked], probabilities[:, ranked]
        scores["auc"] = float(metrics.roc_auc_score(*pair))
        scores["average_precision"] = float(metrics.average_precision_score(*pair))
    squared_error = metrics.mean_squared_error(hot, probabilities)
    return scores | {
        "log_loss": float(metrics.log_loss(hot, probabilities)),
        "brier": float(squared_error * (1 if n_classes == 2 else n_classes)),
    }


def _amount_scores(outcomes: Outcomes) -> Scores:
    truth, predicted = outcomes.truth, outcomes.predicted
    scores = {"r2": float(metrics.r2_score(truth, predicted))} if np.ptp(truth) else {}
    scores["rmse"] = float(metrics.root_mean_squared_error(truth, predicted))
    scores["mae"] = float(metrics.mean_absolute_error(truth, predicted))
    if outcomes.detail is not None:
        low, high = outcomes.detail.T
        scores["interval_coverage"] = float(np.mean((low <= truth) & (truth <= high)))
        scores["interval_width"] = float(np.mean(high - low))
    return scores


def _standard_errors(outcomes: Outcomes, positive: int) -> Scores:
    """By leaving out each tenth of a sample in turn. A score that one of those lacks gets none."""
    n_rows, n_classes = len(outcomes.truth), outcomes.n_classes
    if n_rows < _JACKKNIFE_GROUPS:
        return {}
    if (n_classes or 0) > _MOST_RANKED_CLASSES:
        outcomes = replace(outcomes, detail=None)
    size = max(_JACKKNIFE_VALUES // (n_classes or 2), 20 * (n_classes or 2))
    sample = np.random.default_rng(0).permutation(n_rows)[:size]
    groups = np.arange(len(sample)) % _JACKKNIFE_GROUPS
    each = [
        scores_of(outcomes.at(sample[groups != group]).counted(n_classes), positive)
        for group in range(_JACKKNIFE_GROUPS)
    ]
    factor = math.sqrt((_JACKKNIFE_GROUPS - 1) * len(sample) / n_rows)
    return {name: factor * float(np.std(values)) for name, values in by_name(each).items()}


def by_name(each: list[Scores]) -> dict[str, list[float]]:
    """The series of each score that all of these have."""
    return {name: [own[name] for own in each] for name in each[0] if all(name in s for s in each)}
