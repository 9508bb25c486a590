"""One reader for each format other than delimited text. Each yields the file in parts."""

import datetime
import io
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from fewfit.common.messages import listing, notify, parameter
from fewfit.tables.delimited import open_bytes, open_text
from fewfit.tables.layout import SAMPLE_ROWS, find_layout
from fewfit.tables.limits import MAX_SPARSE_INDEX
from fewfit.tables.options import ReadOptions
from fewfit.tables.table import column_names, flattened, name_key, plain_columns

PARQUET_SUFFIXES = (".parquet", ".pq")
PART_CELLS = 1 << 20
_PART_LINES = 10_000
_PART_BYTES = 1 << 22


def read_parquet(path: Path, _options: ReadOptions, stream: bool) -> Iterator[pa.Table]:
    from pyarrow import parquet

    with parquet.ParquetFile(path, buffer_size=_PART_BYTES, pre_buffer=False) as file:
        schema = file.schema_arrow
        if stream and file.metadata.num_rows:
            parts = file.iter_batches(max(256, min(PART_CELLS // len(schema), _PART_LINES)))
        else:
            parts = [file.read()]
        for part in parts:
            yield plain_columns(pa.table(part), path.name)


def parquet_files(path: Path) -> list[Path]:
    """The Parquet files at or below `path`, less those that their writers hide with . or _."""
    found = [path] if path.is_file() else path.rglob("*")
    return [
        file
        for file in found
        if file.suffix.lower() in PARQUET_SUFFIXES
        and file.is_file()
        and not any(name.startswith((".", "_")) for name in file.relative_to(path).parts)
    ]


def read_json(path: Path, options: ReadOptions, _stream: bool) -> Iterator[pa.Table]:
    names: dict[str, None] = {}
    with open_text(path, options.encoding) as file:
        records = map(flattened, _json_records(file, path.name))
        while part := list(islice(records, max(256, PART_CELLS // 8 // max(len(names), 100)))):
            names |= dict.fromkeys(key for record in part for key in record)
            columns = [_json_column([record.get(name) for record in part]) for name in names]
            yield pa.table(columns, names=column_names(list(names), path.name))


def _json_records(file: Any, source: str) -> Iterator[dict[str, Any]]:
    # Numbers stay as written, like the cells of a CSV file.
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
    for number, line in enumerate(file, 1):
        if not line.strip():
            continue
        is_array = line.lstrip().startswith("[")
        try:
            records = decode(line + file.read()) if is_array else [decode(line)]
        except json.JSONDecodeError as error:
            number += error.lineno - 1 if is_array else 0
            raise ValueError(
                f"Line {number} of {source} is not valid JSON ({error.msg}); "
                "each line must hold one object."
            ) from None
        if not all(isinstance(record, dict) for record in records):
            raise ValueError(f"Line {number} of {source} is not a JSON object; each row must be.")
        yield from records


def _json_column(values: list[Any]) -> pa.Array:
    if all(isinstance(value, list) for value in values):
        try:
            return pa.array(values, pa.list_(pa.string())).cast(pa.list_(pa.float32()))
        except pa.ArrowException:
            pass  # lists of something other than numbers are text like any other
    texts = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    return pa.array([text or None for text in texts], pa.string())


def read_workbook(path: Path, options: ReadOptions, _stream: bool) -> Iterator[pa.Table]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            rows = _chosen_sheet(book, path.name, options)
    except CalamineError as error:
        raise ValueError(f"{path.name} is not a readable workbook ({error}).") from None
    layout = find_layout(_grid(rows), path.name, options)
    columns = [[row[at] for row in rows[layout.start :]] for at in range(len(layout.names))]
    yield pa.table([_sheet_column(column) for column in columns], names=layout.names)


def _chosen_sheet(book: Any, source: str, options: ReadOptions) -> list[list[Any]]:
    from python_calamine import SheetVisibleEnum

    if options.sheet is not None:
        if options.sheet not in book.sheet_names:
            raise ValueError(
                f"{source} has no sheet {options.sheet!r}; "
                f"give {parameter('sheet')} one of: {listing(book.sheet_names)}."
            )
        return book.get_sheet_by_name(options.sheet).to_python()
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = {name: rows for name in visible if (rows := book.get_sheet_by_name(name).to_python())}
    wanted = set(map(name_key, options.expected))

    def promise(name: str) -> tuple[bool, bool]:
        rows = sheets[name]
        named = any(wanted.intersection(map(name_key, row)) for row in _grid(rows[:30]))
        return named, len(rows) > 2 and len(rows[0]) > 1

    best = max(sheets, key=promise, default="")
    if len(sheets) > 1:
        notify(f"Reading sheet {best!r} of {source}; choose another with {parameter('sheet')}.")
    return sheets.get(best, [])


def _grid(rows: list[list[Any]]) -> list[list[str]]:
    return [[_sheet_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]]


def _sheet_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        return repr(cell.total_seconds())
    return str(cell)


def _sheet_column(cells: list[Any]) -> pa.Array:
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    return pa.array([_sheet_text(cell) or None for cell in cells], pa.string())


def read_arff(path: Path, options: ReadOptions, _stream: bool) -> Iterator[pa.Table]:
    from scipy.io import arff

    with open_text(path, options.encoding) as file:
        try:
            records, header = arff.loadarff(file)
        except (OSError, ValueError, NotImplementedError, StopIteration, IndexError) as error:
            raise ValueError(
                f"{path.name} is not ARFF with dense rows of numeric, date and ASCII nominal "
                f"attributes ({str(error) or 'no @data line'}); save it as CSV."
            ) from None
    columns = []
    for name in header.names():
        values = records[name]
        if values.dtype.kind == "S":
            text = pa.array(values.astype(str), mask=values == b"?")
            columns.append(text.dictionary_encode())
        else:
            columns.append(pa.array(values.astype("M8[s]") if values.dtype.kind == "M" else values))
    names = [name.strip("'\"") for name in header.names()]
    yield pa.table(columns, names=column_names(names, path.name))


def read_libsvm(path: Path) -> Iterator[tuple[pa.Table, Any]]:
    """Labels as written, and features in the columns that their indices name."""
    with open_bytes(path) as file:
        first_line = 1
        while lines := b"".join(file.readlines(_PART_BYTES)).splitlines():
            rows = [fields for line in lines if (fields := line.partition(b"#")[0].split(None, 1))]
            try:
                labels = [fields[0].decode("utf-8-sig") for fields in rows]
                matrix = _sparse_rows(rows)
            except ValueError:
                raise ValueError(_libsvm_fault(lines, first_line, path.name)) from None
            yield pa.table({"label": pa.array(labels, pa.string())}), matrix
            first_line += len(lines)


def _sparse_rows(rows: Iterable[list[bytes]]) -> Any:
    from sklearn.datasets import load_svmlight_file

    rows = list(rows)
    if any(b":" in fields[0] for fields in rows):
        raise ValueError("it starts with no label")
    text = b"".join(b"0 %b\n" % b"".join(fields[1:]).strip() for fields in rows)
    beyond = f"an index is over the limit of {MAX_SPARSE_INDEX:,}"
    try:
        matrix, _ = load_svmlight_file(io.BytesIO(text), zero_based=True)
    except OverflowError:
        raise ValueError(beyond) from None
    if matrix.shape[1] > MAX_SPARSE_INDEX + 1:
        raise ValueError(beyond)
    return sparse.csr_array(matrix)


def _libsvm_fault(lines: list[bytes], first_line: int, source: str) -> str:
    for number, line in enumerate(lines, first_line):
        try:
            _sparse_rows(filter(None, [line.partition(b"#")[0].split(None, 1)]))
        except ValueError as error:
            return (
                f"Line {number} of {source} cannot be read ({str(error).rstrip('.')}); "
                "write a label, then index:value pairs with small, rising indices."
            )
    return f"The labels in {source} are not UTF-8; save it as UTF-8."


def read_npy(path: Path) -> Any:
    """The array, memory-mapped, with one row an item."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{path.name} is not a whole .npy file of numbers ({error}); write it with numpy.save."
        ) from None
    if array.ndim == 0 or array.size == 0 or (array.ndim > 1 and array.dtype.kind not in "biuf"):
        raise ValueError(f"{path.name} must hold a matrix of numbers, with one row an item.")
    return np.asarray(array.reshape(len(array), -1) if array.ndim > 2 else array)
