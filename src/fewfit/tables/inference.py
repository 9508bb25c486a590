"""Decides from its cells what a column is, and how it is encoded."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from fewfit.common.messages import InputError, notify, parameter
from fewfit.tables.cells import distinct, is_opaque, is_text
from fewfit.tables.columns import (
    ENOUGH_ROWS,
    Column,
    announce,
    as_vectors,
    category_of,
    example,
    read_cells,
    scale_of,
)
from fewfit.tables.dates import CALENDAR, is_date
from fewfit.tables.limits import ENCODED_CATEGORIES, MAX_CATEGORIES
from fewfit.tables.numbers import WILD
from fewfit.tables.spelling import Reading, Style, canonical, contains, matching, tidy
from fewfit.tables.table import Spelling, Table, unnamed

KINDS = ("number", "category", "date", "boolean")  # those that a user may state
FREE_TEXT, IDENTIFIER, NOT_PLAIN = "free text", "looks like an ID", "not plain values"
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|key|row|index)$|^unnamed)|[a-z]I[dD]$")
TIME_NAME = re.compile(r"(?i:(^|[\W_])(age|day|hour|minute|month|quarter|t|time|week|year)s?$)")
_PROBE_ROWS = 256
_SAMPLE_ROWS = 2_000
_FEW_VALUES = 20
_READABLE_SHARE = 0.8
# Past this many spreads from zero, float32 would keep under four digits of the variation.
_FAR = 1_000.0
# Of a column with many values, the encoding keeps the commonest few, and any other that this
# many labelled rows can be expected to have. Fewer tell a class's share to no better than ±16%.
_COMMONEST_FEW, _LABELS_A_CATEGORY = 30, 10


def infer_column(
    table: Table, name: str, kind: str | None, keep: bool, n_labelled: int | None
) -> tuple[Column, Any]:
    """A column's encoding, and its cells as `Column.parse` gives them (None if it is left out).

    The user may have stated its `kind`, or to `keep` it even if it looks like an ID or free text.
    """
    cells = table.cells[name]
    filled = len(cells) - cells.null_count
    if name in table.index_columns and not keep:
        return _left_out(name, "the file's index")
    if not filled or (filled == 1 and len(cells) > _FEW_VALUES):
        return _left_out(name, "empty")
    if is_opaque(cells) and kind is None:
        if (vectors := as_vectors(cells)) is None:
            return _left_out(name, NOT_PLAIN)
        length = vectors.shape[1]
        return Column(name, "vector", f"{length} numbers", length=length), vectors
    found = _as_stated(table, name, kind) if kind else convincing_reading(table, name)
    if found is None:
        return _categories(table, name, keep, n_labelled)
    kind, reading = found
    if not keep and kind == "number" and _numbers_identify(table, name, reading.values):
        return _left_out(name, IDENTIFIER)
    announce(table, name, reading, kind)
    return _values(table, name, kind, reading)


def convincing_reading(table: Table, name: str) -> tuple[str, Reading] | None:
    """The first of number, boolean and date that most cells are, and their reading as such."""
    cells = table.spelled(name)
    kinds = ["date"] if is_date(cells.type) else ["number", "boolean", "date"]
    if pa.types.is_dictionary(cells.type) or pa.types.is_boolean(cells.type):
        kinds = ["boolean"]
    for kind in kinds:
        if not is_text(cells) or _may_be(kind, cells):
            reading = read_cells(table, name, kind)
            if _is_convincing(reading, cells, kind):
                return kind, reading
    return None


def _as_stated(table: Table, name: str, kind: str) -> tuple[str, Reading] | None:
    if kind == "category":
        return None
    reading = read_cells(table, name, kind)
    if not reading.n_read and len(reading.unread):
        raise InputError(
            f"No cell of column {name!r} is a {kind}: it has "
            f"{example(table, name, reading.unread[0])}; give {parameter('types')} its kind."
        )
    return kind, reading


def _left_out(name: str, reason: str) -> tuple[Column, None]:
    return Column(name, "left out", reason), None


def _may_be(kind: str, cells: pa.ChunkedArray) -> bool:
    """A look at four runs of cells, which spares a long column of text from being parsed."""
    run = _PROBE_ROWS // 4
    if kind == "number":
        with suppress(pa.ArrowInvalid):
            if not cells.slice(0, run).cast(pa.float64()).null_count:
                return True
    if len(cells) > _PROBE_ROWS:
        runs = (cells.slice((len(cells) - run) * third // 3, run) for third in range(4))
        cells = pa.chunked_array([pa.concat_arrays([c for part in runs for c in part.chunks])])
    if kind != "boolean" and not contains(cells, r"\d"):
        return bool(tidy(distinct(cells)[0])[1].all())  # nothing but gaps
    # Any mark and order will do, since only the count of readable cells matters.
    lenient = Column("", kind, had_odd_cells=True).read(cells, Spelling(".", True, True), True)
    return len(lenient.unread) <= lenient.n_read


def _is_convincing(reading: Reading, cells: pa.ChunkedArray, kind: str) -> bool:
    unread, n_read = len(reading.unread) - reading.n_huge, reading.n_read + reading.n_huge
    if not unread:
        return True
    if kind == "boolean" or n_read < _READABLE_SHARE * (n_read + unread):
        return False
    # A few values with a recurring word among them, as in 0, 1, 2, 3+, are categories.
    return unread == 1 or not is_text(cells) or len(cells.unique()) > _FEW_VALUES


def _numbers_identify(table: Table, name: str, values: Any) -> bool:
    """Whether they are distinct whole numbers under an ID's name, or count rows and not time."""
    # pandas and R write a frame's index as a first column with no name.
    is_index = name == unnamed(0) and table.columns[1:2] not in ([], [unnamed(1)])
    is_named = _ID_NAME.search(name)
    if not (is_index or is_named) and np.any(np.abs(np.diff(values[:_PROBE_ROWS]) - 1) > 0):
        return False
    rows = np.flatnonzero(~np.isnan(values))
    known = values[rows]
    if len(known) < _FEW_VALUES // 2 or np.any(known % 1):
        return False
    is_time = TIME_NAME.search(name) or 1500 <= known.min() <= known.max() <= 2200
    if is_named or (is_index and not is_time):
        return len(np.unique(known)) >= 0.95 * len(known)
    return not is_time and not np.ptp(known - rows)


