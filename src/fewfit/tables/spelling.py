"""Reads numbers, booleans and dates from cells, however people spell them."""

import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewfit.common.messages import parameter
from fewfit.tables.table import Spelling, as_text, distinct, is_text

MISSING = frozenset(
    {"", "?", "-", "na", "n/a", "<na>", "nan", "nat", "none", "null"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], 1.0) | dict.fromkeys(
    ["false", "f", "no", "n", "0"], 0.0
)
PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE | re.ASCII)
DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d{4}-(0\d|1[012])$"
    r"|(\d\d?[-. ]+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    r"[-., ]+(\d\d?[-, ]+)?\d\d(\d\d)?)($|[t, ]+\d\d?:\d\d)",
    re.IGNORECASE,
)

_DIGITS = {
    ".": r"(\d+|[1-9]\d{0,2}((,\d\d)*[, ']\d{3})+)(\.\d*)?|\.\d+",
    ",": r"(\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?|,\d+",
}
_CURRENCY = r" ?[$€£¥₹] ?"
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.]"
_EVIDENCE_ROWS = 1_000
_NO_ROWS = np.empty(0, np.int64)
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")


class Reading(NamedTuple):
    """A column as numbers. A missing cell is NaN, and so is each of the `unread` rows."""

    values: Any
    unread: Any = _NO_ROWS

    @property
    def n_read(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))


def canonical(text: str) -> str:
    """One spelling for texts that differ in case, spacing or Unicode form, and equal numbers."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if PLAIN_NUMBER.fullmatch(text):
        digits = f"{Decimal(text):f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return text


def decimal_mark(cells: pa.Table) -> str | None:
    """The decimal mark that the first rows settle on, if they do. 1,234 settles nothing."""
    found = None
    for column in cells.slice(0, _EVIDENCE_ROWS).columns:
        if not is_text(column) or not _contains(column, r"\d[.,]\d"):
            continue
        words, missing = _tidy(column.drop_null().unique())
        point, comma = (~np.isnan(_spelled(words, mark)) | missing for mark in ".,")
        if point.all() and not comma.all():
            return "."
        if comma.all() and not point.all():
            found = ","
    return found


def read_numbers(cells: pa.ChunkedArray, spelling: Spelling) -> Reading:
    if pa.types.is_duration(cells.type):
        return Reading(cells.to_pandas().dt.total_seconds().to_numpy())
    if pa.types.is_float32(cells.type):  # as features are, so widening would only cost time
        return Reading(cells.to_numpy())
    if not is_text(cells):
        if _is_number(cells.type):
            return Reading(cells.cast(pa.float64(), safe=False).to_numpy())
        cells = as_text(cells)
    plain = cells
    if spelling.decimal == "," and not _contains(cells, r"\."):
        plain = pc.replace_substring(cells, ",", ".")
    if (spelling.decimal != "," or plain is not cells) and (values := _cast(plain)) is not None:
        return Reading(values)
    texts, positions = distinct(cells)
    words, missing = _tidy(texts)
    return _by_row(_best_spelling(words, spelling.decimal), missing, positions)


def read_booleans(cells: pa.ChunkedArray, _spelling: Spelling) -> Reading:
    texts, positions = distinct(cells)
    words = [canonical(text) for text in texts.to_pylist()]
    values = np.array([TRUTH.get(word, np.nan) for word in words])
    return _by_row(values, np.array([word in MISSING for word in words], bool), positions)


def read_dates(cells: pa.ChunkedArray, spelling: Spelling) -> Reading:
    """Days since 1970. A time with no zone counts as UTC."""
    if is_date(cells.type):
        return Reading(_days(pd.to_datetime(cells.to_pandas(), utc=True)))
    texts, positions = distinct(cells)
    words, missing = _tidy(texts)
    dated = _mask(pc.match_substring_regex(words, f"^{DATE.pattern}"))
    left = pc.utf8_upper(_year_first(words, dated, spelling.day_first)).to_pandas()[dated]
    days = np.full(len(words), np.nan)
    for layout in ("ISO8601", "mixed"):  # the fast parser, then the lenient one for what is left
        times = pd.to_datetime(left, format=layout, utc=True, errors="coerce")
        days[left.index] = _days(times)
        left = left[times.isna()]
    return _by_row(days, missing, positions)


def _year_first(words: pa.Array, dated: Any, day_first: bool | None) -> pa.Array:
    """Rewrites dates such as 3/4/24 in the order of ISO 8601."""
    open_order = words.filter(dated & _mask(pc.match_substring_regex(words, _DAY_AND_MONTH)))
    if not len(open_order):
        return words
    if day_first is None:
        raise ValueError(
            f"dates such as {open_order[0].as_py()!r} can be read in two ways; "
            f"pass {parameter('dates', 'day-first')} or {parameter('dates', 'month-first')}"
        )
    order = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    for century, year in (("", r"\d{4}"), ("20", r"[0-6]\d"), ("19", r"[7-9]\d")):
        words = pc.replace_substring_regex(words, rf"{_DAY_AND_MONTH}({year})\b", century + order)
    return words


def day_comes_first(cells: pa.ChunkedArray) -> bool | None:
    """Whether dates such as 03/04/2024 start with the day, if the column shows it."""
    text = as_text(cells)
    over_twelve = r"(1[3-9]|2\d|3[01])"
    if _contains(text, rf"^\s*{over_twelve}[-/.]\d\d?[-/.]\d\d"):
        return True
    if _contains(text, rf"^\s*\d\d?[-/.]{over_twelve}[-/.]\d\d"):
        return False
    return True if _contains(text, r"^\s*\d\d?\.\d\d?\.\d{4}") else None


def has_codes(cells: pa.ChunkedArray) -> bool:
    """Whether a cell's digits would lose something as a number, as 007 or a card number would."""
    return is_text(cells) and _contains(cells, r"^\s*(0\d+|\+\d{8,}|-?\d{16,})\s*$")


