"""Opens a file of any supported format as a `Table`, whole or in parts."""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from fewfit.common.messages import InputError, notify, parameter
from fewfit.tables import formats
from fewfit.tables.arff import read_arff
from fewfit.tables.cells import as_text, is_text
from fewfit.tables.delimited import open_bytes, read_delimited
from fewfit.tables.limits import PART_CELLS
from fewfit.tables.numbers import decimal_mark
from fewfit.tables.options import ReadOptions
from fewfit.tables.parquet import is_parquet, read_parquet
from fewfit.tables.spelling import PLAIN_NUMBER
from fewfit.tables.table import Spelling, Table, unnamed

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
            parts = _without_totals(map(_without_blank_rows, parts), path.name)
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


def _without_blank_rows(cells: pa.Table) -> pa.Table:
    """Drops rows of bare separators, which spreadsheets leave behind."""
    blank = None
    for column in cells.columns:
        empty = column.is_null()
        if is_text(column):
            empty = pc.or_kleene(empty, pc.ascii_is_space(column))
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return cells
    return cells.filter(pc.invert(blank))


def _without_totals(parts: Iterable[pa.Table], source: str) -> Iterator[pa.Table]:
    held = None
    for cells in parts:
        if held is not None and not cells.num_rows:
            continue
        if held is not None:
            yield held
        held = cells
    if held is not None and _ends_in_totals(held):
        notify(f"The last row of {source} holds totals, and is left out.")
        held = held.slice(0, held.num_rows - 1)
    if held is not None:
        yield held


def _ends_in_totals(cells: pa.Table) -> bool:
    """Whether the last row is the word Total, which no other row has, and then only numbers."""
    if cells.num_rows < 3:
        return False
    last = [as_text(column)[0].as_py() for column in cells.slice(cells.num_rows - 1).columns]
    filled = [(at, cell.strip()) for at, cell in enumerate(last) if cell and cell.strip()]
    if len(filled) < 2 or not _TOTAL.fullmatch(filled[0][1]):
        return False
    position = filled[0][0]
    is_unique = pc.sum(pc.equal(cells[position], last[position])).as_py() == 1
    return is_unique and all(PLAIN_NUMBER.match(cell.lstrip("$€£")) for _, cell in filled[1:])
