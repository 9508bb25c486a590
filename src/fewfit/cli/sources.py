"""Opens DATA, whether it is a table, a table with a text to embed, or a folder of images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from fewfit.cli.options import ColumnOptions, FileOptions
from fewfit.common.progress import report
from fewfit.embedding import (
    FILE,
    ImageFolder,
    Kind,
    embed_images,
    find_again,
    find_model,
    list_images,
)
from fewfit.label_files import Source
from fewfit.models import EmbeddingEncoder, TableModel
from fewfit.tables import (
    Dataset,
    ReadOptions,
    Table,
    open_table,
    parquet_files,
    read_vectors,
    stream_table,
)


def open_source(
    data: Path, file: FileOptions, columns: ColumnOptions, model: TableModel | None = None
) -> Source:
    """DATA with the labels of its target column. Images are embedded as for `model`, if given."""
    report(f"Reading {data.name}", 0)
    ignore, keep = columns.ignore or (), columns.keep or ()
    if data.is_dir():
        table, contents, encoder = _open_images(data, file, model)
        dataset = Dataset.of(table, columns.target, file.id or FILE, ignore, keep)
        return Source(replace(dataset, encoder=encoder or dataset.encoder), contents, folder=data)
    expected = [columns.target, *ignore, *keep, *(model.columns if model else ())]
    table = contents = open_table(data, read_options(file, expected))
    if file.vectors:
        table = replace(table, matrix=_vectors(file.vectors, table, whole=True))
    dataset = Dataset.of(table, columns.target, file.id, ignore, keep)
    text = file.text and table.require(file.text, "--text")
    if text == dataset.target:
        raise ValueError(f"Column {text!r} is the target; give --text the column with the texts.")
    if text and not file.vectors and model is None:
        encoder = EmbeddingEncoder.of(find_model("text", file.embedding), text)
        dataset = replace(dataset, inputs=dataset.table, encoder=encoder)
    elif file.embedding and model is None:
        raise ValueError("--embedding has nothing to embed; give --text COL, without --vectors.")
    return Source(dataset, contents, text)


def stream_data(data: Path, file: FileOptions, model: TableModel) -> Iterator[Table]:
    """DATA in parts, for `model` to predict."""
    if data.is_dir():
        yield _open_images(data, file, model)[0]
        return
    for part in stream_table(data, read_options(file, [model.target, *model.columns])):
        if file.vectors:
            part = replace(part, matrix=_vectors(file.vectors, part, whole=False))
        yield part
    if file.vectors:
        _vectors(file.vectors, part, whole=True)


def with_embedding_options(model: TableModel, file: FileOptions) -> TableModel:
    """The model, reading the column that --text names with the embedding where it is now."""
    if file.text and not file.vectors:
        _embedding_of(model, "text").column = file.text
    if file.embedding:
        if (encoder := model.embedding) is None:
            raise ValueError("The model was trained without --embedding; leave it out.")
        encoder.name = find_again(encoder.pretrained, file.embedding).name
    return model


def _embedding_of(model: TableModel, kind: Kind) -> EmbeddingEncoder:
    if model.embedding is None or model.embedding.kind != kind:
        raise ValueError(
            f"The model was not trained on {kind}s that fewfit embedded; "
            "give it data like that which it was trained on."
        )
    return model.embedding


def _open_images(
    folder: Path, file: FileOptions, model: TableModel | None
) -> tuple[Table, Table, EmbeddingEncoder | None]:
    """The images with their vectors, the same with their digests, and what embedded them."""
    if file.text:
        raise ValueError(f"{folder} is a folder, which is read as images; give --text a table.")
    if any(folder.glob("*.parquet")) or (parquet_files(folder) and not list_images(folder)):
        raise ValueError(
            f"{folder} holds Parquet files; pick, train, cv and predict read such a folder "
            "with --scheduler local, or with the address of a Dask scheduler."
        )
    images, encoder = ImageFolder(folder), None
    if file.vectors:
        images.check()
    else:
        if model is None:
            encoder = EmbeddingEncoder.of(pretrained := find_model("image", file.embedding))
        else:
            pretrained = find_again(_embedding_of(model, "image").pretrained)
        matrix = embed_images(images, pretrained)
    files = list(images.keys)
    subfolders = ["/".join(PurePosixPath(name).parts[:-1]) for name in files]
    table = Table(pa.table({FILE: files, "folder": subfolders}), folder.resolve().name)
    if file.vectors:
        matrix = _vectors(file.vectors, table, whole=True)
    contents = Table(pa.table({FILE: files, "digest": [key.hex() for key in images.keys.values()]}))
    return replace(table, matrix=matrix), contents, encoder


def read_options(file: FileOptions, expected: Sequence[str]) -> ReadOptions:
    return ReadOptions(
        header=file.header,
        separator=file.separator,
        sheet=file.sheet,
        encoding=file.encoding,
        decimal=file.decimal,
        day_first=None if file.dates is None else file.dates == "day-first",
        expected=(*expected, *filter(None, [file.id, file.text])),
    )


def _vectors(path: Path, table: Table, whole: bool) -> Any:
    """The vectors of the table's rows. With `whole`, the table ends the file, and so must they."""
    vectors, end = read_vectors(path), table.first_row + len(table)
    if len(vectors) < end or (whole and len(vectors) > end):
        raise ValueError(
            f"{path.name} has {len(vectors):,} rows and {table.name} has "
            f"{'' if whole else 'at least '}{end:,}; give one vector for each row, in its order."
        )
    return vectors[table.first_row : end]
