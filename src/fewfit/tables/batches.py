"""Batches: the files that `pick` writes and people fill in."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from fewfit.common.messages import InputError, listing, notify
from fewfit.tables.labels import tidy_label
from fewfit.tables.options import ReadOptions
from fewfit.tables.output import csv_output, inert, unescaped
from fewfit.tables.reading import open_table
from fewfit.tables.rewriting import same_cell
from fewfit.tables.spelling import canonical
from fewfit.tables.table import Table, name_key

ROW = "row"
PREDICTION = "prediction"
SUGGESTED = "suggested"  # an audit has this column, and its probability
COPIES = "(copies)"  # of an audit's row, as "#12 #345": a spreadsheet would join bare numbers
_HOW_PICKED, _AT_RANDOM = "(picked)", "at random"  # the column that marks a fair sample
_OWN_SUFFIX = " (in data)"
_CHECKED_CELLS = 500_000


class Batch(NamedTuple):
    """Labels from outside the data. A blank one marks a row as pending or skipped."""

    name: str
    rows: Any
    labels: Sequence[str]
    picked: Any = True  # for all rows or for each: chosen by a strategy, and so no fair sample
    corrects: bool = False  # whether its labels overrule those from elsewhere
    # Whether they were given as classes or as amounts, whatever they look like. Such amounts are
    # spelled as `float` reads them.
    task: Literal["classification", "regression"] | None = None
    amend: Callable[[Any], Any] | None = None  # what it makes of the data's own `Target`
    renames: Sequence[tuple[str, str]] = ()  # of classes, old and new, which guesses follow
    at_random: Any = False  # for all rows or for each: recorded as drawn at random


def own_name(column: str, taken: Sequence[str] = (ROW,)) -> str:
    """What a column of the data is called in an output that has the columns `taken`."""
    return column + _OWN_SUFFIX if name_key(column) in taken else column


def random_marks(at_random: Any, n_rows: int) -> dict[str, list[str]]:
    """The column that says which rows were drawn at random, given for all or for each, if any."""
    marks = np.where(np.broadcast_to(at_random, n_rows), _AT_RANDOM, "").tolist()
    return {_HOW_PICKED: marks} if any(marks) else {}


def write_batch(
    path: Path | None,
    table: Table,
    rows: Any,
    target: str,
    labels: Sequence[str] | None = None,
    at_random: Any = False,
) -> None:
    """Write `rows` of the table, and a target column that is blank unless `labels` fill it."""
    shown = table.shown(rows) | random_marks(at_random, len(rows))
    labels = [""] * len(rows) if labels is None else labels
    header = inert([ROW, *map(own_name, shown), own_name(target)])
    body = [inert(cells) for cells in zip(*shown.values(), labels, strict=True)]
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    is_ascii = all(cell.isascii() for cells in (header, *body) for cell in cells)
    with csv_output(path, "utf-8" if is_ascii else "utf-8-sig") as writer:
        writer.writerow(header)
        writer.writerows([row, *cells] for row, cells in zip(rows, body, strict=True))


def read_batch(path: Path, table: Table, target: str, id_column: str | None) -> Batch:
    """The labels in a file, matched to the rows of `table` and checked against its cells."""
    file = open_table(path, ReadOptions(expected=(ROW, target, id_column or ROW)))
    if len(file.columns) == 1 and len(file) == len(table) and not file.find(ROW):
        return Batch(path.name, np.arange(len(table)), _labels(file, file.columns[0]), False)
    return match_batch(file, table, target, id_column)


def match_batch(file: Table, table: Table, target: str, id_column: str | None) -> Batch:
    column = file.find(own_name(target))
    if column is None:
        raise InputError(
            f"{file.name} has no column {target!r}; give --target one of: {listing(file.columns)}."
        )
    id_in_file = id_column and (file.find(own_name(id_column)) or file.find(id_column))
    if id_column and id_in_file:
        rows = _rows_by_id(file, id_in_file, table, id_column)
    else:
        rows = _rows_by_number(file, table)
    _check_cells(file, column, table, rows)
    if file.find(f"p({SUGGESTED})"):
        labels = _with_copies(file, rows.tolist(), _labels(file, column), len(table))
        return Batch(file.name, np.array(list(labels), np.int64), [*labels.values()], False, True)
    if not (marks := file.find(_HOW_PICKED)):
        return Batch(file.name, rows, _labels(file, column), file.find(ROW) is not None)
    drawn = np.array([name_key(mark) == name_key(_AT_RANDOM) for mark in _texts(file, marks)], bool)
    return Batch(file.name, rows, _labels(file, column), ~drawn, at_random=drawn)


def _with_copies(file: Table, rows: list[int], labels: list[str], n_rows: int) -> dict[int, str]:
    """An audit's labels by row. Each is that of its copies too, unless the rows have moved."""
    copied: dict[int, str] = {}
    if (column := file.find(COPIES)) and (numbers := file.find(ROW)):
        lines = zip(rows, labels, _texts(file, numbers), _texts(file, column), strict=True)
        for row, label, number, cell in lines:
            if _row_number(number) == row:
                copied |= {c: label for c in map(int, re.findall(r"#(\d+)", cell)) if c < n_rows}
    return copied | dict(zip(rows, labels, strict=True))


