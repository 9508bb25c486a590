"""Reads numbers from cells, however people spell them.

Training settles a column's `Style` from all its cells. Given that style, each cell is read on
its own: by the column's decimal mark if it can be, and else by the other. A new file's own mark
never changes a value. It stops the reading where the two would disagree.
"""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewfit.common.messages import InputError, parameter
from fewfit.tables.cells import as_text, distinct, is_text
from fewfit.tables.dates import seconds
from fewfit.tables.spelling import (
    Reading,
    Style,
    as_mask,
    by_row,
    contains,
    groups,
    matching,
    tidy,
)
from fewfit.tables.table import Spelling

DURATION = "duration"  # the unit of a column of durations or times of day, read as seconds
# A wild number is this many times further from the others than they are from each other.
WILD = 10.0
_DIGITS = {
    ".": r"(\d+|[1-9]\d{0,2}((,\d\d)*[, ']\d{3})+)(\.\d*)?|\.\d+",
    ",": r"(\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?|,\d+",
}
_OTHER = {".": ",", ",": "."}
_CURRENCY = r" ?[$€£¥₹] ?"
# Any character beyond ASCII counts as a letter, since \pL takes milliseconds to compile.
_WITH_UNIT = r"^(?P<digits>[-+\d.,' ]*\d)(?P<unit> ?%| [a-z/\x{80}-\x{10ffff}]{1,10})$"
_MAGNITUDES = {"k": "e3", "m|mm|mn|million": "e6", "b|bn|billion": "e9"}
_INFINITE = r"^[+-]?(inf|infinity|∞)$"
_EVIDENCE_ROWS = 1_000
_EITHER_MARK = f"pass {parameter('decimal', '.')} or {parameter('decimal', ',')}"


def decimal_mark(cells: pa.Table) -> tuple[str | None, bool]:
    """The decimal mark that the first rows settle on, if any, and whether that is tentative.

    A column shows a mark if it has numbers that only this mark reads: 1,234 shows nothing. That is
    tentative if the column has odd cells too. A point wins over a comma.
    """
    shown: set[tuple[str, bool]] = set()
    for column in cells.slice(0, _EVIDENCE_ROWS).columns:
        if not is_text(column) or not contains(column, r"\d[.,]\d"):
            continue
        words, missing = tidy(column.drop_null().unique())
        digits, _, _ = _without_signs(words, None)
        read = {mark: ~np.isnan(spelled(digits, mark)) | missing for mark in _OTHER}
        for mark, other in _OTHER.items():
            if read[mark].all() and not read[other].all():
                shown.add((mark, False))
            elif read[mark].mean() > 0.5 and read[mark].sum() > read[other].sum():
                shown.add((mark, True))
        if (".", False) in shown:
            break
    return min(shown, key=lambda pair: (pair[1], pair[0] == ","), default=(None, False))


def read_numbers(
    cells: pa.ChunkedArray, spelling: Spelling, trained: Style | None, largest: float = np.inf
) -> Reading:
    """Cells of a file with that `spelling`, in the `trained` style, or else in their own.

    A decimal mark that the user stated overrules the trained one. Where training had no separator
    of thousands, 1,250 is 1.25 if 1250 is far beyond the `largest` number of training.
    """
    kind = cells.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        # Features are float32, so widening that would only cost time.
        dtype = np.float32 if pa.types.is_float32(kind) else np.float64
        return Reading(cells.to_numpy().astype(dtype, copy=False))
    if pa.types.is_duration(kind):
        return Reading(cells.to_pandas().dt.total_seconds().to_numpy(), style=Style(unit=DURATION))
    if is_number(kind):
        return Reading(cells.cast(pa.float64(), safe=False).to_numpy())
    cells = as_text(cells)
    known = None if spelling.stated else trained
    mark = (known or spelling).decimal or "."
    if spelling.decimal in (None, mark) and (values := bare_numbers(cells, mark)) is not None:
        head = values[:_EVIDENCE_ROWS]
        is_open = not (trained or spelling.decimal) and np.any(head != np.trunc(head))
        doubt = _may_be_thousands(cells) if is_open else ""
        return Reading(values, style=Style(mark, spelling.stated), doubt=doubt)
    texts, positions = distinct(cells)
    words, missing = tidy(texts)
    for word, digit in (("false", "0"), ("true", "1")) if trained else ():  # as typed booleans are
        words = pc.if_else(pc.equal(words, word), digit, words)
    digits, unit, doubt = _without_signs(words, trained)
    readings = {mark: spelled(digits, mark) for mark in _OTHER}
    is_ambiguous = (readings["."] < readings[","]) | (readings["."] > readings[","])
    if trained is None or mark != (trained.decimal or "."):
        mark = best_mark(readings, spelling.decimal, words.filter(is_ambiguous))
    own, other = readings[mark], readings[_OTHER[mark]]
    has_other = matching(digits, f"[{_OTHER[mark]}]")
    is_other = np.isnan(own)
    if known and not known.grouped:
        is_other |= is_ambiguous & has_other & (np.abs(own) > WILD * largest)
    if known and spelling.decimal == _OTHER[mark] and not spelling.tentative:
        doubtful = words.filter(is_ambiguous & ~is_other)
        if len(doubtful) and not np.any(np.isnan(other) & ~np.isnan(own)):
            raise InputError(
                f"numbers such as {doubtful[0].as_py()!r} can be read in two ways, and this file "
                f"has another decimal mark than the training data; {_EITHER_MARK}"
            )
    values, unit = _with_durations(words, np.where(is_other, other, own), unit, trained)
    values[matching(words, _INFINITE)] = np.inf
    style = Style(mark, spelling.stated or bool(np.any(has_other & ~is_other)), unit)
    return by_row(values, missing, positions)._replace(style=style, doubt=doubt)


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in (*tests, pa.types.is_duration))


