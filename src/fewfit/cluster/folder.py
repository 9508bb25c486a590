"""A folder of Parquet files as one table. Only footers are read here; workers read the rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from distributed import Client
from pyarrow import parquet

from fewfit.cluster.tasks import run
from fewfit.common.arrays import Indices
from fewfit.common.messages import InputError, listing
from fewfit.compute.partitions import Result
from fewfit.tables import (
    ReadOptions,
    Spelling,
    Table,
    open_parquet,
    parquet_files,
    plain_columns,
    refuse_address,
    spelling_of,
)

PARTITION_VALUES = 1 << 23
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Piece(NamedTuple):
    """A partition: consecutive row groups of a file, and the columns that its path spells."""

    path: Path
    groups: list[int]
    keys: dict[str, str]
    n: int


@dataclass(frozen=True, eq=False)
class Folder:
    """Rows are counted through the files in order of name, with part-2 before part-10."""

    name: str
    schema: pa.Schema
    pieces: list[Piece]
    starts: Indices
    width: int  # values in an average row
    options: ReadOptions
    spelling: Spelling | None = None  # without it, each partition's own

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> "Folder":
        refuse_address(path)
        if not path.exists():
            raise FileNotFoundError(f"There is no folder {path}; check the name.")
        root, pieces, values = path.resolve(), [], 0
        schemas: dict[str, pa.Schema] = {}
        for file in sorted(parquet_files(root), key=_natural_order):
            name = file.relative_to(root if root.is_dir() else root.parent)
            pairs = [part.split("=", 1) for part in name.parts[:-1] if "=" in part]
            keys = {unquote(key): unquote(value) for key, value in pairs}
            with _opened(file) as reader:
                if reader.metadata.num_rows:
                    empty = reader.schema_arrow.empty_table()
                    schemas[str(name)] = _tidied(empty, file, keys).schema
                    sizes = list(_group_sizes(reader.metadata))
                    pieces += _cut(file, keys, sizes)
                    values += sum(size for _, size in sizes)
        if not pieces:
            raise InputError(
                f"{path} has no Parquet files with rows; --scheduler needs a folder of them."
            )
        starts = np.cumsum([0, *(piece.n for piece in pieces)])
        width = max(1, values // int(starts[-1]))
        return cls(root.name, _common_schema(schemas), pieces, starts, width, options)

    def read(self, number: int, columns: Sequence[str] | None = None) -> Table:
        """A partition, with all its columns or with these."""
        path, groups, keys, n = self.pieces[number]
        names = self.schema.names if columns is None else list(columns)
        with _opened(path) as reader:
            stored = [name for name in names if name not in keys]
            as_named = columns is not None and set(stored) <= set(reader.schema_arrow.names)
            cells = reader.read_row_groups(groups, stored if as_named else None, use_threads=False)
        if cells.num_rows != n:
            raise InputError(f"{path.name} changed while it was being read; run the job again.")
        if keys or not cells.schema.equals(self.schema):
            cells = _tidied(cells, path, keys).select(names)
            if names:
                cells = cells.cast(pa.schema(map(self.schema.field, names)), safe=False)
        return self.table(cells, int(self.starts[number]))

    def table(self, cells: pa.Table, first_row: int = 0) -> Table:
        cells = cells.replace_schema_metadata(self.schema.metadata)  # which names the index
        spelling = self.spelling or spelling_of(cells, self.options)
        return Table(cells, self.name, None, spelling, first_row)

    def each(
        self,
        client: Client,
        function: Callable[["Folder", int], Result],
        stage: str,
        only: Iterable[int] | None = None,
    ) -> Iterator[Result]:
        """`function(self, number)` for each partition, on the workers."""
        numbers = range(len(self.pieces)) if only is None else only
        return run(client, partial(function, self), [(number,) for number in numbers], stage)


def _opened(path: Path) -> parquet.ParquetFile:
    try:
        return open_parquet(path)
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is damaged, or not Parquet ({error}); export it again.") from None


def _natural_order(path: Path) -> list[Any]:
    runs = re.split(r"([0-9]+)", path.as_posix())
    return [(int(run), run) if at % 2 else run for at, run in enumerate(runs)]


def _tidied(cells: pa.Table, path: Path, keys: dict[str, str]) -> pa.Table:
    n, cells = cells.num_rows, plain_columns(cells, path.name)
    for name, value in keys.items():
        if name not in cells.column_names:
            column = pa.repeat(pa.scalar(None if value == _HIVE_NULL else value, pa.string()), n)
            cells = (
                cells.append_column(name, column) if cells.num_columns else pa.table({name: column})
            )
    return cells


def _group_sizes(metadata: Any) -> Iterator[tuple[int, int]]:
    """The rows and the values in each row group."""
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        yield group.num_rows, sum(group.column(at).num_values for at in range(group.num_columns))


def _cut(path: Path, keys: dict[str, str], sizes: list[tuple[int, int]]) -> list[Piece]:
    pieces: list[Piece] = []
    held = 0
    for group, (n, values) in enumerate(sizes):
        if n and pieces and held + values <= PARTITION_VALUES:
            pieces[-1] = pieces[-1]._replace(groups=[*pieces[-1].groups, group], n=pieces[-1].n + n)
            held += values
        elif n:
            pieces.append(Piece(path, [group], keys, n))
            held = values
    return pieces


def _common_schema(schemas: dict[str, pa.Schema]) -> pa.Schema:
    """Columns may come in any order, and in types that widen to one, as int32 and float64 do."""
    first, common = next(iter(schemas.items()))
    for name, schema in schemas.items():
        if schema.equals(common):
            continue
        for has, lacks in ((first, name), (name, first)):
            if extra := [c for c in schemas[has].names if schemas[lacks].get_field_index(c) < 0]:
                raise InputError(
                    f"The parts' columns differ: {has} has {listing(extra)} and {lacks} has not; "
                    "give all parts the same columns."
                )
        common = pa.schema(_widest(field, schema.field(field.name), name) for field in common)
    return common.with_metadata(schemas[first].metadata or {})


def _widest(known: pa.Field, field: pa.Field, file: str) -> pa.Field:
    try:
        pair = [pa.schema([known]), pa.schema([field])]
        return pa.unify_schemas(pair, promote_options="permissive").field(0)
    except pa.ArrowException:
        raise InputError(
            f"The parts' columns differ: {field.name!r} is {field.type} in {file} but "
            f"{known.type} in the parts before it; give it one type in all."
        ) from None
