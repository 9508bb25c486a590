"""How good a model is: on labelled rows, or by cross-validation."""

import statistics
import time
from collections.abc import Iterator
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fewfit.common.arrays import Indices
from fewfit.common.checks import check_count, draw_seed
from fewfit.common.messages import InputError, collecting_notices, listing, notify, parameter
from fewfit.common.plotting import check_drawable
from fewfit.common.progress import report
from fewfit.datasets import Dataset, Folds, LabelledData
from fewfit.datasets.folds import TooFewRows
from fewfit.datasets.ranks import ranks_of
from fewfit.models import AutoModel
from fewfit.scores import Outcomes, baseline_of, intervals_of, scores_of, threshold_table
from fewfit.scores.measures import by_name
from fewfit.tables import match_class
from fewfit.workflow import plots
from fewfit.workflow.outcomes import Predictor, outcomes_of
from fewfit.workflow.predictors import OwnModel, predictor_and_data

Report = dict[str, Any]

PICKED_ROWS = "Picked rows are no fair sample: scores on them do not estimate accuracy on the rest."
_ENOUGH_TEST_ROWS = 2_000  # know an accuracy to about 2 points


class FoldResult(NamedTuple):
    outcomes: Outcomes
    picked: bool
    train_seconds: float
    predict_seconds: float


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    positive: Any = None,
    plot: str | PathLike[str] | None = None,
) -> Report:
    """Score a fitted model on the rows of X that have a label in y.

    Parameters
    ----------
    model : a classifier or a regressor, of fewfit or of any scikit-learn kind
    positive : class
        The one that F1, average precision, the thresholds and the plot are about. Of two classes,
        it is by default the second.
    plot : path
        Draw the precision-recall and calibration curves there, or for amounts the predictions.

    Returns
    -------
    dict
        What `fewfit evaluate --json` prints: `rows`, each score, their `intervals`, the `baseline`
        of one answer for all rows, and for classes `per_class`, `confusion_matrix`, `thresholds`.
    """
    check_drawable(plot)
    predictor, data = predictor_and_data(model, X, y)
    check_is_fitted(model)
    if isinstance(data, Dataset):
        data.require_labels()
    classes, codes = predictor.classes, None
    if classes is not None:
        classes, codes = _in_terms_of(
            classes, getattr(model, "singled_out_", None), data.target.classes
        )
    sought = _sought(classes, getattr(model, "positive_", None) if positive is None else positive)
    outcomes = outcomes_of(predictor, data, classes, codes)
    if isinstance(model, AutoModel) and model.trained_on_ is not None:
        _warn_of_overlap(model.trained_on_.overlap(outcomes.hashes))
    if data.picked:
        notify(PICKED_ROWS)
    scores = scores_of(outcomes, sought)
    details = _details(outcomes, scores, classes, sought, plot)
    return {"rows": data.n_labelled, **scores, **details}


def cross_validate(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Any = None,
    order: Any = None,
    *,
    folds: int = 5,
    repeats: int = 5,
    plot: str | PathLike[str] | None = None,
    random_state: Any = 0,
) -> Report:
    """Estimate a model's scores from copies that are fitted without the rows they are tested on.

    Parameters
    ----------
    model : a classifier or a regressor, of fewfit or of any scikit-learn kind
    groups : a column's name, or a value for each row
        Rows of one group, such as a patient, stay in one fold.
    order : a column's name, "row", or a number or date for each row
        Each fold tests on rows later than all that it trains on. There is then one repeat.
    folds, repeats : int
        Without `groups` or `order`, folds are shuffled and keep the classes' shares.

    Returns
    -------
    dict
        What `fewfit cv --json` prints: that of `evaluate`, with each score's mean over the folds,
        its `std`, and `each_fold`.
    """
    check_count("folds", folds, least=2)
    check_count("repeats", repeats)
    check_drawable(plot)
    if groups is not None and order is not None:
        raise InputError(f"Give {parameter('groups')} or {parameter('order')}, not both.")
    predictor, data = predictor_and_data(model, X, y)
    groups, order = (ranks_of(X, data, *pair) for pair in ((groups, "groups"), (order, "order")))
    repeats = repeats if order is None else 1
    seed = random_state if isinstance(random_state, int) else draw_seed(random_state)
    predictor, data = _prepared(predictor, data, settle_columns=True)
    results = list(_fold_results(predictor, data, Folds(folds, repeats, seed, groups, order)))
    if data.picked:
        notify(PICKED_ROWS)
    sought = data.target.positive
    each = [
        scores_of(fold.outcomes, 1 if sought is None else sought)
        | {"train_seconds": fold.train_seconds, "predict_seconds": fold.predict_seconds}
        for fold in results
    ]
    series = by_name(each)
    means = {name: statistics.fmean(values) for name, values in series.items()}
    classes = data.target.classes if data.target.task == "classification" else None
    once = Outcomes.joined(fold.outcomes for fold in results[:folds])  # repeats add no new rows
    details = _details(once, means, classes, sought, plot)
    if classes is not None:
        details |= _by_class(classes, sum(fold.outcomes.counts for fold in results))
    return {
        "rows": data.n_labelled,
        "folds": folds,
        "repeats": repeats,
        **means,
        "std": {name: statistics.stdev(values) for name, values in series.items()},
        **details,
        "each_fold": each,
    }