def _values(table: Table, name: str, kind: str, reading: Reading) -> tuple[Column, Any]:
    """The encoding of a column of numbers, booleans or dates."""
    is_missing = np.isnan(reading.values)
    missing = np.count_nonzero(is_missing)
    known = reading.values[~is_missing] if missing else reading.values
    if not len(known):
        return _left_out(name, "empty")
    sample = np.sort(known[:: 1 + len(known) // _SAMPLE_ROWS])
    low, median, high = (float(sample[len(sample) * quarter // 4]) for quarter in (1, 2, 3))
    least, greatest = float(known.min()), float(known.max())
    spread = high - low or float(np.ptp(sample)) or greatest - least
    if not spread and not missing:
        return _left_out(name, "constant")
    style = Style(*table.styles.get(name, reading.style))
    column = Column(name, kind, fill=median, **style._asdict())
    column.scale = scale_of(reading.values)
    column.had_odd_cells = bool(len(reading.unread) or (kind == "date" and reading.doubt))
    if kind == "date" or (spread and abs(median) > _FAR * spread and abs(median) > column.scale):
        column.offset = median
    if missing:
        column.marks_missing, column.note = True, f"{missing:,} missing"
    if kind != "boolean" and len(known) >= ENOUGH_ROWS:
        column.limits = [least, greatest]
    if kind == "number":
        _report_wild(table, name, reading.values, sample, column.limits)
    if kind == "date":
        parts = {part: of(reading.local[~is_missing]) for part, of in CALENDAR.items()}
        varied = {part: values for part, values in parts.items() if np.ptp(values)}
        column.calendar = {p: float(np.quantile(v, 0.5, method="lower")) for p, v in varied.items()}
    return column, column.compact(reading)


def _report_wild(table: Table, name: str, values: Any, sample: Any, limits: list[float]) -> None:
    """Announce an end of the column that is far from all its other values, as an age of 99999."""
    for end in limits:
        inner = sample[sample != end]
        if not len(inner) or inner[0] == inner[-1] or not _is_wild(end, inner[0], inner[-1]):
            continue
        others = values[values != end]
        low, high = float(np.nanmin(others)), float(np.nanmax(others))
        if _is_wild(end, low, high) and len(others) > 0.9 * len(values):
            notify(
                f"Column {name!r} has {example(table, name, int(np.argmax(values == end)))}, far "
                f"from its other numbers ({low:g} to {high:g}); if that stands for a gap or is a "
                "slip, empty such cells."
            )


def _is_wild(value: float, low: float, high: float) -> bool:
    return max(value - float(high), float(low) - value) > WILD * (float(high) - float(low))


def _categories(table: Table, name: str, keep: bool, n_labelled: int | None) -> tuple[Column, Any]:
    cells = table.cells[name]
    texts, positions = distinct(cells)
    sizes = np.bincount(positions)
    if not keep and (reason := _why_no_categories(name, cells, texts, sizes)):
        return _left_out(name, reason)
    if len(texts) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {len(texts):,} categories and the limit is {MAX_CATEGORIES:,}; "
            f"leave it out with {parameter('ignore', [name])}."
        )
    keys = [category_of(text) for text in texts.to_pylist()]
    counts: Counter[str] = Counter()
    for key, count in zip(keys, sizes.tolist(), strict=True):
        counts[key] += count
    if len(counts) < 2:
        return _left_out(name, "constant")
    if not keep and is_text(cells):
        _report_figures(name, texts)
    column = _encoded(name, counts, n_labelled)
    return column, column.codes(keys)[positions]


def _why_no_categories(
    name: str, cells: pa.ChunkedArray, texts: pa.Array, sizes: Any
) -> str | None:
    """Whether the different `texts` of the cells, with so many rows each, are IDs or free text."""
    filled = len(cells) - cells.null_count
    if pa.types.is_dictionary(cells.type):  # declared categories, which take more to overrule
        too_many = len(texts) > max(_FEW_VALUES, 0.9 * filled)
    else:
        head = [text for text in texts[:_PROBE_ROWS].to_pylist() if text]
        words = float(np.mean([len(text.split()) for text in head])) if head else 0.0
        mostly_distinct = len(texts) > max(_FEW_VALUES, filled / 2) or len(head) == filled > 5
        most_categories = _PROBE_ROWS if words >= 8 else MAX_CATEGORIES if words >= 2 else np.inf
        too_many = mostly_distinct or len(texts) > most_categories
        if too_many and words >= 3:
            return FREE_TEXT
    # A small table has few rows of each category. If under half the rows have a value of their
    # own, most new rows will have a known one, by Good and Turing's estimate.
    values_recur = len(sizes) <= ENCODED_CATEGORIES and 2 * np.count_nonzero(sizes == 1) < filled
    return IDENTIFIER if too_many and (not values_recur or _ID_NAME.search(name)) else None


def _report_figures(name: str, texts: pa.Array) -> None:
    """Announce many categories that may be numbers or dates in a spelling that was not read."""
    has_figure = matching(texts, r"^[-+~<>(≈$€£ ]*\d|^[A-Z]{3} \d|. (19|20)\d\d\b")
    if has_figure.sum() > max(_FEW_VALUES, len(texts) / 2):
        notify(
            f"Column {name!r} has {len(texts):,} values such as "
            f"{texts.filter(has_figure)[0].as_py()[:40]!r}, which count as categories; if they are "
            "numbers or dates, write them plainly and in one unit, and if not, confirm with "
            f"{parameter('types', {name: 'category'})}."
        )


def _encoded(name: str, counts: Counter[str], n_labelled: int | None) -> Column:
    """The encoding of categories that occur so many times each."""
    n_rows = counts.total()
    commonest = sorted(counts, key=lambda key: (-counts[key], canonical(key), key))
    kept = commonest[:ENCODED_CATEGORIES]
    labelled_share = 1.0 if n_labelled is None else n_labelled / n_rows
    learnable = sum(counts[key] * labelled_share >= _LABELS_A_CATEGORY for key in kept)
    kept = kept[: max(_COMMONEST_FEW, learnable)]
    note = f"{len(counts) - ('' in counts):,} values"
    note += f", the commonest {len(kept)} encoded" if len(kept) < len(counts) else ""
    note += f", {counts['']:,} missing" if "" in counts else ""
    categories = sorted(kept, key=lambda key: (canonical(key), key))
    column = Column(name, "category", note, categories=categories)
    if len(counts) > _COMMONEST_FEW:  # fractions break ties, so that the feature names the category
        for count, group in groupby(commonest, counts.__getitem__):
            tied = list(group)
            column.counts |= {key: count + at / len(tied) / 2 for at, key in enumerate(tied, 1)}
    # Good and Turing's estimate: new values are as common as those that were seen once.
    recurring = (counts[key] for key in column.counts or kept if counts[key] > 1)
    return replace(column, unseen_share=1 - sum(recurring) / n_rows)
