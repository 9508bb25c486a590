"""A table in memory: its cells as written, and for numeric files the matrix they hold."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from fewfit.common.messages import InputError, listing
from fewfit.compute.partitions import refuse_lazy
from fewfit.tables.cells import as_text, is_opaque, plain
from fewfit.tables.limits import MAX_COLUMNS

PREVIEW_COLUMN = "features"
STYLES = "fewfit styles"  # the key in a frame's `attrs` under which `read_table` notes them
_NOTES = b"fewfit"  # the key in a schema's metadata of what pandas noted
_PREVIEW_VALUES = 12
_OBJECTS = np.dtype(object)
_NO_TABLE = "Expected a DataFrame, a dense 2-D array, a record or a list of records."


@dataclass(frozen=True)
class Spelling:
    """How a file writes numbers and dates, where that is known."""

    decimal: str | None = None
    day_first: bool | None = None
    stated: bool = False  # whether the user gave the decimal mark
    tentative: bool = False  # whether only columns with odd cells show it


@dataclass(frozen=True, eq=False)
class Table:
    """Consecutive rows of a file, the first of which is row `first_row`.

    `matrix` holds ready-made features: those of a LIBSVM or .npy file, or of `--vectors`.
    """

    cells: pa.Table
    name: str = "the table"
    matrix: Any = None
    spelling: Spelling = Spelling()
    first_row: int = 0
    styles: Mapping[str, Any] = field(default_factory=dict)  # of columns typed from text
    are_records: bool = False  # whether a row may leave out the columns that it has no value in

    def __len__(self) -> int:
        return int(self.cells.num_rows if self.matrix is None else self.matrix.shape[0])

    @cached_property
    def columns(self) -> list[str]:
        return self.cells.column_names

    @cached_property
    def index_columns(self) -> list[str]:
        """The columns that the file's own metadata calls its index."""
        return self._notes.get("index", [])

    @cached_property
    def _notes(self) -> dict[str, Any]:
        return _loaded((self.cells.schema.metadata or {}).get(_NOTES))

    @cached_property
    def _names(self) -> set[str]:
        return set(self.columns)

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {name_key(column): column for column in reversed(self.columns)}

    def find(self, name: str) -> str | None:
        """The column called `name`, give or take letter case, spaces and underscores."""
        return str(name) if name in self._names else self._by_key.get(name_key(name))

    def require(self, name: str | int, option: str) -> str:
        """The column that the user gave `option`: by name, or by position (-1 is the last).

        `option` is for the error: `parameter("keep")`, or a flag that Python has no parameter for.
        """
        name, width = str(name), len(self.columns)
        found = self.find(name) or (self.find(unnamed(int(name))) if name.isdecimal() else None)
        if found is None and re.fullmatch(r"-?\d+", name) and -width <= int(name) < width:
            found = self.columns[int(name)]
        if found is None:
            raise InputError(
                f"{self.name} has no column {name!r}; "
                f"give {option} one of: {listing(self.columns)}."
            )
        return found

    def needed(self, names: Sequence[str]) -> list[str]:
        """The table's own names for the columns that a model reads."""
        found = list(map(self.find, names))
        if absent := [name for name, own in zip(names, found, strict=True) if own is None]:
            raise InputError(
                f"The model needs {listing(absent)}, but {self.name} has no such column; "
                f"its columns are {listing(self.columns)}."
            )
        return list(map(str, found))

    def text(self, column: str) -> pa.ChunkedArray:
        """A column as text, with null for an empty cell."""
        return as_text(self.cells[column])

    def spelled(self, column: str) -> pa.ChunkedArray:
        """A column's cells, with pandas' periods, which are stored as ordinals, as text."""
        cells = self.cells[column]
        if (dtype := self._notes.get("periods", {}).get(column)) is None:
            return cells
        ordinals = cells.fill_null(pd.NaT.value).to_numpy()
        return pa.chunked_array([_arrow_column(pd.Series(pd.arrays.PeriodArray(ordinals, dtype)))])

    def ids(self, column: str, sought: Sequence[str], rows: Sequence[int]) -> dict[int, str]:
        """A column's trimmed texts by row: at least those `sought`, and those of `rows`."""
        return dict(enumerate(cell.strip() for cell in self.text(column).fill_null("").to_pylist()))

    def take(self, rows: Any) -> Self:
        rows = np.asarray(rows, np.int64)
        matrix = None if self.matrix is None else self.matrix[rows]
        cells = self.cells.take(rows) if self.columns else self.cells
        return replace(self, cells=cells, matrix=matrix)

    def parts(self, size: int) -> Iterator[Self]:
        """The table cut into views of `size` rows."""
        for start in range(0, len(self), size):
            matrix = None if self.matrix is None else self.matrix[start : start + size]
            cells = self.cells.slice(start, size)
            yield replace(self, cells=cells, matrix=matrix, first_row=self.first_row + start)

    def without(self, columns: Iterable[str | None]) -> Self:
        unwanted = set(columns)
        kept = [position for position, name in enumerate(self.columns) if name not in unwanted]
        return replace(self, cells=self.cells.select(kept))

    def shown(self, rows: Any) -> dict[str, list[str]]:
        """The text a person sees of `rows`, by column. A bare matrix shows its first values."""
        part = self.take(rows)
        if self.matrix is not None and not self.columns:
            return {PREVIEW_COLUMN: [_preview(part.matrix[[row]]) for row in range(len(part))]}
        return {name: part.text(name).fill_null("").to_pylist() for name in self.columns}