def held_out_scores(
    model: AutoModel, data: LabelledData, seed: int, fold_seconds: float | None = None
) -> Report | None:
    """A quick report on rows that copies of the model did not see, or None if they are too few.

    It runs 5 folds, or as many as test enough rows, and passes over picked rows where it can.
    """
    model = clone(model).set_params(time_limit=fold_seconds)
    predictor, data = _prepared(OwnModel(model), data, settle_columns=False)
    results: list[FoldResult] = []
    with collecting_notices():
        try:
            for fold in _fold_results(predictor, data, Folds(seed=seed, avoid_picked=True)):
                results.append(fold)
                if sum(len(fold.outcomes.truth) for fold in results) >= _ENOUGH_TEST_ROWS:
                    break
        except TooFewRows:
            return None
    outcomes = Outcomes.joined(fold.outcomes for fold in results)
    positive = 1 if data.target.positive is None else data.target.positive
    scores = scores_of(outcomes, positive)
    return {
        "rows": len(outcomes.truth),
        "picked": any(fold.picked for fold in results),
        **scores,
        "intervals": intervals_of(outcomes, scores, positive),
        "baseline": baseline_of(outcomes, positive),
    }


def _prepared(
    predictor: Predictor, data: LabelledData, settle_columns: bool
) -> tuple[Predictor, LabelledData]:
    """The model and data of a cross-validation, with what all folds must agree on decided.

    That is `positive`, and which columns are IDs: a counter with gaps no longer looks like one.
    """
    if not isinstance(predictor, OwnModel):
        return predictor, data.for_training()
    model = clone(predictor.model)
    data = data.for_training(getattr(model, "positive", None))
    if data.target.task == "classification":
        model.set_params(positive=None)
    if settle_columns:
        transform = data.features(model.choices).transform
        model.set_params(**model.choices.settled_by(transform).parameters())
    return OwnModel(model), data


def _fold_results(predictor: Predictor, data: LabelledData, folds: Folds) -> Iterator[FoldResult]:
    classes = data.target.classes if data.target.task == "classification" else None
    for done, (training, test) in enumerate(data.split(folds)):
        report("Folds", done, folds.n_folds * folds.repeats)
        with collecting_notices():
            start = time.perf_counter()
            fitted = predictor.fitted(training)
            trained = time.perf_counter()
            outcomes = outcomes_of(fitted, test, classes)
        yield FoldResult(outcomes, test.picked, trained - start, time.perf_counter() - trained)


def _sought(classes: list[str] | None, positive: Any) -> int | None:
    """The class that thresholds are about, if there is one."""
    if classes is None and positive is not None:
        raise InputError(
            f"{parameter('positive')} is for classes, and this model predicts an amount."
        )
    if classes is None or (positive is None and len(classes) != 2):
        return None
    if positive is None:
        return 1
    if (name := match_class(str(positive), classes)) is None:
        raise InputError(
            f"The model has no class {positive!r}; "
            f"give {parameter('positive')} one of: {listing(classes)}."
        )
    return classes.index(name)


def _details(
    outcomes: Outcomes,
    scores: dict[str, float],
    classes: list[str] | None,
    sought: int | None,
    plot: Any,
) -> Report:
    """All of a report but its scores."""
    details: Report = {
        "intervals": intervals_of(outcomes, scores, sought),
        "baseline": baseline_of(outcomes, sought),
    }
    if classes is not None:
        details |= _by_class(classes, outcomes.counts)
        if sought is not None and outcomes.detail is not None:
            details["positive"] = classes[sought]
            details["thresholds"] = threshold_table(outcomes, sought)
    if plot is not None:
        plots.draw(outcomes, classes, sought, plot)
    return details


def _by_class(classes: list[str], counts: Any) -> Report:
    """Each class's rows, recall and precision, and the confusion matrix."""
    totals = (sums.tolist() for sums in (np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)))
    per_class = {
        name: {
            "rows": true,
            "recall": hits / true if true else None,
            "precision": hits / said if said else None,
        }
        for name, hits, true, said in zip(classes, *totals, strict=True)
    }
    return {"classes": classes, "per_class": per_class, "confusion_matrix": counts.tolist()}


def _in_terms_of(
    known: list[str], positive: str | None, labels: list[str]
) -> tuple[list[str], Indices]:
    """The model's classes and then any others, and the position among them of each label."""
    matches = {
        name: match_class(name, known if positive is None else [positive]) for name in labels
    }
    for name, match in matches.items():
        if match not in (name, None):
            notify(f"Label {name!r} counts as the model's class {match!r}.")
    if positive is not None:
        code = known.index(positive)
        return known, np.array([code if match else 1 - code for match in matches.values()])
    unknown = [name for name, match in matches.items() if match is None]
    if len(unknown) == len(matches):
        raise InputError(
            f"The labels ({listing(unknown, 5)}) are none of the model's ({listing(known, 5)}); "
            "give the column that it was trained on."
        )
    if unknown:
        notify(f"The model was never trained on {listing(unknown)}, so it gets those rows wrong.")
    classes = known + unknown
    return classes, pd.Index(classes).get_indexer(
        [match or name for name, match in matches.items()]
    )


def _warn_of_overlap(share: float) -> None:
    if share >= 0.005:
        notify(
            f"The model was trained on {share:.0%} of these rows, so the scores flatter it; "
            "evaluate on other rows, or cross-validate."
        )
    elif share:
        notify("The model was trained on a few of these rows, so the scores flatter it a little.")
