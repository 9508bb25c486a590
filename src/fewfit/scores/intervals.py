"""95% intervals of scores, for the chance in which rows were tested."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special, stats

from fewfit.scores.measures import SCORES, Scores, by_name, scores_of, sought_class
from fewfit.scores.outcomes import Outcomes

_Z = float(stats.norm.ppf(0.975))
_JACKKNIFE_PARTS, _FEWEST_ROWS = 20, 10
_JACKKNIFE_VALUES = 100_000  # a larger sample would pin the standard error no better
_MOST_RANKED_CLASSES = 100  # in a jackknife, which sorts the rows once for each class and part
_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_ANSWER_THRESHOLDS = (0.0, *_THRESHOLDS[4:], 0.99)


def intervals_of(
    outcomes: Outcomes,
    scores: Scores,
    positive: int | None = None,
    stretches: Sequence[Scores] = (),
    ahead: bool = False,
) -> dict[str, list[float]]:
    """The intervals around `scores`.

    A share of independent rows gets Wilson's interval. Other scores take their standard error from
    a jackknife over whole units: those between 0 and 1 as Wilson's interval of the same error, the
    rest as Student's. Scores that are means over `stretches` of time also take those as units, and
    with `ahead` the interval is that of the next stretch.
    """
    if outcomes.n_units == len(outcomes.truth):
        outcomes = replace(outcomes, units=None)
    series = by_name(stretches) if len(stretches) > 1 else {}
    trials, fewest = _trials(outcomes, sought_class(outcomes, positive))
    halves, intervals = _half_widths(outcomes, positive, scores), {}
    for name, score in scores.items():
        if name not in halves and name not in trials:
            continue
        is_plain = name in trials and outcomes.units is None
        half = 0 if is_plain else halves.get(name, 0)
        if name in series:
            half = max(half, _half_width_in_time(series[name], halves.get(name, 0), ahead))
        if SCORES[name].is_error:
            intervals[name] = [max(score - half, 0.0), score + half]
        elif name == "r2":
            intervals[name] = [score - half, min(score + half, 1.0)]
        else:  # a perfect score shows no error, and is as sure as its rarest class is large
            spread = score * (1 - score) * _Z**2
            count = spread / half**2 if spread * half else np.inf if is_plain else fewest
            intervals[name] = wilson_interval(score, min(count, trials.get(name, np.inf)))
    return intervals


def wilson_interval(share: float, trials: float) -> list[float]:
    """The 95% interval of a share that was seen in so many trials, which need not be whole."""
    pull = _Z**2 / float(trials)
    centre, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (float(centre + side * reach) / (1 + pull) for side in (-1, 1))
    return [min(max(low, 0.0), share), max(min(high, 1.0), share)]


def threshold_table(outcomes: Outcomes, sought: int) -> list[dict[str, Any]]:
    """For each threshold: the rows that reach it, their precision with its interval, and recall."""
    is_sought, probabilities = outcomes.truth == sought, np.asarray(outcomes.detail)[:, sought]
    table = []
    for threshold in _THRESHOLDS:
        flagged = probabilities >= threshold
        hits, (precision, interval) = is_sought[flagged], _share(is_sought, outcomes, flagged)
        table.append(
            {
                "threshold": threshold,
                "flagged": len(hits),
                "precision": precision,
                "precision_interval": interval,
                "recall": float(hits.sum() / is_sought.sum()) if is_sought.any() else None,
            }
        )
    return table


def answer_table(outcomes: Outcomes, trained_share: float = 1.0) -> list[dict[str, Any]]:
    """For each threshold: the rows whose likeliest class reaches it, and how often it is right.

    Models of folds had only a share of the labels, and errors can fall as fast as one over their
    count. So each interval reaches as much higher, to hold for the model that has them all.
    """
    probabilities = np.asarray(outcomes.detail)
    is_right, best = probabilities.argmax(axis=1) == outcomes.truth, probabilities.max(axis=1)
    table = []
    for threshold in _ANSWER_THRESHOLDS:
        if 0 < threshold <= 1 / probabilities.shape[1]:  # which every row reaches
            continue
        is_answered = best >= threshold
        line: dict[str, Any] = {"threshold": threshold, "rows": int(is_answered.sum())}
        line["answered"], line["answered_interval"] = _share(is_answered, outcomes, slice(None))
        line["accuracy"], line["accuracy_interval"] = _share(is_right, outcomes, is_answered)
        for ends in filter(None, (line["answered_interval"], line["accuracy_interval"])):
            ends[1] /= ends[1] + (1 - ends[1]) * trained_share
        table.append(line)
    return table


def _share(hits: Any, outcomes: Outcomes, among: Any) -> tuple[float | None, list[float] | None]:
    """The share of hits among some rows, and Clopper and Pearson's interval.

    Wilson's would end too low where only a few rows miss, as at every high threshold.
    """
    if not len(hits := hits[among]):
        return None, None
    units = None if outcomes.units is None else outcomes.units[among]
    share, trials = float(hits.mean()), _effective_trials(hits, units)
    right, wrong = share * trials, (1 - share) * trials
    low = special.betaincinv(right, wrong + 1, 0.025) if right else 0
    high = special.betaincinv(right + 1, wrong, 0.975) if wrong else 1
    return share, [float(low), float(high)]


def _half_width_in_time(values: list[float], of_rows: float, ahead: bool) -> float:
    """The next stretch differs from the mean by as much as the rows' chance leaves unexplained."""
    count, variance = len(values), np.var(values, ddof=1)
    drift = max(0, variance - count * (of_rows / 2) ** 2)
    return float(stats.t.ppf(0.975, count - 1) * np.sqrt(variance / count + ahead * drift))


