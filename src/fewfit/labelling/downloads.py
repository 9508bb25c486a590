"""The files that the Download button offers."""

from collections.abc import Callable
from pathlib import Path

from fewfit.label_files.resuming import batch_of
from fewfit.labelling.desk import Desk
from fewfit.models import Recipe, TableModel, train_model, write_predictions
from fewfit.storage import save
from fewfit.tables import Dataset, write_batch


def _labelled(desk: Desk) -> Dataset:
    return desk.pool.dataset.with_batches([batch_of(desk.store.path.name, desk.answers())])


def _final_model(desk: Desk) -> TableModel:
    """Trained on every label, the spot checks too."""
    dataset = _labelled(desk)
    if len(dataset.labels.classes) < 2:
        raise ValueError("A model needs labels in at least two classes.")
    return train_model(dataset, Recipe(seed=desk.pool.seed))


def _stem(desk: Desk) -> str:
    return desk.pool.name.partition(".")[0] or "data"


def _write_model(desk: Desk, folder: Path) -> Path:
    path = folder / f"{_stem(desk)}.fewfit"
    save(_final_model(desk), path)
    return path


def _write_predictions(desk: Desk, folder: Path) -> Path:
    path = folder / f"{_stem(desk)}-predictions.csv"
    write_predictions(_final_model(desk), [desk.pool.dataset.table], path)
    return path


def _write_labels(desk: Desk, folder: Path) -> Path:
    path, dataset = folder / f"{_stem(desk)}-labels.csv", _labelled(desk)
    (codes, classes), rows = dataset.labels, dataset.labels.rows
    write_batch(path, dataset.table, rows, dataset.target, [classes[code] for code in codes[rows]])
    return path


WRITERS: dict[str, Callable[[Desk, Path], Path]] = {
    "model": _write_model,
    "predictions": _write_predictions,
    "labels": _write_labels,
}
