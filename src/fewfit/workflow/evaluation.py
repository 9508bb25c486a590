"""How good a model is: on labelled rows, or by cross-validation."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from fewfit.common.arrays import Indices
from fewfit.common.checks import check_count, draw_seed
from fewfit.common.messages import InputError, listing, notify, parameter, recording_notices
from fewfit.common.plotting import check_drawable
from fewfit.datasets import Dataset, Folds, LabelledData, with_guesses
from fewfit.datasets.ranks import with_units
from fewfit.datasets.target import Classes
from fewfit.models import AutoModel
from fewfit.scores import (
    Outcomes,
    Scores,
    answer_table,
    baseline_of,
    intervals_of,
    scores_of,
    threshold_table,
)
from fewfit.scores.measures import by_name, mean_scores
from fewfit.tables import match_class
from fewfit.workflow import plots
from fewfit.workflow.outcomes import Predictor, out_of_fold, outcomes_of
from fewfit.workflow.predictors import OwnModel, comparable, predictor_and_data
from fewfit.workflow.report import Report, Setting, check_report
from fewfit.workflow.wording import PICKED_ROWS

Json = dict[str, Any]


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    positive: Any = None,
    plot: str | PathLike[str] | None = None,
    report: str | PathLike[str] | None = None,
) -> Report:
    """Score a fitted model on the rows of X that have a label in y.

    Parameters
    ----------
    model : a classifier or a regressor, of fewfit or of any scikit-learn kind
    positive : class
        The one that F1, average precision, the thresholds and the plot are about. Of two classes,
        it is by default 1, true or yes where they are such a pair, and else the rarer.
    plot : path
        Draw the precision-recall and calibration curves there, or for amounts the predictions.
    report : path
        Write one .html page to hand on. A notebook displays the result as that page.

    Returns
    -------
    dict
        What `fewfit evaluate --json` prints: `rows`, each score, their `intervals`, the `baseline`
        of one answer for all rows, and for classes `per_class`, `confusion_matrix`, `thresholds`.
    """
    check_drawable(plot)
    check_report(report)
    with recording_notices() as notices:
        result = Report(*_evaluated(model, X, y, positive, plot), notices)
    if report is not None:
        result.write(report)
    return result


def _evaluated(model: Any, X: Any, y: Any, positive: Any, plot: Any) -> tuple[Json, Setting]:
    predictor, data = predictor_and_data(model, X, y)
    check_is_fitted(model)
    if isinstance(data, Dataset):
        data.require_labels()
    classes, codes = predictor.classes, None
    if classes is not None:
        classes, codes = _in_terms_of(
            classes, getattr(model, "singled_out_", None), data.target.classes
        )
    named = _named(classes, getattr(model, "positive_", None) if positive is None else positive)
    if isinstance(data, Dataset):
        data = _with_copies(model, data, X)
    outcomes = outcomes_of(predictor, data, classes, codes)
    sought = Classes("", outcomes.truth, classes).positive if classes and named is None else named
    if isinstance(model, AutoModel) and model.trained_on_ is not None:
        _warn_of_overlap(model.trained_on_.overlap(outcomes.hashes))
    if data.picked:
        notify(PICKED_ROWS)
    scores = scores_of(outcomes, sought)
    details = _details(outcomes, scores, classes, sought, plot)
    if classes is not None:
        details |= class_details(outcomes, classes, sought)
    setting = Setting.of("evaluate", model, data, outcomes, classes)
    return {"rows": data.n_labelled, **scores, **details}, setting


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
    report: str | PathLike[str] | None = None,
    random_state: Any = 0,
) -> Report:
    """Estimate a model's scores from copies that are fitted without the rows they are tested on.

    Parameters
    ----------
    model : a classifier or a regressor, of fewfit or of any scikit-learn kind
    groups : a column's name, or a value for each row
        Rows of one group, such as a patient, stay in one fold, as copies of a row always do. For
        fewfit's models that column is no feature, unless `keep` names it.
    order : a column's name, "row", or a number or date for each row
        Each fold tests on rows later than all that it trains on. There is then one repeat.
    folds, repeats : int
        Without `groups` or `order`, folds are shuffled and keep the classes' shares.
    plot, report : as for `evaluate`

    Returns
    -------
    dict
        What `fewfit cv --json` prints: that of `evaluate`, with each score's mean over the folds,
        its `std`, and `each_fold`.
    """
    check_count("folds", folds, least=2)
    check_count("repeats", repeats)
    check_drawable(plot)
    check_report(report)
    seed = random_state if isinstance(random_state, int) else draw_seed(random_state)
    with recording_notices() as notices:
        predictor, data = predictor_and_data(model, X, y)
        if isinstance(model, AutoModel):
            data = with_guesses(data, model.guesses)
        data = with_units(data, groups, order, None if X is data else X)
        wanted = Folds(folds, 1 if data.units.is_ordered else repeats, seed)
        result = Report(*_cross_validated(*_prepared(predictor, data, X), wanted, plot), notices)
    if report is not None:
        result.write(report)
    return result


def _cross_validated(
    predictor: Predictor, data: LabelledData, wanted: Folds, plot: Any
) -> tuple[Json, Setting]:
    results, folds = [], wanted.n_folds
    for last in out_of_fold(predictor, data, wanted):
        results.append(last._replace(model=None))  # the models together could fill the memory
    if data.picked:
        notify(PICKED_ROWS)
    classes, sought = data.target.classes or None, data.target.positive
    each = [
        data.target.scores(fold.outcomes)
        | {"train_seconds": fold.train_seconds, "predict_seconds": fold.predict_seconds}
        for fold in results
    ]
    means = mean_scores(each)
    once = Outcomes.joined(fold.outcomes for fold in results[:folds])  # repeats add no new rows
    stretches = each if data.units.is_ordered else ()
    details = _details(once, means, classes, sought, plot, stretches)
    if classes is not None:
        tabled = Outcomes.of_stretches(fold.outcomes for fold in results) if stretches else once
        details |= class_details(tabled, classes, sought, folds)
        details |= _by_class(classes, sum(fold.outcomes.counts for fold in results))
    return {
        "rows": data.n_labelled,
        "folds": folds,
        "repeats": wanted.repeats,
        **means,
        "std": {name: statistics.stdev(values) for name, values in by_name(each).items()},
        **details,
        **guesses_report(last.model, data),
        "each_fold": each,
    }, Setting.of("cv", last.model, data, once, classes)


def guesses_report(model: Any, data: LabelledData) -> Json:
    """Under the key `guesses`, if the data has any: how good they proved, and the model's trust."""
    if not (isinstance(data, Dataset) and data.guesses):
        return {}
    agreement, trust = data.guesses.agreement(data.target), model.trust_
    use = f"The model gives them a trust of {trust:.2f}, on a scale from 0 to 1"
    if not trust:
        use = "They add nothing to the labels, so the model does not use them"
    elif agreement.score is None:
        use += ", which is only presumed"
    elif data.picked:
        use += "; picks go where they are in doubt, so other rows may agree more"
    figures = {"column": data.guesses.column, **agreement._asdict(), "trust": trust}
    return {"guesses": figures | {"sentence": f"{agreement.sentence} {use}."}}


