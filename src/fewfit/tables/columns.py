"""How one column is encoded, and the encoding of its cells."""

import math
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.errors import OutOfBoundsDatetime

from fewfit.common.caching import OnlyFieldsPickled
from fewfit.common.messages import InputError, notify
from fewfit.tables.cells import as_text, listed
from fewfit.tables.dates import CALENDAR, read_dates
from fewfit.tables.numbers import WILD, read_numbers
from fewfit.tables.spelling import MISSING, Reading, Style, canonical, folded, read_booleans
from fewfit.tables.table import Spelling, Table

LARGEST = 1e30  # times a column's scale: float32 features leave room above this for sums
_MOST_DIGITS = 20  # before or after the point, in a column that needs no scale
# Fewer rows than this say nothing about a column as a whole.
ENOUGH_ROWS = 20

_GAPS = ", ".join(sorted(MISSING - {""}))
_MATCHING = (
    "To find a cell's category: put it in Unicode form NFKC, fold its case, trim it and make each "
    f"run of white space one space. If it is then empty or one of {_GAPS}, it is ''. If it is no "
    "listed category, but a plain number, it is the first listed one of equal value."
)
_LOCAL = "on the clock of its own time zone, or if_missing."
# How to compute each kind of `Column.recipes` without fewfit.
FEATURE_RULES = {
    "number": "The cell's value (of a duration or time of day, in seconds), or if_missing.",
    "boolean": "1 for true, 0 for false, or if_missing.",
    "date": "Days since 1970-01-01 UTC, or if_missing.",
    "missing": "1 if the cell is missing or cannot be read, else 0.",
    "weekday": f"0 for a Monday to 6 for a Sunday, {_LOCAL}",
    "weekend": f"1 for a Saturday or Sunday, else 0, {_LOCAL}",
    "month": f"1 for January to 12 for December, {_LOCAL}",
    "hour": f"Whole seconds since midnight / 3600, {_LOCAL}",
    "category": f"1 if the cell's category equals this, else 0. {_MATCHING}",
    "frequency": "The natural logarithm of the number that `counts` has for the cell's category, "
    "or 0 if it has none. Categories listed there count as listed, after the others.",
    "vector": "The number at this position of the cell's list.",
}


