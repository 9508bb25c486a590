"""The score that `fit` prints, and the checks that keep it from flattering the model."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.base import clone

from fewfit.common.messages import InputError, collecting_notices, recording_notices
from fewfit.datasets import Dataset, Folds, LabelledData
from fewfit.datasets.ranks import record_dates
from fewfit.models import AutoModel
from fewfit.scores import SCORES, Outcomes, Scores, intervals_of
from fewfit.scores.measures import mean_scores
from fewfit.workflow.evaluation import Json, class_details, guesses_report
from fewfit.workflow.leaks import telling_columns
from fewfit.workflow.outcomes import Fold, out_of_fold
from fewfit.workflow.predictors import OwnModel
from fewfit.workflow.report import Report, Setting, check_report
from fewfit.workflow.wording import PICKED_ROWS

_FOLDS = 5
_STRETCHES = 4  # the latest ones: an earlier one has too few rows before it to train on
_ENOUGH_ROWS, _ENOUGH_TO_COMPARE = 2_000, 500  # know an accuracy to about 2 points, and to 4
_LEAST_SHARE = 0.05  # of a time limit, for a fold
_COMPARED = ("r2", "rmse", "auc", "accuracy", "log_loss")
_FALSE_ALARM = 0.01  # for each score, the chance that it is steady and taken to wander
_LEAST_LEAKED = 0.9  # AUC or rank correlation: a column that gives the answer away gives more


def assess(
    model: AutoModel,
    data: LabelledData,
    unencoded: LabelledData,
    importances: dict[str, float],
    deadline: float,
) -> tuple[Json | None, Outcomes | None]:
    """Scores on rows that copies of the model did not see, and those copies' answers, or None if
    the rows are too few.

    `data` is what the model was fitted to. Past the deadline, a score takes a single fold.
    """
    if not data.n_labelled:
        return None, None
    if (score := _checked_score(_Tester(model, deadline), data, unencoded, importances)) is None:
        return None, None
    for other in filter(None, map(score.get, ("shuffled", "latest", "without_suspects"))):
        del other["outcomes"]
    return score, score.pop("outcomes")


def fit_report(
    model: AutoModel, data: LabelledData, score: Json | None, outcomes: Outcomes | None
) -> Report:
    """The page of a fit, from the result of `assess`."""
    score, target = dict(score or {}) | guesses_report(model, data), data.target
    if outcomes is not None and target.classes:
        score |= class_details(outcomes, target.classes, target.positive, _FOLDS)
    setting = Setting.of("fit", model, data, outcomes, target.classes)
    return Report(score, setting, [PICKED_ROWS] * bool(score.get("picked")))


def report_fit(model: AutoModel, data: Dataset, path: Path) -> None:
    """Fit a copy of the model, and write the page that `fit --report` would."""
    check_report(path)
    with recording_notices() as notices:
        encoded = data.for_training(getattr(model, "positive", None)).encoded(model.choices)
        model = clone(model).fit(encoded)
        importances = dict(zip(model.columns_, model.feature_importances_, strict=True))
        assessed = assess(model, encoded, data, importances, math.inf)
    fit_report(model, encoded, *assessed).write(path, notices)


def _checked_score(
    tester: "_Tester", data: LabelledData, unencoded: LabelledData, importances: dict[str, float]
) -> Json | None:
    model = tester.model
    with collecting_notices():
        if (report := tester.report(data, _ENOUGH_ROWS)) is None or not isinstance(data, Dataset):
            return report
        assert isinstance(unencoded, Dataset)
        ignored = model.choices.ignore
        names = [use for use in model.columns_ if use.kind == "date" or use in ignored]
        is_shuffled = report["held_out"] == "shuffled"
        if is_shuffled and (dates := record_dates(data.table, names, data.target.rows)):
            dated = replace(data, units=replace(data.units, times=dates[1]))
            report = _with_later_rows(tester, dated, dates[0], report)
            data = dated if report["held_out"] == "later" else data
        if _may_leak(report) and (
            suspects := telling_columns(data, data.features(model.choices), importances)
        ):
            report |= {"suspects": suspects, "without_suspects": None}
            if tester.has_time:
                rest = replace(data, inputs=unencoded.inputs).encoded(
                    model.choices.without(suspects)
                )
                report["without_suspects"] = tester.report(rest, _ENOUGH_TO_COMPARE)
    return report


def _with_later_rows(tester: "_Tester", data: Dataset, column: str, shuffled: Json) -> Json:
    """The report on later rows if that is clearly worse or wanders, or else the shuffled one."""
    folds = tester.folds(data, _ENOUGH_TO_COMPARE)
    if not (tested := _enough(folds, _ENOUGH_TO_COMPARE)):
        return shuffled
    latest = tester.summary(data, tested, ahead=False) | {"order": column}
    names = [n for n in _COMPARED if n in latest["intervals"] and n in shuffled["intervals"]]
    lower = [name for name in names if _is_clearly_worse(name, latest, shuffled)]
    each = [data.target.scores(fold.outcomes) for fold in tested]
    if not (lower or any(_wanders(name, each, latest, shuffled) for name in names)):
        return shuffled | {"latest": latest}
    later = tester.summary(data, [*tested, *folds])
    return later | {"order": column, "lower": lower, "shuffled": shuffled}


def _is_clearly_worse(name: str, report: Json, than: Json) -> bool:
    better = int(not SCORES[name].is_error)  # the end of an interval
    reaches = (
        report["intervals"][name][better] - report[name],
        than["intervals"][name][1 - better] - than[name],
    )
    return bool((than[name] - report[name]) * (2 * better - 1) > math.hypot(*reaches))


def _wanders(name: str, stretches: list[Scores], latest: Json, shuffled: Json) -> bool:
    """Whether stretches of time lie farther from the shuffled score than their rows explain."""
    pooled, other = (np.ptp(own["intervals"][name]) / 4 for own in (latest, shuffled))
    apart = np.array([scores[name] - shuffled[name] for scores in stretches if name in scores])
    variance = len(apart) * pooled**2 + other**2
    return bool(apart @ apart > stats.chi2.isf(_FALSE_ALARM, len(apart)) * variance)


def _may_leak(report: Json) -> bool:
    if (outcomes := report["outcomes"]).n_classes:
        return bool(report.get("auc", 1) >= _LEAST_LEAKED)
    truth, predicted = stats.rankdata([outcomes.truth, outcomes.predicted], axis=1)
    return bool(np.var(truth - predicted) <= 2 * (1 - _LEAST_LEAKED) * np.var(truth))  # Spearman


def _enough(folds: Iterator[Fold], n_rows: float) -> list[Fold]:
    """The next folds, until they have tested so many units."""
    taken = []
    for fold in folds:
        taken.append(fold)
        if (n_rows := n_rows - fold.outcomes.n_units) <= 0:
            break
    return taken


@dataclass(frozen=True)
class _Tester:
    model: AutoModel
    deadline: float

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def report(self, data: LabelledData, n_rows: int) -> Json | None:
        """On enough rows, or on every stretch of time, since those differ by more than chance."""
        folds = self.folds(data, n_rows)
        tested = list(folds) if data.units.is_ordered else _enough(folds, n_rows)
        return self.summary(data, tested) if tested else None

    def folds(self, data: LabelledData, n_rows: int) -> Iterator[Fold]:
        """One fold, and more while there is time. They pass over picked rows where they can."""
        count, units = _FOLDS, data.units
        if isinstance(data, Dataset) and (units.is_grouped or units.is_ordered):
            count = int(np.clip(units.take(data.target.rows).most_folds, 2, _FOLDS))
        planned = _STRETCHES if units.is_ordered else min(count, count * n_rows / data.n_labelled)
        model = clone(self.model)
        if model.time_limit:
            seconds = (self.deadline - time.monotonic()) / (math.ceil(planned) + 1)
            model.time_limit = max(seconds, _LEAST_SHARE * model.time_limit)
        wanted = Folds(count, seed=model.random_state, avoid_picked=True, latest_first=True)
        folds = out_of_fold(OwnModel(model), data, wanted)
        try:
            for fold in islice(folds, _STRETCHES if units.is_ordered else None):
                yield fold
                if not self.has_time:
                    return
        except InputError:  # a fold has too few rows to train on
            return

    def summary(self, data: LabelledData, folds: list[Fold], ahead: bool = True) -> Json:
        """Of all rows together, or of stretches the mean, with an interval for the one `ahead`."""
        outcomes, units = Outcomes.joined(fold.outcomes for fold in folds), data.units
        target, aim = data.target, getattr(self.model, "scoring", None)
        parts = [fold.outcomes for fold in folds] if units.is_ordered else [outcomes]
        scores = mean_scores(each := [target.scores(part, aim) for part in parts])
        kind = "later" if units.is_ordered else "groups" if units.is_grouped else "shuffled"
        return {
            "outcomes": Outcomes.of_stretches(parts) if len(parts) > 1 else outcomes,
            "rows": len(outcomes.truth),
            "units": outcomes.n_units,
            "held_out": kind,
            "picked": any(fold.test.picked for fold in folds),
            **scores,
            "intervals": intervals_of(
                outcomes, scores, target.positive, each if ahead else (), ahead
            ),
            "baseline": mean_scores([target.baseline(part, aim) for part in parts]),
        }
