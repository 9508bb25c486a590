"""Decides what one column is, and turns its cells into features."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewfit.common.messages import notify, parameter
from fewfit.tables import spelling
from fewfit.tables.limits import ENCODED_CATEGORIES, MAX_CATEGORIES
from fewfit.tables.spelling import MISSING, Reading, canonical
from fewfit.tables.table import Spelling, Table, as_text, distinct, is_opaque, is_text

KINDS = ("number", "category", "date", "boolean")  # those that a user may state
FREE_TEXT = "free text"
_IDENTIFIER = "looks like an ID"
_READERS = {
    "number": spelling.read_numbers,
    "boolean": spelling.read_booleans,
    "date": spelling.read_dates,
}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|key|row|index)$|^unnamed)|[a-z]I[dD]$")
_PROBE_ROWS = 256
_SAMPLE_ROWS = 2_000
_FEW_VALUES = 20
_READABLE_SHARE = 0.8
_LARGEST = 1e30
# Past this many spreads from zero, float32 would keep under four digits of the variation.
_FAR = 1_000.0


@dataclass
class Column:
    """How one column is encoded.

    A number, boolean or date gives `value - offset`, with `fill` for a missing value, and then,
    if `marks_missing`, a 0/1 feature for "missing". A category gives one 0/1 feature for each of
    `categories`, of which "" is the missing one. A vector gives its `length` numbers.
    """

    name: str
    kind: str  # "number", "boolean", "date", "category", "vector" or "left out"
    note: str = ""
    fill: float = 0.0
    offset: float = 0.0
    marks_missing: bool = False
    day_first: bool | None = None
    categories: list[str] = field(default_factory=list)
    length: int = 0

    @property
    def features(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}={category}" for category in self.categories]
        if self.kind == "vector":
            return [f"{self.name}[{position}]" for position in range(self.length)]
        if self.kind == "left out":
            return []
        return [self.name, f"{self.name} is missing"][: 1 + self.marks_missing]

    def parse(self, table: Table, name: str) -> Any:
        """The compact form of column `name`, which `write` expands."""
        cells = table.cells[name]
        if self.kind == "category":
            texts, positions = distinct(cells)
            return self._codes([_category(text) for text in texts.to_pylist()])[positions]
        if self.kind == "vector":
            vectors = _vectors(cells)
            if vectors is None or vectors.shape[1] != self.length:
                raise ValueError(
                    f"Column {name!r} of {table.name} must hold {self.length} numbers in each row."
                )
            return vectors
        reading = _read(table, name, cells, replace(self))  # a copy: predicting changes no model
        if len(reading.unread) > max(1, reading.n_read):
            raise ValueError(
                f"Column {name!r} held {self.kind}s in training, but {table.name} has "
                f"{example(table, name, reading.unread[0])}; check that it is the same column."
            )
        report_unread(table, name, reading, self.kind)
        return self._centred(reading.values)

    def write(self, parsed: Any, out: Any) -> None:
        """Fill `out`, zeros with one row a feature, from a slice of what `parse` gave."""
        if self.kind == "category":
            known = np.flatnonzero(parsed >= 0)
            out[parsed[known], known] = 1
        elif self.kind == "vector":
            out[:] = parsed.T
        else:
            out[0] = parsed
            if (missing := np.isnan(parsed)).any():
                out[0, missing] = self.fill - self.offset
                out[1:] = missing

    def _centred(self, values: Any) -> Any:
        centred = values - np.float64(self.offset) if self.offset else values
        return centred.astype(np.float32, copy=False)

    def _codes(self, keys: list[str]) -> Any:
        position = {category: code for code, category in enumerate(self.categories)}
        return np.array([position.get(key, -1) for key in keys], np.int16)


def study(table: Table, name: str, keep: bool, stated: str | None) -> tuple[Column, Any]:
    """The encoding of a column and its parsed cells.

    With `keep` it is never taken for an ID. `stated` is its kind, if the user gave one.
    """
    cells = table.cells[name]
    filled = len(cells) - cells.null_count
    if not filled or (filled == 1 and len(cells) > _FEW_VALUES):
        return _left_out(name, "empty")
    if is_opaque(cells):
        if (vectors := _vectors(cells)) is None:
            return _left_out(name, "not plain values")
        length = vectors.shape[1]
        return Column(name, "vector", f"{length} numbers", length=length), vectors
    if stated == "category":
        return _study_categories(name, cells, keep=True)
    if stated is not None:
        reading = _read(table, name, cells, column := Column(name, stated))
        if not reading.n_read and len(reading.unread):
            raise ValueError(
                f"No cell of column {name!r} is a {stated}: it has "
                f"{example(table, name, reading.unread[0])}; give {parameter('types')} its kind."
            )
        report_unread(table, name, reading, stated)
        return _measure(column, reading.values)
    for kind in _candidate_kinds(cells):
        column = Column(name, kind)
        if is_text(cells) and not _may_be(kind, table, cells):
            continue
        reading = _read(table, name, cells, column)
        if _is_convincing(reading, cells, kind):
            if not keep and kind == "number" and _numbers_identify(name, reading.values):
                return _left_out(name, _IDENTIFIER)
            report_unread(table, name, reading, kind)
            return _measure(column, reading.values)
    return _study_categories(name, cells, keep)


def typed_cells(table: Table, name: str) -> Any:
    """A column of text as numbers or times, if every cell is one. Otherwise None."""
    cells = table.cells[name]
    if spelling.has_codes(cells):
        return None
    for kind in ("number", "date"):
        if _may_be(kind, table, cells):
            values, unread = _read(table, name, cells, Column(name, kind))
            if len(unread) or np.isnan(values).all():
                continue
            if kind == "date":
                return pd.to_datetime(np.round(values * 86_400e3), unit="ms")
            is_whole = not np.any(values % 1) and np.abs(values).max() < 2**53
            return values.astype(np.int64 if is_whole else np.float64)
    return None


def _left_out(name: str, reason: str) -> tuple[Column, None]:
    return Column(name, "left out", reason), None


def _candidate_kinds(cells: pa.ChunkedArray) -> list[str]:
    if pa.types.is_dictionary(cells.type) or pa.types.is_boolean(cells.type):
        return ["boolean"]
    return ["date"] if spelling.is_date(cells.type) else list(_READERS)


def _may_be(kind: str, table: Table, cells: pa.ChunkedArray) -> bool:
    """A look at the first cells, which spares a long column of text from being parsed."""
    head = cells.slice(0, _PROBE_ROWS)
    day_first = kind == "date" and bool(spelling.day_comes_first(head))
    probe = _READERS[kind](head, Spelling(table.spelling.decimal or ".", day_first))
    return len(probe.unread) <= probe.n_read


def read_cells(table: Table, name: str, kind: str) -> Reading:
    """A column's cells as numbers, booleans or dates."""
    return _read(table, name, table.cells[name], Column(name, kind))


