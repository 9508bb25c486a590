"""Opens DATA, whether it is a table, a table with texts to embed, or a folder of images."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from fewfit.common.messages import InputError, listing, notify
from fewfit.common.progress import report
from fewfit.datasets import Dataset
from fewfit.embedding import (
    FILE,
    ImageFolder,
    Kind,
    embed_images,
    find_again,
    find_model,
    list_folder,
)
from fewfit.features import ColumnChoices, EmbeddedImages, EmbeddingEncoder
from fewfit.label_files import OpenedData
from fewfit.models import AutoModel
from fewfit.tables import Table, open_table, parquet_files, read_vectors, stream_table
from fewfit.workflow.options import DataOptions


def open_data(data: Path, options: DataOptions, model: AutoModel | None = None) -> OpenedData:
    """DATA with the labels of its target column: to train on, or else for `model` to predict."""
    report(f"Reading {data.name}", 0)
    if data.is_dir():
        table, contents = _open_images(data, options, model)
        dataset = replace(options, id=options.id or FILE).dataset(table)
        return OpenedData(_offering(dataset, []), contents, folder=data)
    known = model.transform_.names_ if model else []
    table = contents = open_table(data, options.expecting(*known))
    if options.vectors:
        table = replace(table, matrix=_vectors(options.vectors, table, whole=True))
    dataset = options.dataset(table)
    texts = options.choices.columns("text", table)
    if dataset.target.name in texts:
        raise InputError(
            f"Column {dataset.target.name!r} is the target; give --text the column with the texts."
        )
    shown = texts[0] if texts else None
    if model is not None:
        return OpenedData(replace(dataset, inputs=dataset.table), contents, shown, file=data)
    dataset, columns = _with_inputs(dataset, table, [] if options.vectors else texts, options)
    return OpenedData(dataset, contents, shown, columns=columns, file=data)


def stream_data(data: Path, options: DataOptions, model: AutoModel) -> Iterator[Table]:
    """DATA in parts, for `model` to predict."""
    if data.is_dir():
        yield _open_images(data, options, model)[0]
        return
    for part in stream_table(data, options.expecting(*model.transform_.names_)):
        if options.vectors:
            part = replace(part, matrix=_vectors(options.vectors, part, whole=False))
        yield part
    if options.vectors:
        _vectors(options.vectors, part, whole=True)


def point_embeddings(model: AutoModel, options: DataOptions) -> None:
    """Have the model read the columns that --text names, with its embedding where it is now."""
    if options.choices.text and not options.vectors:
        encoders = _embeddings(model, "text")
        if len(encoders) != len(options.choices.text):
            raise InputError(
                f"The model reads the texts {listing(e.column for e in encoders)}; "
                "give --text once for each, in that order."
            )
        if set(options.choices.text) != {encoder.column for encoder in encoders}:
            for encoder, column in zip(encoders, options.choices.text, strict=True):
                encoder.column = column
    if options.choices.embedding:
        if not (encoders := model.transform_.embeddings()):
            raise InputError("The model was trained without --embedding; leave it out.")
        for encoder in encoders:
            encoder.name = find_again(encoder.pretrained, str(options.choices.embedding)).name


def _with_inputs(
    dataset: Dataset, table: Table, texts: list[str], options: DataOptions
) -> tuple[Dataset, ColumnChoices]:
    """The data set with the columns that a model may use, and the choices among them."""
    if options.choices.embedding and not texts:
        raise InputError("--embedding has nothing to embed; give --text COL, without --vectors.")
    if options.with_columns and not (texts or options.vectors):
        raise InputError("--with-columns adds the other columns to --text or --vectors; give one.")
    columns = options.chosen_columns(table, dataset)
    embedded = ColumnChoices(text=texts, embedding=options.choices.embedding)
    if options.with_columns or not (texts or table.matrix is not None):
        choices = replace(columns, text=texts, embedding=embedded.embedding)
        return _offering(dataset, [*dataset.inputs.columns, *texts]), choices
    if columns.keep or columns.types:
        notify("Without --with-columns no other column is used, so --keep and --type do nothing.")
    return _offering(dataset, texts), embedded


def _offering(dataset: Dataset, columns: list[str]) -> Dataset:
    table = dataset.table
    return replace(dataset, inputs=table.without(set(table.columns) - set(columns)))


def _embeddings(model: AutoModel, kind: Kind) -> list[EmbeddingEncoder]:
    if not (encoders := model.transform_.embeddings(kind)):
        raise InputError(
            f"The model was not trained on {kind}s that fewfit embedded; "
            "give it data like that which it was trained on."
        )
    return encoders


def _open_images(
    folder: Path, options: DataOptions, model: AutoModel | None
) -> tuple[Table, Table]:
    """The images with their vectors, and the same with their digests."""
    if options.choices.text or options.with_columns:
        raise InputError(
            f"{folder} is a folder, which is read as images; give --text or --with-columns a table."
        )
    found, others, _ = list_folder(folder)
    if len(others) > len(found) and len(parquet_files(folder)) > len(found):
        raise InputError(
            f"{folder} holds Parquet files; pick, fit, train, cv and predict read such a folder "
            "with --scheduler local, or with the address of a Dask scheduler."
        )
    images = ImageFolder(folder)
    if options.vectors:
        images.check()
    else:
        if model is None:
            pretrained = find_model("image", options.choices.embedding)
        else:
            pretrained = find_again(_embeddings(model, "image")[0].pretrained)
        matrix = embed_images(images, pretrained)
    files = list(images.keys)
    subfolders = ["/".join(PurePosixPath(name).parts[:-1]) for name in files]
    table = Table(pa.table({FILE: files, "folder": subfolders}), folder.resolve().name)
    contents = Table(pa.table({FILE: files, "digest": [key.hex() for key in images.keys.values()]}))
    if options.vectors:
        return replace(table, matrix=_vectors(options.vectors, table, whole=True)), contents
    return EmbeddedImages(table.cells, table.name, matrix, pretrained=pretrained), contents


def _vectors(path: Path, table: Table, whole: bool) -> Any:
    """The vectors of the table's rows. With `whole`, the table ends the file, and so must they."""
    vectors, end = read_vectors(path), table.first_row + len(table)
    if len(vectors) < end or (whole and len(vectors) > end):
        raise InputError(
            f"{path.name} has {len(vectors):,} rows and {table.name} has "
            f"{'' if whole else 'at least '}{end:,}; give one vector for each row, in its order."
        )
    return vectors[table.first_row : end]