def _effective_trials(hits: Any, units: Any) -> float:
    """So many independent trials would give a share the variance that it has among these units."""
    if units is None:
        return len(hits)
    deviations = np.bincount(units, hits - hits.mean())
    if not deviations.any():
        return len(np.unique(units))
    return min(len(hits), hits.var() * len(hits) ** 2 / (deviations @ deviations))


def _trials(outcomes: Outcomes, sought: int | None) -> tuple[dict[str, int], int]:
    """The rows behind each score that is a share of rows, and the units of the rarest class."""
    units = outcomes.units
    if outcomes.counts is None:
        return {"interval_coverage": len(outcomes.truth)}, outcomes.n_units
    sizes = outcomes.counts.sum(axis=1)
    trials = {"accuracy": sizes.sum()}
    if sought is not None:
        trials |= {"sensitivity": sizes[sought], "specificity": sizes.sum() - sizes[sought]}
    if units is not None:
        sizes = np.bincount(np.unique(units * len(sizes) + outcomes.truth) % len(sizes))
    return trials, sizes[sizes > 0].min()


def _half_widths(outcomes: Outcomes, positive: int | None, scores: Scores) -> Scores:
    """By leaving out each part of the units in turn. A score that a rest lacks gets none."""
    n_rows, n_classes = len(outcomes.truth), outcomes.n_classes
    units = np.arange(n_rows) if outcomes.units is None else outcomes.units
    distinct, units = np.unique(units, return_inverse=True)
    if n_rows < _FEWEST_ROWS or (n_parts := min(_JACKKNIFE_PARTS, len(distinct))) < 2:
        return {}
    if (n_classes or 0) > _MOST_RANKED_CLASSES:
        outcomes = replace(outcomes, detail=None)
    size = max(_JACKKNIFE_VALUES // (n_classes or 2), 20 * (n_classes or 2))
    n_sampled = int(np.clip(len(distinct) * size / n_rows, n_parts, len(distinct)))
    turns = np.random.default_rng(0).permutation(len(distinct))[units]
    also = next((name for name in scores if name in SCORES and not SCORES[name].is_reported), None)
    rests = [(turns < n_sampled) & (turns % n_parts != part) for part in range(n_parts)]
    each = [scores_of(outcomes.at(rest).counted(n_classes), positive, also) for rest in rests]
    factor = stats.t.ppf(0.975, n_parts - 1) * np.sqrt((n_parts - 1) * n_sampled / len(distinct))
    return {name: float(factor * np.std(values)) for name, values in by_name(each).items()}