def bare_numbers(text: pa.ChunkedArray, mark: str) -> Any:
    """The numbers, if every cell is bare digits with that decimal mark. Otherwise None."""
    if (digits := _single_digits(text)) is not None:
        return digits
    if mark == ",":
        if contains(text, r"\."):
            return None
        text = pc.replace_substring(text, ",", ".")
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


def _without_signs(words: pa.Array, trained: Style | None) -> tuple[pa.Array, str | None, str]:
    """The words less a currency sign, an accountant's minus and a unit; that unit; any doubt."""
    if not contains(words, r"[^\d.,e+-]|\d-$"):
        return words, None, ""
    is_money = pc.match_substring_regex(words, _CURRENCY)
    words = pc.replace_substring_regex(words, _CURRENCY, "")
    words = pc.replace_substring_regex(words, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
    if pc.any(is_money).as_py():
        for suffix, power in _MAGNITUDES.items():
            scaled = pc.replace_substring_regex(words, rf"(\d) ?({suffix})$", rf"\1{power}")
            words = pc.if_else(is_money, scaled, words)
    digits, units = groups(words, _WITH_UNIT)
    units = pc.utf8_trim_whitespace(units)
    units = pc.replace_substring_regex(units, "([a-z]{2})s$", r"\1")  # 1 year, 2 years
    names = [name for name, _ in Counter(filter(None, units.to_pylist())).most_common()]
    if not names:
        return words, None, ""
    if trained and trained.unit is None:
        doubt = f"numbers have the unit {names[0]!r}, and had none in training; check their scale"
        return pc.if_else(pc.equal(units, ""), words, digits), None, doubt
    unit = trained.unit if trained else names[0]
    return pc.if_else(pc.equal(units, unit), digits, words) if unit else words, unit, ""


def spelled(words: pa.Array, mark: str) -> Any:
    """Numbers with that decimal mark and any separator of thousands. Other words give NaN."""
    valid = pc.match_substring_regex(words, rf"^[+-]?({_DIGITS[mark]})(e[+-]?\d{{1,3}})?$")
    digits = pc.replace_substring_regex(words, f"[{_OTHER[mark]} ']", "")
    digits = pc.if_else(valid, pc.replace_substring(digits, ",", "."), None)
    return as_mask(digits.cast(pa.float64()))


def best_mark(readings: dict[str, Any], of_file: str | None, ambiguous: pa.Array) -> str:
    """The mark that reads the most cells, and in a tie that of the file."""
    usual = of_file or "."
    gain = np.isnan(readings[usual]).sum() - np.isnan(readings[_OTHER[usual]]).sum()
    if of_file is None and gain == 0 and contains(ambiguous, ","):
        example = ambiguous[0].as_py()
        raise InputError(f"numbers such as {example!r} can be read in two ways; {_EITHER_MARK}")
    return _OTHER[usual] if gain > 0 else usual


def _with_durations(
    words: pa.Array, values: Any, unit: str | None, trained: Style | None
) -> tuple[Any, str | None]:
    """Adds cells such as 1:30:00 and 3 days, in seconds, if the column may be one of durations."""
    if (trained and trained.unit not in (None, DURATION)) or not contains(words, r":|day|^-?p"):
        return values, unit
    durations = seconds(words)
    is_duration = ~np.isnan(durations)
    if trained is None and is_duration.sum() <= (~np.isnan(values) & ~is_duration).sum():
        # A stray one among numbers is an odd cell, and must be one at prediction too.
        return values, unit or ("" if is_duration.any() else unit)
    if trained is None:  # other units have no place among durations
        values = np.where(matching(words, _WITH_UNIT), np.nan, values)
    elif trained.unit is None:
        is_duration &= np.isnan(values)
    return np.where(is_duration, durations, values), DURATION


def _may_be_thousands(cells: pa.ChunkedArray) -> str:
    """The doubt about 950 beside 1.200: whoever wrote 950 for 950.000 would have written 1.2."""
    head = cells.slice(0, _EVIDENCE_ROWS).drop_null()
    padded = head.filter(pc.match_substring_regex(head, r"^-?[1-9]\d{0,2}\.\d\d0$"))
    if len(padded) and contains(head, r"^-?[1-9]\d{0,2}$"):
        return f"the point in {padded[0].as_py()!r} is read as a decimal mark; {_EITHER_MARK}"
    return ""