@dataclass
class Column(OnlyFieldsPickled):
    """How one column is read and encoded.

    A number, boolean or date gives `(value - offset) / scale`, with `fill` for a missing value;
    then, if `marks_missing`, a 0/1 feature for "missing"; then the parts of the `calendar`. A
    category gives a 0/1 feature for each of `categories`, of which "" is the missing one, and then,
    if it has `counts`, the logarithm of its count. A vector gives its `length` numbers.
    """

    name: str
    kind: str  # "number", "boolean", "date", "category", "vector" or "left out"
    note: str = ""
    fill: float = 0.0
    offset: float = 0.0
    marks_missing: bool = False
    categories: list[str] = field(default_factory=list)
    length: int = 0
    calendar: dict[str, float] = field(default_factory=dict)  # each part, with its fill
    counts: dict[str, float] = field(default_factory=dict)  # no two alike
    scale: float = 1.0  # 1 unless the numbers are too large or too small for float32
    # The `Style` of the training cells.
    day_first: bool | None = None
    first_year: int = 1970
    decimal: str | None = None
    grouped: bool = False
    unit: str | None = None
    # What training saw, against which new rows are checked.
    had_odd_cells: bool = False
    limits: list[float] = field(default_factory=list)  # the least and the greatest value
    unseen_share: float = 0.0  # of new rows, those expected to have an unknown category

    @cached_property
    def n_features(self) -> int:
        return len(self.features)

    @property
    def features(self) -> list[str]:
        """The name of each feature."""
        if self.kind == "category":
            names = [f"{self.name}={category}" for category in self.categories]
            return names + [f"{self.name} frequency"] * bool(self.counts)
        if self.kind == "vector":
            return [f"{self.name}[{position}]" for position in range(self.length)]
        if self.kind == "left out":
            return []
        derived = ["is missing"] * self.marks_missing + list(self.calendar)
        return [self.name, *(f"{self.name} {part}" for part in derived)]

    def recipes(self) -> list[dict[str, Any]]:
        """Each feature as plain values: its `column`, a `kind` in `FEATURE_RULES`, and its terms.

        Where there is an `offset`, the feature is what the rule gives, less that, over `scale`.
        """
        source: dict[str, Any] = {"column": self.name, "kind": self.kind}
        if self.kind == "category":
            frequency = [source | {"kind": "frequency", "counts": self.counts}] * bool(self.counts)
            return [source | {"equals": category} for category in self.categories] + frequency
        if self.kind == "vector":
            return [source | {"position": position} for position in range(self.length)]
        if self.kind == "left out":
            return []
        return [
            source | {"if_missing": self.fill, "offset": self.offset, "scale": self.scale},
            *[source | {"kind": "missing"}] * self.marks_missing,
            *(source | {"kind": part, "if_missing": fill} for part, fill in self.calendar.items()),
        ]

    @property
    def may_be_missing(self) -> bool:
        """Whether training had rows without a value."""
        return self.marks_missing or "" in self.categories

    def parse(self, table: Table, name: str) -> Any:
        """The compact form of column `name`, which `write` expands. Each row is read on its own.

        Cells unlike those of training are announced.
        """
        if self.kind == "category":
            texts, positions = listed(table.cells[name])
            codes = self.codes(list(map(category_of, texts)))[positions]
            self._report_unseen(table, name, codes)
            return codes
        if self.kind == "vector":
            vectors = as_vectors(table.cells[name])
            if vectors is None or vectors.shape[1] != self.length:
                raise InputError(
                    f"Column {name!r} of {table.name} must hold {self.length} numbers in each row."
                )
            return vectors
        reading = read_cells(table, name, self.kind, self)
        if len(table) >= ENOUGH_ROWS:
            self._check_column(table, name, reading)
        announce(table, name, reading, self.kind)
        return self.compact(reading)

    def read(self, cells: pa.ChunkedArray, spelling: Spelling, is_new: bool) -> Reading:
        """Cells as values of this kind: new ones in the style of training, others in their own."""
        style = self._style if is_new else None
        if self.kind == "date":
            return read_dates(cells, spelling, style, self.had_odd_cells)
        if self.kind == "number":
            return read_numbers(cells, spelling, style, self._largest)
        return read_booleans(cells)

    def compact(self, reading: Reading) -> Any:
        """The shifted and scaled values, and beside them any parts of the calendar, as float32."""
        values = reading.values - np.float64(self.offset) if self.offset else reading.values
        values = values if self.scale == 1 else values / np.float64(self.scale)
        if self.calendar:
            is_missing, days = np.isnan(values), np.nan_to_num(reading.local)
            parts = (np.where(is_missing, f, CALENDAR[p](days)) for p, f in self.calendar.items())
            values = np.column_stack([values, *parts])
        return values.astype(np.float32, copy=False)

    def codes(self, keys: list[str]) -> Any:
        """Each key's position among the `categories` and then the other `counts`, or -1.

        A number that is not there as written matches an equal one, as 7.0 matches 007.
        """
        exact = self._codes
        found = [exact[k] if k in exact else self._equal_codes.get(canonical(k), -1) for k in keys]
        return np.array(found, np.int32 if self.counts else np.int16)

    def write(self, parsed: Any, out: Any) -> None:
        """Fill `out`, zeros with one row a feature, from a slice of what `parse` gave."""
        if self.kind == "category":
            rows = ((parsed >= 0) & (parsed < len(self.categories))).nonzero()[0]
            out[parsed[rows], rows] = 1
            if self.counts:
                out[-1] = self._log_counts[parsed]
        elif self.kind == "vector":
            out[:] = parsed.T
        else:
            if self.calendar:
                parsed, out[-len(self.calendar) :] = parsed[:, 0], parsed[:, 1:].T
            out[0] = parsed
            if np.count_nonzero(missing := np.isnan(parsed)):
                out[0, missing] = (self.fill - self.offset) / self.scale
                out[1 : 1 + self.marks_missing] = missing

    # What follows from the fields is kept, since finding it costs more than encoding one record.

    @cached_property
    def _style(self) -> Style:
        return Style(*(getattr(self, part) for part in Style._fields))

    @cached_property
    def _largest(self) -> float:
        return max(map(abs, self.limits), default=np.inf)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {key: at for at, key in enumerate(dict.fromkeys([*self.categories, *self.counts]))}

    @cached_property
    def _equal_codes(self) -> dict[str, int]:
        return {canonical(key): code for key, code in reversed(self._codes.items())}

    @cached_property
    def _log_counts(self) -> Any:
        return np.log([*(self.counts.get(key, 1) for key in self._codes), 1])

    def _report_unseen(self, table: Table, name: str, codes: Any) -> None:
        """Announce unknown categories in a tenth of the rows, beyond twice the expected share."""
        unseen = (codes < 0).nonzero()[0]
        if len(unseen) > (0.1 + 2 * self.unseen_share) * len(codes):
            notify(
                f"In {len(unseen) / len(codes):.0%} of the rows, column {name!r} of {table.name} "
                "has a value that training did not have, such as "
                f"{example(table, name, unseen[0])}; write it as in training, or train anew."
            )

    def _check_column(self, table: Table, name: str, reading: Reading) -> None:
        """Refuse words in the place of values. Announce that most are gaps, or out of range."""
        values, n_words = reading.values, len(reading.unread) - reading.n_huge
        is_wordy = n_words >= ENOUGH_ROWS and not reading.n_read
        if is_wordy and not (self.had_odd_cells or table.first_row):
            raise InputError(
                f"Column {name!r} held {self.kind}s in training, but {table.name} has "
                f"{example(table, name, reading.unread[0])}; check that it is the same column."
            )
        gaps = 1 - (reading.n_read + len(reading.unread)) / len(values)
        low, high = self.limits or (-np.inf, np.inf)
        outside = np.mean((values < low) | (values > high))
        where = f"of the rows, column {name!r} of {table.name}"
        if gaps > 0.5 and not self.marks_missing:
            notify(f"In {gaps:.0%} {where} is missing, which it never was in training.")
        elif outside > 0.5:
            span, advice = f"{low:g} to {high:g}", "those predictions are extrapolations"
            sizes = sorted([np.nanmedian(np.abs(values)), max(abs(low), abs(high))])
            if self.kind == "date":
                span = " to ".join(np.floor(self.limits).astype("M8[D]").astype(str))
            elif sizes[1] > WILD * sizes[0]:
                advice += ", unless its unit has changed"
            notify(f"In {outside:.0%} {where} lies outside the {span} of training; {advice}.")


