"""The one path from DATA to a model file, which `fit` and `train` share."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fewfit import workflow
from fewfit.cli.opening import Opened, opened
from fewfit.cli.options import TrainOptions
from fewfit.common.messages import InputError, parameter, recording_notices, with_flags
from fewfit.datasets import LabelledData
from fewfit.datasets.ranks import with_units
from fewfit.models import MODELS, AutoClassifier, AutoModel
from fewfit.models.methods import Settings
from fewfit.storage import save
from fewfit.workflow import DataOptions, check_output
from fewfit.workflow.evaluation import guesses_report

# By these shares of a time limit the model is to be done, and then the columns' importances.
_MODEL_SHARE, _IMPORTANCES_SHARE = 0.6, 0.7


def check_settings(training: TrainOptions, scheduler: str | None) -> None:
    """Refuse a model's settings before any data is read, or any scheduler sought."""
    settings = Settings.of(AutoClassifier(**training.settings()))
    settings.check(training.task or "classification", scheduler is not None)


def model_for(dataset: Opened, training: TrainOptions) -> AutoModel:
    """The unfitted model for this data's task."""
    target, settings = dataset.data.target, training.settings()
    model = MODELS[target.task](**dataset.columns.parameters())
    if guesses := getattr(dataset.data, "guesses", None):
        settings["guesses"] = guesses.column
    for name in settings.keys() - model.get_params():
        if settings.pop(name) != "accuracy":
            raise InputError(
                f"{parameter(name)} is for classes, and {target.name!r} is read as an "
                "amount; leave it out, or pass --task classification."
            )
    return model.set_params(**settings)


def fit_and_save(
    data: Path,
    label_files: Sequence[Path] | None,
    output: Path,
    options: DataOptions,
    scheduler: str | None,
    training: TrainOptions,
    assess: bool,
    group: str | None = None,
    order: str | None = None,
    page: Path | None = None,
) -> dict[str, Any]:
    """Write the model, and return its report. With `assess`, that has importances and a score."""
    check_output(output, [data, *(label_files or ()), options.vectors], options.target)
    check_settings(training, scheduler)
    workflow.check_report(page, [data, *(label_files or ()), output])
    with recording_notices() as notices, opened(data, label_files, options, scheduler) as given:
        model, limit = model_for(given, training), training.time_limit
        dataset = unencoded = with_units(given.data, group, order)
        start = time.monotonic()
        if assess:  # the folds share the model's features
            dataset = dataset.for_training(training.positive).encoded(model.choices)
            model.set_params(time_limit=limit and _MODEL_SHARE * limit)
        model.fit(dataset).set_params(time_limit=limit)
        report = {"model": str(output), **_report(model, dataset, time.monotonic() - start)}
        if assess:
            report["columns"] = _with_importances(model, report["columns"], start)
            importances = {column["name"]: column["importance"] for column in report["columns"]}
            deadline = start + (limit or math.inf)
            assessed = workflow.assess(model, dataset, unencoded, importances, deadline)
            report["score"] = assessed[0]
        save(model, output)
        if page:
            workflow.fit_report(model, dataset, *assessed).write(page, notices)
    return report


def _report(model: AutoModel, data: LabelledData, seconds: float) -> dict[str, Any]:
    return {
        "method": model.method_,
        "reason": model.reason_,
        "task": data.target.task,
        "target": data.target.name,
        "rows": len(data.table),
        "labelled": data.n_labelled,
        "picked": data.picked,
        **(_classes(model) if isinstance(model, AutoClassifier) else {}),
        "features": model.transform_.scaler_.n_features_in_,
        "seconds": seconds,
        "columns": _columns(model, data),
        **guesses_report(model, data),
        "levels": getattr(model.estimator_, "levels_", []),
    }


def _classes(model: AutoClassifier) -> dict[str, Any]:
    return {"classes": model.classes, "positive": model.positive_}


def _columns(model: AutoModel, data: LabelledData) -> list[dict[str, Any]]:
    """What became of each column of the file that was on offer, and of the ID."""
    if not model.transform_.names_:
        return []
    columns = {
        use.name: {
            "name": use.name,
            "kind": use.kind,
            "note": with_flags(use.note),
            "features": use.n_features,
        }
        for use in model.columns_
    }
    if data.id_column and data.id_column not in columns and not _is_only_text(model):
        id_use = {"name": data.id_column, "kind": "left out", "note": "--id", "features": 0}
        columns[data.id_column] = id_use
    if (group := columns.get(data.units.group_column or "")) and not group["features"]:
        group["note"] = "--group"
    if (guesses := getattr(data, "guesses", None)) and guesses.column in columns:
        columns[guesses.column]["note"] = "--guesses"
    in_order = [columns.pop(name) for name in data.table.columns if name in columns]
    return [*in_order, *columns.values()]


def _is_only_text(model: AutoModel) -> bool:
    return all(use.kind == "text" for use in model.columns_)


def _with_importances(
    model: AutoModel, columns: list[dict[str, Any]], start: float
) -> list[dict[str, Any]]:
    limit, importances = model.time_limit or math.inf, {}
    if columns:
        shares = model.importances_by(start + _IMPORTANCES_SHARE * limit).tolist()
        importances = {use.name: share for use, share in zip(model.columns_, shares, strict=True)}
    return [c | {"importance": importances.get(c["name"], 0.0)} for c in columns]
