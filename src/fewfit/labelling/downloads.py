"""The files that the Download button offers."""

from collections.abc import Callable
from pathlib import Path

from fewfit.datasets import Dataset
from fewfit.label_files.resuming import batch_of
from fewfit.labelling.session import Session
from fewfit.models import AutoClassifier
from fewfit.storage import save
from fewfit.tables import write_batch
from fewfit.workflow import Wanted, write_predictions


def _labelled(session: Session) -> Dataset:
    return session.pool.dataset.with_batches([batch_of(session.store.path.name, session.answers())])


def _final_model(session: Session) -> AutoClassifier:
    """Trained on every label, the spot checks too."""
    dataset = _labelled(session)
    if len(dataset.labels.classes) < 2:
        raise ValueError("A model needs labels in at least two classes.")
    return AutoClassifier(
        "svm", scoring="balanced_accuracy", random_state=session.pool.seed, **session.pool.columns
    ).fit(dataset)


def _stem(session: Session) -> str:
    return session.pool.name.partition(".")[0] or "data"


def _write_model(session: Session, folder: Path) -> Path:
    path = folder / f"{_stem(session)}.fewfit"
    save(_final_model(session), path)
    return path


def _write_predictions(session: Session, folder: Path) -> Path:
    path = folder / f"{_stem(session)}-predictions.csv"
    write_predictions(_final_model(session), [session.pool.dataset.table], path, Wanted())
    return path


def _write_labels(session: Session, folder: Path) -> Path:
    path, dataset = folder / f"{_stem(session)}-labels.csv", _labelled(session)
    (codes, classes), rows = dataset.labels, dataset.labels.rows
    write_batch(path, dataset.table, rows, dataset.target, [classes[code] for code in codes[rows]])
    return path


WRITERS: dict[str, Callable[[Session, Path], Path]] = {
    "model": _write_model,
    "predictions": _write_predictions,
    "labels": _write_labels,
}
