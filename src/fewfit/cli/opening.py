"""Opens DATA for a command that may be given --scheduler."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from fewfit.common.messages import InputError
from fewfit.datasets import LabelledData
from fewfit.datasets.guesses import ONE_MACHINE
from fewfit.features import ColumnChoices
from fewfit.models import AutoModel
from fewfit.tables import check_folder
from fewfit.workflow import DataOptions, Wanted, open_data, with_labels


class Opened(NamedTuple):
    data: LabelledData
    columns: ColumnChoices
    images: Path | None = None


@contextmanager
def opened(
    data: Path, label_files: Sequence[Path] | None, options: DataOptions, scheduler: str | None
) -> Iterator[Opened]:
    """DATA with its labels: in this process, or on the cluster for as long as the block lasts."""
    if scheduler is None:
        given = open_data(data, options)
        dataset = with_labels(given, label_files or (), options.task)
        yield Opened(dataset, given.columns, given.folder)
        return
    if options.guesses is not None:
        raise InputError(ONE_MACHINE)
    from fewfit import cluster

    folder = _open_folder(data, options)
    with cluster.connect(scheduler) as client:
        yield Opened(*cluster.FolderDataset.open(folder, client, label_files or (), options))


def predict_parts(
    model: AutoModel,
    data: Path,
    output: Path | None,
    wanted: Wanted,
    options: DataOptions,
    scheduler: str,
) -> int:
    """Write a part of the output for each partition of DATA, and return how many predictions."""
    if output is None:
        raise InputError("On a cluster, each partition has its own output; give -o a new folder.")
    if wanted.top:
        raise InputError("--top works on one machine only; on a cluster, sort by --probabilities.")
    wanted.check(model)
    check_folder(output)
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} exists; on a cluster, give -o a new or empty folder.")
    from fewfit import cluster

    folder = _open_folder(data, options)
    with cluster.connect(scheduler) as client:
        return cluster.write_parts(client, model, folder, output, wanted)


def _open_folder(data: Path, options: DataOptions) -> Any:
    from fewfit.cluster import Folder

    if options.choices.text or options.choices.embedding or options.vectors or options.with_columns:
        raise InputError(
            "--text, --embedding, --vectors and --with-columns work on one machine only; with "
            "--scheduler, put the vectors in a column of the Parquet files."
        )
    return Folder.open(data, options.reading)