def read_cells(table: Table, name: str, kind: str, trained: Column | None = None) -> Reading:
    """A column's cells as numbers, booleans or dates: as in training, or in their own style."""
    # A model that was fitted to the ordinals of periods has no decimal mark, and goes on with them.
    by_ordinal = trained and trained.kind == "number" and not trained.decimal
    cells, spelling = table.cells[name] if by_ordinal else table.spelled(name), table.spelling
    if name in table.styles:  # the frame's own column, as `read_table` found it in a file
        noted = Style(*table.styles[name])
        spelling = Spelling(noted.decimal, None if trained else noted.day_first, stated=True)
    try:
        reading = (trained or Column(name, kind)).read(cells, spelling, is_new=bool(trained))
    except (InputError, pa.ArrowInvalid, OutOfBoundsDatetime) as error:
        raise InputError(f"In column {name!r} of {table.name}, {error}") from None
    values = reading.values
    scale = scale_of(values) if trained is None else trained.scale
    huge = np.abs(values) > np.float64(min(LARGEST * scale, sys.float_info.max))
    if np.count_nonzero(huge):
        unread = np.union1d(reading.unread, np.flatnonzero(huge))
        values = np.where(huge, np.nan, values)
        return reading._replace(values=values, unread=unread, n_huge=int(huge.sum()))
    return reading


def scale_of(values: Any) -> float:
    """1, or the power of ten of a column's typical number where that is extreme."""
    sizes = np.abs(values[:: 1 + len(values) // 255])
    sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
    digits = math.floor(math.log10(sizes[len(sizes) // 2])) if len(sizes) > 2 else 0
    return 10.0 ** max(digits, -300) if abs(digits) > _MOST_DIGITS else 1.0


def announce(table: Table, name: str, reading: Reading, kind: str) -> None:
    """Tell of a reading's doubt, and of the cells that it could not read."""
    if reading.doubt:
        notify(f"In column {name!r} of {table.name}, {reading.doubt}.")
    if len(reading.unread):
        others = f" and {len(reading.unread) - 1:,} more such" if len(reading.unread) > 1 else ""
        notify(
            f"Column {name!r} has {example(table, name, reading.unread[0])}{others}, "
            f"which is not a {kind} and counts as missing."
        )


def category_of(text: str) -> str:
    key = folded(text)
    return "" if key in MISSING else key


def as_vectors(cells: pa.ChunkedArray) -> Any:
    """A column of equally long lists of finite numbers as a matrix, else None."""
    item = getattr(cells.type, "value_type", pa.null())
    is_list = pa.types.is_nested(cells.type) and not cells.null_count
    if not is_list or not (pa.types.is_floating(item) or pa.types.is_integer(item)):
        return None
    if len(pc.list_value_length(cells).unique()) != 1:
        return None
    values = pc.list_flatten(cells).to_numpy().astype(np.float32, copy=False)
    return values.reshape(len(cells), -1) if len(values) and np.isfinite(values).all() else None


def example(table: Table, name: str, row: int) -> str:
    """A cell and its row, for a message."""
    cell = as_text(table.cells[name].slice(row, 1))[0].as_py() or ""
    return f"{cell[:40]!r} in row {table.first_row + row}"