def _loaded(notes: str | bytes | None) -> dict[str, Any]:
    return json.loads(notes) if notes else {}


def _preview(row: Any) -> str:
    if sparse.issparse(row):
        pairs = zip(row.indices[:_PREVIEW_VALUES], row.data, strict=False)
        return " ".join(f"{index}:{value:g}" for index, value in pairs)
    return " ".join(f"{value:.4g}" for value in row[0, :_PREVIEW_VALUES])


def name_key(name: str) -> str:
    """What is left of a column's name when its spelling is set aside."""
    return re.sub(r"^'|[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def unnamed(position: int) -> str:
    return f"column{position}"


def column_names(header: Sequence[str], source: str) -> list[str]:
    """A header's names, trimmed, with blanks filled and repeats numbered."""
    if len(header) > MAX_COLUMNS:
        raise InputError(
            f"{source} has {len(header):,} columns and the limit is {MAX_COLUMNS:,}; "
            "store such data as .npy or in LIBSVM format."
        )
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = cell.strip() or unnamed(position)
        while name in names:
            name = f"{name}.{position}"
        names[name] = None
    return list(names)


def as_table(X: Any) -> Table:
    """A pandas, Polars or Arrow frame, a 2-D array, a record or a list of records, as a `Table`.

    A record is a dict or a pandas Series of one row's cells. A pandas index gives no column.
    """
    if isinstance(X, Table):
        return X
    refuse_lazy(X, "TableEncoder")
    if hasattr(X, "__arrow_c_stream__") and not isinstance(X, pd.DataFrame | pd.Series):
        if len(getattr(X, "shape", "2D")) == 2:
            return Table(plain_columns(_arrow_table(X), "The table"))
        raise InputError(_NO_TABLE)
    is_row = isinstance(X, pd.Series) and X.index.inferred_type == "string"
    is_record = is_row or (isinstance(X, Mapping) and not _are_columns(X.values()))
    rows = X if isinstance(X, list | tuple) else [X] if is_record else []
    if rows and all(isinstance(row, Mapping | pd.Series) for row in rows):
        records = [flattened(dict(record)) for record in rows]
        keys = dict.fromkeys(chain.from_iterable(records))
        columns = ((key, [record.get(key) for record in records]) for key in keys)
        return Table(_cells_of(columns), are_records=True)
    if isinstance(X, Mapping):
        X = pd.DataFrame({name: list(cells) for name, cells in X.items()})
    elif rows is X:
        X = np.array(X, object)  # without a type, one text would turn every cell to text
    if sparse.issparse(X) or np.ndim(X) != 2:
        raise InputError(_NO_TABLE)
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    return Table(_cells_of(frame.items()), styles=_loaded(frame.attrs.get(STYLES)))


def _cells_of(columns: Iterable[tuple[Any, Any]]) -> pa.Table:
    """From each column's key, and its cells in a list or a Series."""
    header, arrays = [], []
    for key, cells in columns:
        header.append(unnamed(key) if isinstance(key, int) else str(key))
        arrays.append(_arrow_column(cells))
    return plain_columns(pa.Table.from_arrays(arrays, header), "The table")


def _are_columns(cells: Collection[Any]) -> bool:
    """Whether a dict's values are several lists of one length, so that it is no record."""
    are_lists = all(pd.api.types.is_list_like(c) and type(c) is not dict for c in cells)
    return len(cells) > 1 and are_lists and len(set(map(len, cells))) == 1


def flattened(record: dict[str, Any]) -> dict[str, Any]:
    """The record with the fields of nested records under names such as `address.city`."""
    if dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": cell for inner, cell in flattened(value).items()}
        else:
            flat[key] = value
    return flat


def plain_columns(cells: pa.Table, source: str) -> pa.Table:
    """An Arrow table with plain types, tidy names, and each field of a struct as a column.

    What pandas noted in it is kept: which columns are its index, categorical, or periods.
    """
    index, types = _pandas_notes(cells.schema)
    names, columns = [], []
    for name, own in _leaves(cells):
        if not name.startswith("__index_"):
            is_coded = types.get(name) == "categorical" and not is_opaque(own)
            names.append(name)
            columns.append(own.dictionary_encode() if is_coded else own)
    periods = {name.strip(): kind for name, kind in types.items() if kind.startswith("period[")}
    notes = {"index": [name.strip() for name in index], "periods": periods}
    metadata = {_NOTES: json.dumps(notes)} if index or periods else None
    return pa.Table.from_arrays(columns, column_names(names, source), metadata=metadata)


def _leaves(cells: pa.Table) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Each column's name and plain cells, with the fields of a struct in its place."""
    for name, own in zip(cells.column_names, map(plain, cells.columns), strict=True):
        if pa.types.is_struct(own.type):
            yield from _leaves(pa.table({name: own}).flatten())
        else:
            yield name, own


def _pandas_notes(schema: pa.Schema) -> tuple[list[str], dict[str, str]]:
    """The columns that are the index, and each column's type. Damaged notes give none."""
    try:
        notes = schema.pandas_metadata
        index = [name for name in notes["index_columns"] if isinstance(name, str)]
        return index, {
            str(c["name"]): str(c["numpy_type" if c["pandas_type"] == "object" else "pandas_type"])
            for c in notes["columns"]
        }
    except (ValueError, KeyError, TypeError):
        return [], {}


def _arrow_table(frame: Any) -> pa.Table:
    """A Polars or Arrow frame. A column of a type that Arrow lacks goes through Python's."""
    try:
        return pa.table(frame)
    except pa.ArrowException:
        if len(names := frame.columns) == 1:
            return pa.table([_arrow_column(frame[names[0]].to_list())], names)
        return pa.table({name: _arrow_table(frame[[name]])[0] for name in names})


def _arrow_column(cells: Any) -> Any:
    """A Series or a list as Arrow's array. What Arrow has no one type for becomes text."""
    dtype = getattr(cells, "dtype", _OBJECTS)
    if isinstance(dtype, pd.SparseDtype):
        return _arrow_column(cells.sparse.to_dense())
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":  # a Series is slow to ask
        cells = cells.values
    values = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    with suppress(pa.ArrowException, OverflowError, TypeError):  # cells of several types
        array = pa.array(cells, from_pandas=True)
        # Arrow gives all objects the type and the time zone of the first.
        is_guessed = dtype == _OBJECTS and pa.types.is_temporal(array.type)
        if not (is_guessed or isinstance(values, (pd.IntervalDtype, pd.PeriodDtype))):
            return array
    texts = pd.Series(cells, dtype=dtype).astype("string")  # as `to_csv` writes them
    return pa.array(texts, from_pandas=True)