def _read(table: Table, name: str, cells: pa.ChunkedArray, column: Column) -> Reading:
    """The cells as `column.kind`. Sets `column.day_first` where dates show or need an order."""
    try:
        if column.kind == "date" and not spelling.is_date(cells.type):
            column.day_first = _date_order(table, cells, column.day_first)
        reading = _READERS[column.kind](cells, replace(table.spelling, day_first=column.day_first))
    except ValueError as error:
        raise ValueError(f"In column {name!r} of {table.name}, {error}") from None
    values = reading.values
    if len(values) and max(np.fmax.reduce(values), -np.fmin.reduce(values)) > _LARGEST:
        huge = np.abs(values) > _LARGEST
        unread = np.union1d(reading.unread, np.flatnonzero(huge))
        return Reading(np.where(huge, np.nan, values), unread)
    return reading


def _date_order(table: Table, cells: pa.ChunkedArray, trained: bool | None) -> bool | None:
    stated, shown = table.spelling.day_first, spelling.day_comes_first(cells)
    expected = trained if stated is None else stated
    if shown is not None and expected is not None and shown != expected:
        order = "day" if shown else "month"
        raise ValueError(
            f"dates start with the {order}; pass {parameter('dates', f'{order}-first')}"
        )
    return shown if expected is None else expected


def _is_convincing(reading: Reading, cells: pa.ChunkedArray, kind: str) -> bool:
    unread = len(reading.unread)
    if not unread:
        return True
    if kind == "boolean" or reading.n_read < _READABLE_SHARE * (reading.n_read + unread):
        return False
    # A few values with a recurring word among them, as in 0, 1, 2, 3+, are categories.
    return unread == 1 or not is_text(cells) or len(cells.unique()) > _FEW_VALUES


