"""Opens the files that a command is given, and guards those that it must not overwrite."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fewfit.cli.options import ColumnOptions, FileOptions
from fewfit.cli.sources import open_source
from fewfit.label_files import Source, is_export, is_store, read_export, read_store
from fewfit.models import TableModel
from fewfit.storage import load
from fewfit.tables import Batch, Dataset, check_folder, holds_labels, match_batch, read_batch


def open_dataset(
    data: Path,
    label_files: Sequence[Path] | None,
    file: FileOptions,
    columns: ColumnOptions,
    model: TableModel | None = None,
) -> Dataset:
    """DATA with the labels of its target column and of LABELS."""
    return with_labels(open_source(data, file, columns, model), label_files)


def with_labels(source: Source, label_files: Sequence[Path] | None) -> Dataset:
    return source.dataset.with_batches(
        [read_label_file(path, source) for path in label_files or ()]
    )


def read_label_file(path: Path, source: Source) -> Batch:
    dataset = source.dataset
    rows_by = dataset.table, dataset.target, dataset.id_column
    if is_store(path):
        return read_store(path, source)
    if is_export(path):
        return match_batch(read_export(path, dataset.target, dataset.id_column), *rows_by)
    return read_batch(path, *rows_by)


def open_model(path: Path) -> TableModel:
    model = load(path)
    if not isinstance(model, TableModel):
        raise ValueError(
            f"{path.name} holds a {type(model).__name__} saved from Python; "
            "use it with fewfit.load, or give a model from `fewfit train`."
        )
    return model


def check_output(path: Path | None, inputs: Iterable[Path | None], target: str = "label") -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder; give -o the name of a file.")
    check_folder(path)
    if path.exists() and any(other and other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"{path} is an input of this command; give -o another name.")
    if is_store(path) or is_export(path, annotated=True):
        raise ValueError(f"{path} holds labels; give -o another name.")
    if holds_labels(path, target):
        raise ValueError(f"{path} is a batch with labels in it; give -o another name.")
