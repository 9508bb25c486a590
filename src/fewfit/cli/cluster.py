"""Opens DATA for a command that may be given --scheduler."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fewfit import models
from fewfit.cli.files import read_label_file, with_labels
from fewfit.cli.options import ColumnOptions, FileOptions, TrainOptions
from fewfit.cli.sources import open_source, read_options
from fewfit.label_files import Source, is_store
from fewfit.tables import Batch, Dataset, check_folder


class Opened(NamedTuple):
    """A file's `Dataset` and `fewfit.models`, or their namesakes for a cluster."""

    dataset: Any
    jobs: Any
    images: Path | None = None


@contextmanager
def opened(
    data: Path,
    label_files: Sequence[Path] | None,
    file: FileOptions,
    columns: ColumnOptions,
    scheduler: str | None,
    training: TrainOptions | None = None,
) -> Iterator[Opened]:
    """DATA with its labels: in this process, or on the cluster for as long as the block lasts."""
    if scheduler is None:
        source = open_source(data, file, columns)
        yield Opened(with_labels(source, label_files), models, source.folder)
        return
    if training and (training.method == "knn" or training.effort == "full"):
        choice = "--method knn" if training.method == "knn" else "--effort full"
        raise ValueError(f"{choice} needs all rows in one process; leave out it or --scheduler.")
    from fewfit import cluster

    folder = _open_folder(data, file)
    dataset_of = partial(
        Dataset.of,
        target=columns.target,
        id_column=file.id,
        ignore=columns.ignore or (),
        keep=columns.keep or (),
    )
    with cluster.connect(scheduler) as client:
        table = cluster.FolderTable.of(folder, client)
        batches_for = partial(_batches, label_files or ())
        yield Opened(cluster.FolderDataset.of(table, dataset_of, batches_for), cluster.jobs)


def predict_parts(
    model: models.TableModel,
    data: Path,
    output: Path | None,
    probabilities: bool,
    file: FileOptions,
    scheduler: str,
) -> int:
    """Write a part of the output for each partition of DATA, and return how many predictions."""
    if output is None:
        raise ValueError("On a cluster, each partition has its own output; give -o a new folder.")
    check_folder(output)
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise ValueError(f"{output} exists; on a cluster, give -o a new or empty folder.")
    from fewfit import cluster

    folder = _open_folder(data, file)
    with cluster.connect(scheduler) as client:
        return cluster.jobs.predict(client, model, folder, output, file.id, probabilities)


def _open_folder(data: Path, file: FileOptions) -> Any:
    from fewfit.cluster import Folder

    if file.text or file.embedding or file.vectors:
        raise ValueError(
            "--text, --embedding and --vectors work on one machine only; with --scheduler, "
            "put the vectors in a column of the Parquet files."
        )
    return Folder.open(data, read_options(file, ()))


def _batches(paths: Sequence[Path], dataset: Dataset) -> list[Batch]:
    if stores := [path for path in paths if is_store(path)]:
        raise ValueError(
            f"{stores[0].name} is the label store of one file; with --scheduler, give batches."
        )
    return [read_label_file(path, Source(dataset, dataset.table)) for path in paths]
