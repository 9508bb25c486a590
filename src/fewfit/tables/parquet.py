"""Parquet files, alone or as the parts of a folder."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from fewfit.common.messages import InputError
from fewfit.tables.limits import PART_BYTES, PART_CELLS, PART_LINES
from fewfit.tables.options import ReadOptions
from fewfit.tables.table import plain_columns

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
# Table formats that keep the files of old versions, and what shows each.
_LOGS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


def open_parquet(path: Path) -> Any:
    from pyarrow import parquet

    # In nanoseconds, Spark's INT96 times would wrap around outside the years 1677 to 2262.
    return parquet.ParquetFile(
        path, buffer_size=PART_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us"
    )


def read_parquet(path: Path, _options: ReadOptions, stream: bool) -> Iterator[pa.Table]:
    with open_parquet(path) as file:
        if stream and file.metadata.num_rows:
            rows = max(256, min(PART_CELLS // len(file.schema_arrow), PART_LINES))
            parts = file.iter_batches(rows)
        else:
            parts = [_in_nanoseconds(file.read(), file.schema)]
        yield from (plain_columns(pa.table(part), path.name) for part in parts)


def _in_nanoseconds(cells: pa.Table, stored: Any) -> pa.Table:
    """INT96 times in their own unit where they fit it, since label stores hold digests of that."""
    names = {column.path for column in stored if column.physical_type == "INT96"}
    for at, field in enumerate(cells.schema):
        if field.name in names:
            with suppress(pa.ArrowInvalid):
                times = cells[at].cast(pa.timestamp("ns", field.type.tz))
                cells = cells.set_column(at, field.name, times)
    return cells


def is_parquet(path: Path) -> bool:
    """By its extension, or if it has none in letters (Hive's 000000_0), by its first bytes."""
    if path.suffix[1:].isalpha():
        return path.suffix.lower() in PARQUET_SUFFIXES
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def parquet_files(path: Path) -> list[Path]:
    """The Parquet files at or below `path`, less those that their writers hide with . or _.

    A table whose own log says which of its files count is refused.
    """
    if path.is_file():
        return [path] if is_parquet(path) else []
    files = [
        file
        for file in path.rglob("*")
        if not any(name.startswith((".", "_")) for name in file.relative_to(path).parts)
        and file.is_file()
        and is_parquet(file)
    ]
    for folder in {parent for file in files for parent in file.absolute().parents}:
        for system, log in _LOGS.items():
            if any(folder.glob(log)):
                raise InputError(
                    f"{folder} holds a table of {system}, whose files keep old and deleted rows; "
                    "export its current rows to a plain folder of Parquet files."
                )
    return files
