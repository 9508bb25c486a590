"""The files that the Download button offers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath

from fewfit.common.messages import InputError
from fewfit.datasets import Dataset
from fewfit.labelling.session import Session
from fewfit.models import AutoClassifier
from fewfit.storage import save
from fewfit.tables import write_batch
from fewfit.workflow import Wanted, write_predictions


def _fitted(session: Session, data: Dataset, **settings: str) -> AutoClassifier:
    if len(data.target.classes) < 2:
        raise InputError("A model needs labels in at least two classes.")
    return session.pool.new_model(**settings).fit(data)


def _stem(session: Session) -> str:
    """A folder's name, or a file's without its extension."""
    name = session.pool.name
    return name if session.items.has_images else PurePath(name.removesuffix(".gz")).stem


def _write_model(session: Session, data: Dataset, folder: Path, **settings: str) -> Path:
    path = folder / f"{_stem(session)}{'-svm' if settings else ''}.fewfit"
    save(_fitted(session, data, **settings), path)
    return path


def _write_predictions(session: Session, data: Dataset, folder: Path) -> Path:
    path, wanted = folder / f"{_stem(session)}-predictions.csv", Wanted(given=data.written_labels())
    write_predictions(_fitted(session, data), [data.table], path, wanted)
    return path


def _write_labels(session: Session, data: Dataset, folder: Path) -> Path:
    path, labels = folder / f"{_stem(session)}-labels.csv", data.written_labels()
    write_batch(path, data.table, list(labels), data.target.name, list(labels.values()))
    return path


WRITERS: dict[str, Callable[[Session, Dataset, Path], Path]] = {
    "model": _write_model,
    "svm": partial(_write_model, method="svm", scoring="balanced_accuracy"),  # as `train` has it
    "predictions": _write_predictions,
    "labels": _write_labels,
}
"""Each writes a file into a folder, from the data with every label."""
