"""Opens the files that a command is given, and guards those that it must not overwrite."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fewfit.common.messages import InputError
from fewfit.datasets import Dataset, Task
from fewfit.label_files import OpenedData, is_export, is_store, read_export, read_store
from fewfit.models import AutoModel, adopted
from fewfit.storage import load
from fewfit.tables import Batch, check_folder, holds_labels, match_batch, read_batch
from fewfit.workflow.opening import open_data, point_embeddings
from fewfit.workflow.options import DataOptions


def open_dataset(
    data: Path, label_files: Sequence[Path], options: DataOptions, model: AutoModel | None = None
) -> Dataset:
    """DATA with the labels of its target column and of LABELS."""
    return with_labels(open_data(data, options, model), label_files, options.task)


def with_labels(opened: OpenedData, label_files: Sequence[Path], task: Task | None) -> Dataset:
    batches = [read_label_file(path, opened) for path in label_files]
    return opened.dataset.with_batches(batches, task=task)


def read_label_file(path: Path, opened: OpenedData) -> Batch:
    dataset = opened.dataset
    rows_by = dataset.table, dataset.target.name, dataset.id_column
    if is_store(path):
        return read_store(path, opened)
    if is_export(path):
        return match_batch(read_export(path, dataset.target.name, dataset.id_column), *rows_by)
    return read_batch(path, *rows_by)


def open_model(path: Path, options: DataOptions) -> AutoModel:
    """Any saved model that predicts, set to read the texts that the options name."""
    saved = load(path)
    if (model := adopted(saved)) is None:
        raise InputError(
            f"{path.name} holds a {type(saved).__name__} saved from Python that predicts nothing; "
            "fit it before saving, or give a model from `fewfit fit`."
        )
    point_embeddings(model, options)
    return model


def check_output(path: Path | None, inputs: Iterable[Path | None], target: str = "label") -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if path is None:
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder; give -o the name of a file.")
    check_folder(path)
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise InputError(f"{path} is an input of this command; give -o another name.")
    if is_store(path) or is_export(path, annotated=True):
        raise InputError(f"{path} holds labels; give -o another name.")
    if holds_labels(path, target):
        raise InputError(
            f"{path} is a batch with labels in it, or a table that may hold some; "
            "give -o another name, or delete it."
        )