def _with_copies(model: Any, data: Dataset, X: Any) -> Dataset:
    """The rows to score, with those that are copies to this fitted model made units."""
    if not isinstance(model, AutoModel):
        return data.with_copies(comparable(X))
    data = data if data.n_labelled == len(data.table) else data.take(data.target.rows)
    features = model.transform_.encode(data.inputs)
    return replace(data, inputs=features).with_copies(features)


def _prepared(predictor: Predictor, data: LabelledData, X: Any) -> tuple[Predictor, LabelledData]:
    """The model and data of a cross-validation, with what all folds must agree on decided.

    That is the positive class, which rows are copies, and which columns are IDs: a counter with
    gaps no longer looks like one.
    """
    if not isinstance(predictor, OwnModel):
        assert isinstance(data, Dataset)
        return predictor, data.for_training().with_copies(comparable(X))
    model = clone(predictor.model)
    data = data.for_training(getattr(model, "positive", None))
    features = data.features(model.choices)
    model.set_params(**model.choices.settled_by(features.transform).parameters())
    if isinstance(data, Dataset) and data.guesses:  # so that the folds can share a model of them
        data = replace(data, inputs=features)
    return OwnModel(model), data.with_copies(features)


def _named(classes: list[str] | None, positive: Any) -> int | None:
    """The position of the class that thresholds are about, if one was named."""
    if positive is None:
        return None
    if classes is None:
        raise InputError(
            f"{parameter('positive')} is for classes, and this model predicts an amount."
        )
    if (name := match_class(str(positive), classes)) is None:
        raise InputError(
            f"The model has no class {positive!r}; "
            f"give {parameter('positive')} one of: {listing(classes)}."
        )
    return classes.index(name)


def _details(
    outcomes: Outcomes,
    scores: Scores,
    classes: list[str] | None,
    sought: int | None,
    plot: Any,
    stretches: Sequence[Scores] = (),
) -> Json:
    """The intervals and the baseline. Draws the plot on the way."""
    if plot is not None:
        plots.draw(outcomes, classes, sought, plot)
    intervals = intervals_of(outcomes, scores, sought, stretches)
    return {"intervals": intervals, "baseline": baseline_of(outcomes, sought)}


def class_details(
    outcomes: Outcomes, classes: list[str], sought: int | None, n_folds: float = np.inf
) -> Json:
    """How each class fares, and each threshold."""
    details = _by_class(classes, outcomes.counts)
    if outcomes.detail is None:
        return details
    answers = answer_table(outcomes, 1 - 1 / n_folds)
    if sought is None:
        return details | {"thresholds": answers}
    flagged = threshold_table(outcomes, sought)
    return details | {"positive": classes[sought], "thresholds": flagged, "answers": answers}


def _by_class(classes: list[str], counts: Any) -> Json:
    """Each class's rows, recall and precision, and the confusion matrix."""
    by_value = np.argsort(pd.to_numeric(np.array(classes), errors="coerce"), kind="stable")
    classes, counts = [classes[at] for at in by_value], counts[np.ix_(by_value, by_value)]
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