def _numbers_identify(name: str, values: Any) -> bool:
    if len(values) < _FEW_VALUES // 2 or values[0] % 1:
        return False
    if _ID_NAME.search(name):
        return not np.any(values % 1 > 0) and len(np.unique(values)) >= 0.95 * len(values)
    return bool(values[1] - values[0] == 1 and np.all(np.diff(values) == 1))


def _measure(column: Column, values: Any) -> tuple[Column, Any]:
    missing = np.count_nonzero(np.isnan(values))
    known = values[~np.isnan(values)] if missing else values
    if not len(known):
        return _left_out(column.name, "empty")
    sample = np.sort(known[:: 1 + len(known) // _SAMPLE_ROWS])
    low, median, high = (float(sample[len(sample) * quarter // 4]) for quarter in (1, 2, 3))
    spread = high - low or float(np.ptp(sample)) or float(np.ptp(known))
    if not spread and not missing:
        return _left_out(column.name, "constant")
    column.fill = median
    if column.kind == "date" or (spread and abs(median) > _FAR * spread and abs(median) > 1):
        column.offset = median
    if missing:
        column.marks_missing, column.note = True, f"{missing:,} missing"
    return column, column._centred(values)


def _study_categories(name: str, cells: pa.ChunkedArray, keep: bool) -> tuple[Column, Any]:
    texts, positions = distinct(cells)
    counts = np.bincount(positions)
    filled = len(cells) - cells.null_count
    if not keep and not pa.types.is_dictionary(cells.type):
        head = [text for text in texts[:_PROBE_ROWS].to_pylist() if text]
        words = float(np.mean([len(text.split()) for text in head])) if head else 0.0
        mostly_distinct = len(texts) > max(_FEW_VALUES, filled / 2) or len(head) == filled > 5
        if mostly_distinct or (words >= 8 and len(texts) > _PROBE_ROWS):
            return _left_out(name, FREE_TEXT if words >= 3 else _IDENTIFIER)
    if len(texts) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {len(texts):,} categories and the limit is {MAX_CATEGORIES:,}; "
            f"leave it out with {parameter('ignore', [name])}."
        )
    keys = [_category(text) for text in texts.to_pylist()]
    totals: Counter[str] = Counter()
    for key, count in zip(keys, counts.tolist(), strict=True):
        totals[key] += count
    if len(totals) < 2:
        return _left_out(name, "constant")
    commonest = sorted(totals, key=lambda key: (-totals[key], key))[:ENCODED_CATEGORIES]
    note = f"{len(totals) - ('' in totals):,} values"
    note += f", the commonest {len(commonest)} encoded" if len(commonest) < len(totals) else ""
    note += f", {totals['']:,} missing" if "" in totals else ""
    column = Column(name, "category", note, categories=sorted(commonest))
    return column, column._codes(keys)[positions]


def _category(text: str) -> str:
    key = canonical(text)
    return "" if key in MISSING else key


def _vectors(cells: pa.ChunkedArray) -> Any:
    """A column of equally long lists of finite numbers as a matrix, else None."""
    item = getattr(cells.type, "value_type", pa.null())
    if cells.null_count or not (pa.types.is_floating(item) or pa.types.is_integer(item)):
        return None
    if len(pc.list_value_length(cells).unique()) != 1:
        return None
    values = pc.list_flatten(cells).to_numpy().astype(np.float32, copy=False)
    return values.reshape(len(cells), -1) if len(values) and np.isfinite(values).all() else None


def example(table: Table, name: str, row: int) -> str:
    cell = as_text(table.cells[name].slice(row, 1))[0].as_py()
    return f"{cell[:40]!r} in row {table.first_row + row}"


def report_unread(table: Table, name: str, reading: Reading, kind: str) -> None:
    if len(reading.unread):
        others = f" and {len(reading.unread) - 1:,} more such" if len(reading.unread) > 1 else ""
        notify(
            f"Column {name!r} has {example(table, name, reading.unread[0])}{others}, "
            f"which is not a {kind} and counts as missing."
        )