def is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _cast(text: pa.ChunkedArray) -> Any:
    if (digits := _single_digits(text)) is not None:
        return digits
    try:
        # A failing cast is slow, so a few cells go first.
        text.slice(0, 16).cast(pa.float64())
        return text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def _single_digits(text: pa.ChunkedArray) -> Any:
    """Reads a column of flags or ratings straight from its bytes, several times faster."""
    if text.null_count or not len(text):
        return None
    characters = []
    for chunk in filter(len, text.chunks):
        _, offsets, data = chunk.buffers()
        width = np.int32 if pa.types.is_string(text.type) else np.int64
        ends = np.frombuffer(offsets, width, chunk.offset + len(chunk) + 1)[chunk.offset :]
        if ends[-1] - ends[0] != len(chunk) or np.any(ends[1:] == ends[:-1]):
            return None
        characters.append(np.frombuffer(data, np.uint8)[ends[0] : ends[-1]])
    digits = np.concatenate(characters) - np.uint8(ord("0"))
    return digits.astype(np.float32) if digits.max() <= 9 else None


def _tidy(texts: pa.Array) -> tuple[pa.Array, Any]:
    """Texts in one Unicode form and letter case, and which of them mean a missing value."""
    words = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC")))
    words = pc.replace_substring(words, "−", "-")
    return words, _mask(pc.is_in(words, pa.array(sorted(MISSING), words.type)))


def _best_spelling(words: pa.Array, decimal: str | None) -> Any:
    usual = _spelled(words, decimal or ".")
    if decimal != "," and not _contains(words, ","):
        return usual
    other = _spelled(words, "." if decimal == "," else ",")
    gain = np.isnan(usual).sum() - np.isnan(other).sum()
    differ = np.abs(usual - other) > 0
    if decimal is None and gain == 0 and differ.any():
        raise ValueError(
            f"numbers such as {words[int(differ.argmax())].as_py()!r} can be read in two ways; "
            f"pass {parameter('decimal', '.')} or {parameter('decimal', ',')}"
        )
    return other if gain > 0 else usual


def _spelled(words: pa.Array, mark: str) -> Any:
    """Numbers with thousands separators, a currency sign, a unit or an accountant's minus."""
    if _contains(words, r"[^\d.,e+-]|\d-$"):
        words = pc.replace_substring_regex(words, _CURRENCY, "")
        words = pc.replace_substring_regex(words, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
        units = pc.extract_regex(words, r"^[-+\d.,' ]*\d(?P<unit> ?%| [\pL°/]{1,10})$")
        if len(names := units.drop_null().field("unit").unique()) == 1:
            words = pc.replace_substring(words, names[0].as_py(), "")
    valid = pc.match_substring_regex(words, rf"^[+-]?({_DIGITS[mark]})(e[+-]?\d{{1,3}})?$")
    digits = pc.replace_substring_regex(words, "[, ']" if mark == "." else "[. ']", "")
    digits = pc.if_else(valid, pc.replace_substring(digits, ",", "."), None)
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _by_row(values: Any, missing: Any, positions: Any) -> Reading:
    return Reading(values[positions], np.flatnonzero((np.isnan(values) & ~missing)[positions]))


def _days(times: Any) -> Any:
    return ((times - _EPOCH) / pd.Timedelta(days=1)).to_numpy(np.float64)


def _contains(text: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _mask(flags: pa.Array) -> Any:
    return flags.to_numpy(zero_copy_only=False)
