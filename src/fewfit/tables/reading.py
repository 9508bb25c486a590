"""Opens a file of any supported format as a `Table`, whole or in parts."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from fewfit.common.messages import InputError, collecting_notices, listing, notify, parameter
from fewfit.tables import formats
from fewfit.tables.arff import read_arff
from fewfit.tables.cells import as_text
from fewfit.tables.delimited import open_bytes, read_delimited
from fewfit.tables.limits import PART_CELLS
from fewfit.tables.numbers import decimal_mark
from fewfit.tables.options import ReadOptions
from fewfit.tables.parquet import is_parquet, read_parquet
from fewfit.tables.spelling import PLAIN_NUMBER
from fewfit.tables.table import Spelling, Table, column_names, unnamed

_READERS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], formats.read_json),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], formats.read_workbook),
    ".arff": read_arff,
}
_LIBSVM_LINE = re.compile(rb"[^\s,;]+( +(qid|\d+):[-+.\w]+){2}|[-+]?\d+ +\d+:[-+.\w]+\s*$")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def open_table(path: Path, options: ReadOptions | None = None) -> Table:
    """All of a file."""
    parts = list(_parts(path, options or ReadOptions(), stream=False))
    try:
        cells = pa.concat_tables([part.cells for part in parts], promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise InputError(
            f"A column of {path.name} has a vector in some rows only ({error}); fill in the rest."
        ) from None
    table = replace(parts[0], cells=cells)
    if len(parts) > 1 and sparse.issparse(table.matrix):
        width = max(part.matrix.shape[1] for part in parts)
        for part in parts:
            part.matrix.resize(len(part), width)
        table = replace(table, matrix=sparse.vstack([part.matrix for part in parts], "csr"))
    return table.without(
        name
        for position, name in enumerate(table.columns)
        if name == unnamed(position) and cells[position].null_count == len(table) > 0
    )


def stream_table(path: Path, options: ReadOptions | None = None) -> Iterator[Table]:
    """A file in parts of bounded size, of which there is at least one."""
    return _parts(path, options or ReadOptions(), stream=True)


def read_vectors(path: Path) -> Any:
    """The matrix of a .npy file, memory-mapped."""
    _require_file(path)
    vectors = formats.read_npy(path)
    if vectors.ndim != 2:
        raise InputError(f"{path.name} must hold a matrix, with one row of numbers for each row.")
    return vectors


def spelling_of(cells: pa.Table, options: ReadOptions) -> Spelling:
    """What the user stated of a file's spelling, and else what its first rows show."""
    if options.decimal:
        return Spelling(options.decimal, options.day_first, stated=True)
    mark, tentative = decimal_mark(cells)
    return Spelling(mark, options.day_first, tentative=tentative)


def refuse_address(path: Path) -> None:
    """Refuse s3://bucket/key and the like, of which a `Path` has dropped one slash."""
    if re.match(r"[a-z][a-z0-9+]+:[/\\]", str(path)) and not path.exists():
        address = path.as_posix().replace(":/", "://", 1)
        raise InputError(f"{address} is an address, and only files are read; copy or mount it.")


def _require_file(path: Path) -> None:
    refuse_address(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}; check the name.")
    if not path.is_file():
        raise InputError(f"{path} is a folder or a pipe; give a file.")


def _parts(path: Path, options: ReadOptions, stream: bool) -> Iterator[Table]:
    _require_file(path)
    first_row, spelling = 0, None
    is_json = _READERS.get(_suffix(path)) is formats.read_json
    try:
        for cells, matrix in _contents(path, options, stream):
            spelling = spelling or spelling_of(cells, options)
            part = Table(cells, path.name, matrix, spelling, first_row, are_records=is_json)
            if not first_row and len(part.columns) == 1 and options.separator is None:
                _report_one_column(part)
            first_row += len(part)
            yield part
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {options.encoding.upper()} text; save it as CSV UTF-8, "
            f"or name the encoding of the data, as in {parameter('encoding', 'cp1252')} "
            f"or {parameter('encoding', 'utf-16')}."
        ) from None
    except RecursionError:
        raise InputError(f"A cell of {path.name} is nested too deeply; flatten it.") from None
    except (pa.ArrowException, OSError, BadZipFile, EOFError, zlib.error) as error:
        if getattr(error, "errno", None):  # the system's error, and no fault of the file
            raise
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path.name} is damaged, or not what its extension says ({cause}); export it again."
        ) from None
    if spelling is None:
        raise InputError(f"{path.name} is empty; export it again.")


