"""The files that the Download button offers."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np

from fewfit.common.messages import InputError
from fewfit.datasets import Dataset
from fewfit.labelling.session import Session
from fewfit.models import AutoModel
from fewfit.storage import save
from fewfit.tables import write_batch
from fewfit.workflow import Wanted, report_fit, write_predictions


def _model_for(session: Session, data: Dataset, **settings: str) -> AutoModel:
    pool = session.pool
    if not (pool.has_enough_labels(data) or data.guesses):
        needed = "a few different amounts" if pool.has_amounts else "labels in at least two classes"
        raise InputError(f"A model needs {needed}.")
    return pool.new_model(**settings)


def _stem(session: Session) -> str:
    """A folder's name, or a file's without its extension."""
    name = session.pool.name
    return name if session.items.has_images else PurePath(name.removesuffix(".gz")).stem


def _write_model(session: Session, data: Dataset, folder: Path) -> Path:
    save(_model_for(session, data).fit(data), path := folder / f"{_stem(session)}.fewfit")
    return path


def _write_svm(session: Session, data: Dataset, folder: Path) -> Path:
    """The model of `train`, which learns from true labels alone."""
    if session.pool.has_amounts:
        raise InputError("The SVM is for classes.")
    if data.guesses:
        data = replace(data, inputs=data.inputs.without([data.guesses.column]), guesses=None)
    model = _model_for(session, data, method="svm", scoring="balanced_accuracy").fit(data)
    save(model, path := folder / f"{_stem(session)}-svm.fewfit")
    return path


def _write_predictions(session: Session, data: Dataset, folder: Path) -> Path:
    path, wanted = folder / f"{_stem(session)}-predictions.csv", Wanted(given=data.written_labels())
    write_predictions(_model_for(session, data).fit(data), [data.table], path, wanted)
    return path


def _write_report(session: Session, data: Dataset, folder: Path) -> Path:
    path = folder / f"{_stem(session)}-report.html"
    report_fit(_model_for(session, data), data, path)
    return path


def _write_labels(session: Session, data: Dataset, folder: Path) -> Path:
    path, pool, rows = folder / f"{_stem(session)}-labels.csv", session.pool, data.target.rows
    labels, known = data.target.written(rows), session.known
    if pool.has_amounts:  # or else 1.125 would be read as the data would mean it
        labels = [label.replace(".", pool.decimal) for label in labels]
    at_random = np.isin(rows, [] if known.n_owed else list(known.checks))
    write_batch(path, data.table, rows.tolist(), data.target.name, labels, at_random)
    return path


WRITERS: dict[str, Callable[[Session, Dataset, Path], Path]] = {
    "model": _write_model,
    "svm": _write_svm,
    "predictions": _write_predictions,
    "report": _write_report,
    "labels": _write_labels,
}
"""Each writes a file into a folder, from the data with every label."""
