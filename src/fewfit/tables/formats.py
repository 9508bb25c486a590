"""Readers of JSON, workbooks, LIBSVM and NumPy files. Each yields the file in parts."""

import datetime
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from fewfit.common.messages import InputError, listing, notify, parameter
from fewfit.tables.delimited import open_bytes, open_text
from fewfit.tables.layout import SAMPLE_ROWS, find_layout
from fewfit.tables.limits import (
    MAX_COLUMNS,
    MAX_SPARSE_CELLS,
    MAX_SPARSE_INDEX,
    PART_BYTES,
    PART_CELLS,
)
from fewfit.tables.options import ReadOptions
from fewfit.tables.table import column_names, flattened, name_key

# In a sheet's XML, the end of a formula that is followed by no value, not even an empty text.
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def read_json(path: Path, options: ReadOptions, _stream: bool) -> Iterator[pa.Table]:
    names: dict[str, None] = {}
    n_rows = n_filled = 0
    with open_text(path, options.encoding) as file:
        records = _json_records(file, path.name)
        while part := list(islice(records, max(256, PART_CELLS // 8 // max(len(names), 100)))):
            present = dict.fromkeys(key for record in part for key in record)
            names |= present
            n_rows, n_filled = n_rows + len(part), n_filled + sum(map(len, part))
            most_cells = max(MAX_SPARSE_CELLS, 100 * n_filled)
            if len(names) > MAX_COLUMNS or n_rows * len(names) > most_cells:
                raise InputError(
                    f"{path.name} has {len(names):,} different keys in its first {n_rows:,} rows, "
                    "too many for a table; give all rows the same keys, or use LIBSVM format."
                )
            found = {name: _json_column([record.get(name) for record in part]) for name in present}
            gaps = pa.nulls(len(part), pa.string())
            columns = [found.get(name, gaps) for name in names]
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
            if not all(isinstance(record, dict) for record in records):
                raise InputError(
                    f"Line {number} of {source} is not a JSON object; each row must be."
                )
            records = list(map(flattened, records))
        except RecursionError:
            raise InputError(
                f"Line {number} of {source} is nested too deeply; flatten it."
            ) from None
        except json.JSONDecodeError as error:
            number += error.lineno - 1 if is_array else 0
            raise InputError(
                f"Line {number} of {source} is not valid JSON ({error.msg}); "
                "each line must hold one object."
            ) from None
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
        raise InputError(f"{path.name} is not a readable workbook ({error}).") from None
    layout = find_layout(_grid(rows), path.name, options)
    columns = [[row[at] for row in rows[layout.start :]] for at in range(len(layout.names))]
    if any("" in column for column in columns) and (cell := _uncalculated_cell(path)):
        notify(
            f"{path.name} has formulas with no stored value, as in cell {cell}, which count as "
            "empty; open it in a spreadsheet program and save it."
        )
    yield pa.table([_sheet_column(column) for column in columns], names=layout.names)


def _uncalculated_cell(path: Path) -> str | None:
    """A cell of an .xlsx file with a formula and no value, as programs such as openpyxl write."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return None
    with zipfile.ZipFile(path) as book:
        for name in book.namelist():
            if name.startswith("xl/worksheets/") and (
                found := _UNCALCULATED.search(book.read(name))
            ):
                return found[1].decode()
    return None


def _chosen_sheet(book: Any, source: str, options: ReadOptions) -> list[list[Any]]:
    from python_calamine import SheetVisibleEnum

    if options.sheet is not None:
        if options.sheet not in book.sheet_names:
            raise InputError(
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


def read_libsvm(path: Path) -> Iterator[tuple[pa.Table, Any]]:
    """Labels as written, and features in the columns that their indices name."""
    with open_bytes(path) as file:
        first_line = 1
        while lines := b"".join(file.readlines(PART_BYTES)).splitlines():
            rows = [fields for line in lines if (fields := line.partition(b"#")[0].split(None, 1))]
            try:
                labels = [fields[0].decode("utf-8-sig") for fields in rows]
                matrix = _sparse_rows(rows)
            except ValueError:
                raise InputError(_libsvm_fault(lines, first_line, path.name)) from None
            yield pa.table({"label": pa.array(labels, pa.string())}), matrix
            first_line += len(lines)


def _sparse_rows(rows: Iterable[list[bytes]]) -> Any:
    from sklearn.datasets import load_svmlight_file

    rows = list(rows)
    if any(b":" in fields[0] for fields in rows):
        raise InputError("it starts with no label")
    text = b"".join(b"0 %b\n" % b"".join(fields[1:]).strip() for fields in rows)
    beyond = f"an index is over the limit of {MAX_SPARSE_INDEX:,}"
    try:
        matrix, _ = load_svmlight_file(io.BytesIO(text), zero_based=True)
    except OverflowError:
        raise InputError(beyond) from None
    if matrix.shape[1] > MAX_SPARSE_INDEX + 1:
        raise InputError(beyond)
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
    except (ValueError, EOFError, SyntaxError, TokenError, TypeError, OverflowError) as error:
        raise InputError(
            f"{path.name} is not a whole .npy file of numbers ({error}); write it with numpy.save."
        ) from None
    if array.ndim == 0 or array.size == 0 or (array.ndim > 1 and array.dtype.kind not in "biuf"):
        raise InputError(f"{path.name} must hold a matrix of numbers, with one row an item.")
    return np.asarray(array.reshape(len(array), -1) if array.ndim > 2 else array)