def _report_one_column(table: Table) -> None:
    """Announce a lone column whose name and cells all have a sign that may separate columns."""
    cells = [table.columns[0], *table.text(table.columns[0])[:20].drop_null().to_pylist()]
    for sign in (sign for sign in cells[0] if not sign.isalnum() and sign not in "._-"):
        if len(cells) > 2 and all(sign in cell for cell in cells):
            cure = parameter("separator", "space" if sign == " " else sign)
            notify(f"{table.name} is read as one column; if it has more, pass {cure}.")
            return


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _contents(path: Path, options: ReadOptions, stream: bool) -> Iterator[tuple[pa.Table, Any]]:
    suffix = _suffix(path)
    if suffix == ".npy":
        yield from _array_parts(path, stream)
    elif is_parquet(path):
        yield from ((cells, None) for cells in read_parquet(path, options, stream))
    elif suffix in (".libsvm", ".svm", ".svmlight") or (
        suffix not in (*_READERS, ".csv", ".tsv") and _starts_like_libsvm(path)
    ):
        yield from formats.read_libsvm(path)
    else:
        reader = _READERS.get(suffix, read_delimited)
        parts = reader(path, options, stream)
        if reader in (read_delimited, formats.read_workbook):
            parts = (_rows_of_data(cells, path.name) for cells in parts)
            parts = _without_totals(parts, lambda: reader(path, options, stream), path.name)
        yield from ((cells, None) for cells in parts)


def _starts_like_libsvm(path: Path) -> bool:
    with open_bytes(path) as file:
        lines = file.read(10_000).splitlines()
    return any(_LIBSVM_LINE.match(line) for line in lines[:10])


def _array_parts(path: Path, stream: bool) -> Iterator[tuple[pa.Table, Any]]:
    array = formats.read_npy(path)
    if array.ndim == 1:
        yield pa.table({"label": array}), None
    elif not stream:
        yield pa.table({}), array
    else:
        step = max(1, PART_CELLS // array.shape[1])
        for start in range(0, len(array), step):
            # A fresh map for each part lets the system take back the pages of the last.
            yield pa.table({}), formats.read_npy(path)[start : start + step]


def _rows_of_data(cells: pa.Table, source: str) -> pa.Table:
    """Drops the blank rows that spreadsheets leave, and headers that joining files repeats."""
    names = [name.lower() for name in cells.column_names]
    known = pa.array({"", *names, *(re.sub(r"\.\d+$", "", name) for name in names)})
    rows: Any = None  # those whose cells so far are all blank or a column's name
    for column in cells.columns:
        text = as_text(column if rows is None else column.take(rows)).fill_null("")
        found = np.flatnonzero(pc.is_in(_bare(text), known))
        if not len(rows := found if rows is None else rows[found]):
            return cells
    is_data = np.ones(cells.num_rows, bool)
    texts = (_bare(as_text(column)).fill_null("").to_pylist() for column in cells.take(rows))
    for row, words in zip(rows, zip(*texts, strict=True), strict=True):
        header = column_names(words, source) if any(words) and len(names) > 1 else []
        if header == names:
            notify(f"{source} repeats its header, as joined files do; such rows are left out.")
        elif set(header) == set(names):
            raise InputError(
                f"{source} has a second header with its columns in another order "
                f"({listing(words)}); give the joined files one order."
            )
        is_data[row] = any(words) and header != names
    return cells.filter(is_data)


def _bare(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """A joined file's byte order mark hides the quotes of its first cell from the parser."""
    return pc.utf8_lower(pc.utf8_trim(texts, '\ufeff" \t\r\n\v\f'))


def _without_totals(
    parts: Iterator[pa.Table], read_again: Callable[[], Iterable[pa.Table]], source: str
) -> Iterator[pa.Table]:
    """Drops a last row of the word Total, which no other row has, and then only numbers."""
    held = next(parts)
    n_rows = len(held)
    for cells in filter(len, parts):
        yield held
        held, n_rows = cells, n_rows + len(cells)
    last = [as_text(column)[0].as_py() for column in held[-1:].columns if n_rows > 2]
    filled = [(at, cell.strip()) for at, cell in enumerate(last) if cell and cell.strip()]
    are_numbers = all(PLAIN_NUMBER.match(cell.lstrip("$€£")) for _, cell in filled[1:])
    if len(filled) > 1 and are_numbers and _TOTAL.fullmatch(filled[0][1]):
        at = filled[0][0]
        with collecting_notices():
            whole = [held] if len(held) == n_rows else read_again()
            count = sum(len(cells.filter(pc.equal(cells[at], last[at]))) for cells in whole)
        if count == 1:
            notify(f"The last row of {source} holds totals, and is left out.")
            held = held[:-1]
    yield held