def _texts(file: Table, column: str) -> list[str]:
    return [unescaped(cell) for cell in file.text(column).fill_null("").to_pylist()]


def _labels(file: Table, column: str) -> list[str]:
    return [tidy_label(cell) for cell in _texts(file, column)]


def _row_number(cell: str) -> int | None:
    digits = canonical(cell)
    if not digits.isdecimal():
        groups = digits.replace(" ", ",").split(",")  # 12,345
        digits = "".join(groups) if all(len(group) == 3 for group in groups[1:]) else ""
    return int(digits) if digits.isdecimal() else None


def _rows_by_number(file: Table, table: Table) -> Any:
    column = file.find(ROW)
    if column is None:
        raise InputError(
            f"{file.name} has no column {ROW!r}; keep that column of the batch, "
            "or match rows by another with --id."
        )
    rows = []
    for cell in _texts(file, column):
        row = _row_number(cell)
        if row is None:
            raise InputError(
                f"{file.name} has {cell!r} in column {ROW!r}; restore the row's number."
            )
        if row >= len(table):
            raise InputError(
                f"{file.name} lists row {row}, but {table.name} ends at row {len(table) - 1}; "
                "give the file that the batch was picked from."
            )
        rows.append(row)
    return np.array(rows, np.int64)


def _rows_by_id(file: Table, column: str, table: Table, id_column: str) -> Any:
    cells, number_column = [cell.strip() for cell in _texts(file, column)], file.find(ROW)
    has_numbers = number_column and number_column != column
    numbers = list(map(_row_number, _texts(file, str(number_column)))) if has_numbers else []
    ids = table.ids(
        id_column, cells, [row for row in numbers if row is not None and row < len(table)]
    )
    exact = _positions(ids, ids.values())
    loose = cache(lambda: _positions(ids, map(canonical, ids.values())))

    def row_of(position: int, cell: str) -> int | None:
        listed = numbers[position] if numbers else None
        if listed is None or listed not in ids:
            return exact[cell] if cell in exact else loose().get(canonical(cell))
        # A spreadsheet rewrites IDs such as 007, so the row's number counts where it fits the ID.
        if canonical(ids[listed]) == canonical(cell):
            return listed
        if cell in exact or canonical(cell) in loose():
            return exact.get(cell, loose().get(canonical(cell)))
        return None if same_cell(ids[listed], cell) is False else listed

    rows = [row_of(position, cell) for position, cell in enumerate(cells)]
    if None in rows:
        raise InputError(
            f"{file.name} lists {id_column} {cells[rows.index(None)]!r}, which is not on exactly "
            f"one row of {table.name}; give the file that it belongs to, and a unique --id."
        )
    return np.array(rows, np.int64)


def _positions(rows: Iterable[int], keys: Iterable[str]) -> dict[str, int | None]:
    """Each key's row, or None where it is on several."""
    found: dict[str, int | None] = {}
    for row, key in zip(rows, keys, strict=True):
        found[key] = None if key in found else row
    return found


def _check_cells(file: Table, target: str, table: Table, rows: Any) -> None:
    """Refuse a batch whose copies of the rows are not the rows of `table`."""
    step = 1 + len(rows) * len(file.columns) // _CHECKED_CELLS
    originals = table.shown(rows[::step])
    copies = file.take(np.arange(0, len(rows), step))
    pairs = {
        name: (cells, _texts(copies, copy))
        for name, cells in originals.items()
        if (copy := file.find(own_name(name))) not in (None, target)
    }
    between = file.columns[1 : file.columns.index(target)]
    if between and not pairs and name_key(file.columns[0]) == ROW:
        raise InputError(
            f"{file.name} has columns {listing(between, 4)}, and {table.name} has none of them; "
            "give the file that the batch was picked from."
        )
    edited = None
    for position, row in enumerate(rows[::step]):
        agreements = {name: same_cell(a[position], b[position]) for name, (a, b) in pairs.items()}
        differing = [name for name, agrees in agreements.items() if agrees is False]
        if not differing:
            continue
        old, new = (cells[position][:40] for cells in pairs[differing[0]])
        fault = f"Row {row} has {differing[0]} {new!r} in {file.name} but {old!r} in {table.name}"
        if len(differing) > 1 or sum(map(bool, agreements.values())) <= 1:
            raise InputError(
                f"{fault}; the batch belongs to another file, or the rows have moved. "
                "Give the file that it was picked from, or match rows with --id."
            )
        edited = edited or fault
    if edited:
        notify(f"{edited}; the rest of the row agrees, so its label is used.")
