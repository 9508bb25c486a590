"""Reads dates, times of day and durations from cells.

A cell is split into its day, its time and its zone. pandas parses the day. It would make a date
of almost any word, so it is given only what has the shape of one, with the year in full.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewfit.common.messages import InputError, parameter
from fewfit.tables.cells import distinct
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

DAY_SECONDS, _CENTURY_DAYS = 86_400, 36_525
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_IN_DIGITS = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
# The commonest dates, known by their start.
DATE = re.compile(
    rf"({_IN_DIGITS}|\d{{4}}-(0\d|1[012])$|(\d\d?[-. ]+)?{_MONTH}"
    r"[-., ]+(\d\d?[-, ]+)?\d\d(\d\d)?)($|[t, ]+\d\d?:\d\d)",
    re.IGNORECASE,
)
_DAY = (
    rf"^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|(19|20)\d\d(\d{{4}}|[-/]\d\d)?|\d\d/(19|20)\d\d"
    rf"|(\d\d? ?)?{_MONTH} ?(\d\d? )?\d{{4}}|\d{{4}} {_MONTH}( \d\d?)?)$"
)
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.]"
_OVER_TWELVE = r"(1[3-9]|2\d|3[01])"
_HALF = r" ?[ap]\.?m\.?"
_TIME = rf"\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?(?:{_HALF})?|{_HALF})"
_OFFSET = r"[+-]\d\d?(?::?\d\d)?"
_LONG_ZONE = r"\b[a-z]+/[a-z_/-]+|\b[a-z ]+ time"
# Before a day, a zone must not be the name of a month or a weekday.
_TIME_FIRST = (
    rf"^({_TIME})( ?(?:[a-z]{{0,3}}[sdme]t|pt|utc|z|{_LONG_ZONE})?(?: ?{_OFFSET})?),? +(?:on |- )?"
    r"(.*\d)( [a-z].*)?$"
)
_DAY_AND_TIME = (
    rf"^(?P<day>.*?)(?:(?:[t:]|,? +(?:at |- )?|,)(?P<time>{_TIME}) ?"
    rf"(?P<zone>{_LONG_ZONE}|[a-z]{{1,5}})? ?(?P<offset>{_OFFSET})?"
    r"(?P<year> \d{4})?(?: ?[(\[].*[)\]])?)?$"
)
_CLOCK = (
    r"^(?:(?P<days>-?\d+(?:\.\d+)?) days?,? ?\+?)?"
    r"(?:(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-6]\d(?:[.,]\d+)?))? ?(?P<half>[ap]\.?m\.?)?)?$"
)
_ISO_DURATION = r"^p(?:(?P<d>-?\d+)d)?t(?:(?P<h>\d+)h)?(?:(?P<m>\d+)m)?(?:(?P<s>\d+(?:\.\d+)?)s)?$"
# Hours from UTC. Most other abbreviations stand for several zones, and count as UTC.
_ZONES = {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_ZONES |= {"bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11}
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")

# The parts of the calendar, from days since 1970-01-01, which was a Thursday.
CALENDAR: dict[str, Callable[[Any], Any]] = {
    "weekday": lambda days: (np.floor(days) + 3) % 7,
    "weekend": lambda days: (np.floor(days) + 3) % 7 // 5,
    "month": lambda days: np.floor(days).astype("M8[D]").astype("M8[M]").astype(np.int64) % 12 + 1,
    "hour": lambda days: np.round(days % 1 * DAY_SECONDS) / 3600,
}


def is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def read_dates(
    cells: pa.ChunkedArray, spelling: Spelling, trained: Style | None, may_mix: bool = False
) -> Reading:
    """Days since 1970 in UTC, as which a time with no zone counts.

    03/04/2024 is read in the order stated for the file, or else in the trained order, or else in
    the one that other cells show. A cell against that order is refused, unless orders `may_mix`.
    """
    if is_date(cells.type):
        times = pd.to_datetime(cells.to_pandas(date_as_object=False))
        local = times.dt.tz_localize(None)
        return Reading(
            _days(pd.to_datetime(times, utc=True)), local=_days(local.dt.tz_localize("UTC"))
        )
    texts, positions = distinct(cells)
    words, missing = tidy(texts)
    expected = trained.day_first if trained and spelling.day_first is None else spelling.day_first
    words = pc.replace_substring_regex(words, _TIME_FIRST, r"\3 \1\2\4")
    days, time, zone, offset, year = groups(words, _DAY_AND_TIME)
    time = pc.replace_substring_regex(time, rf"^(\d+)({_HALF})", r"\1:00\2")
    if contains(year, "."):  # as in Mon Jul 4 14:30:00 2022
        days = pc.binary_join_element_wise(days, year, pa.scalar("", days.type))
    days, which = distinct(pa.chunked_array([days]))
    days = pc.replace_substring_regex(days, r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$", r"\1")  # a week
    days = pc.replace_substring_regex(days, r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+", "")
    day_first, doubt = order_of(days, expected, may_mix)
    is_trained = trained and trained.day_first is not None and spelling.day_first is None
    if doubt and is_trained and not may_mix:  # as such a cell would be refused alone
        raise InputError(doubt)
    is_short = ~matching(days, r"\d{4}")
    days = year_first(_plainly_named(days), day_first)
    if doubt:  # a cell that is against the order can be read in one way only
        days = pc.replace_substring_regex(days, rf"^(\d{{4}})-{_OVER_TWELVE}-(\d\d?)$", r"\1-\3-\2")
    days = parsed(pc.if_else(matching(days, _DAY), days, ""))
    years = np.where(is_short, days, np.nan).astype("M8[D]").astype("M8[Y]").astype(float) + 1970
    first_year = trained.first_year if trained else _first_year(np.unique(years))
    days[years >= first_year + 100] -= _CENTURY_DAYS
    local = days[which] * DAY_SECONDS + np.where(matching(time, "."), seconds(time), 0)
    reading = by_row((local - _offsets(zone, offset, local)) / DAY_SECONDS, missing, positions)
    style = Style(day_first=day_first, first_year=first_year)
    return reading._replace(style=style, doubt=doubt, local=local[positions] / DAY_SECONDS)


def _first_year(years: Any) -> int:
    """1970, or if years of two digits run across that, as births do, the middle of their gap."""
    late = np.append(2000, years[years >= 2000])
    if late[-1] < 2060 or not np.any((years >= 1970) & (years < 1980)):
        return 1970
    widest = np.diff(late).argmax()
    return int(late[widest] + late[widest + 1] + 1) // 2 - 100


def seconds(words: pa.Array) -> Any:
    """Durations and times of day, such as 2 days 1:30:00, pt90m or 2:30 pm. Others give NaN."""
    *clock, half = groups(words, _CLOCK)
    days, hours, minutes, rest = map(_figures, clock)
    hours = np.where(matching(half, "."), hours % 12 + 12 * matching(half, "p"), hours)
    total = days * DAY_SECONDS + hours * 3600 + minutes * 60 + rest
    is_read = matching(clock[0], ".") | matching(clock[1], ".")
    if contains(words, "^p"):
        parts = map(_figures, groups(words, _ISO_DURATION))
        total += np.dot([DAY_SECONDS, 3600, 60, 1], list(parts))
        is_read |= matching(words, _ISO_DURATION) & matching(words, r"\d")
    return np.where(is_read, total, np.nan)


def _figures(digits: pa.Array) -> Any:
    """Groups of digits as numbers, with 0 for an empty one."""
    digits = pc.if_else(pc.equal(digits, ""), "0", pc.replace_substring(digits, ",", "."))
    return as_mask(digits.cast(pa.float64()))


def _offsets(zone: pa.Array, offset: pa.Array, local: Any) -> Any:
    """Seconds from UTC at these `local` seconds, by a written offset or else by the zone's name."""
    names, positions = distinct(pa.chunked_array([zone]))
    named = np.zeros(len(zone))
    for at, name in enumerate(names.to_pylist()):
        rows = positions == at
        initials = "".join(word[0] for word in name.split())  # Eastern Standard Time
        named[rows] = _ZONES.get(name, _ZONES.get(initials, 0))
        if "/" in name and (place := _places().get(name)):  # America/New_York
            times = pd.DatetimeIndex(local[rows].astype("M8[s]"))
            zoned = times.tz_localize(place, np.ones(len(times), bool), "shift_forward")
            named[rows] = (times - zoned.tz_convert(None)) / pd.Timedelta(hours=1)
    if not contains(offset, "."):
        return 3600 * named
    hours, minutes = map(_figures, groups(offset, r"^.(?P<h>\d\d?):?(?P<m>\d\d)?$"))
    written = np.where(matching(offset, "-"), -1, 1) * (3600 * hours + 60 * minutes)
    return np.where(matching(offset, "."), written, 3600 * named)


@cache
def _places() -> dict[str, str]:
    return {place.lower(): place for place in available_timezones()}


def order_of(days: pa.Array, expected: bool | None, may_mix: bool) -> tuple[bool | None, str]:
    """Whether the day comes first, where cells or `expected` tell, and any doubt about it."""
    shows = {
        True: contains(days, rf"^{_OVER_TWELVE}[-/.]\d\d?[-/.]\d\d"),
        False: contains(days, rf"^\d\d?[-/.]{_OVER_TWELVE}[-/.]\d\d"),
    }
    if expected is None:
        is_dotted = contains(days, r"^\d\d?\.\d\d?\.\d{4}|^\d\d\.\d\d\.\d\d$")
        expected = True if shows[True] else False if shows[False] else is_dotted or None
    if expected is None or not shows[not expected]:
        return expected, ""
    usual, other = ("day", "month") if expected else ("month", "day")
    cure = parameter("dates", f"{other}-first")
    if not shows[expected] and not may_mix:
        raise InputError(f"dates start with the {other}; pass {cure}")
    return expected, (
        f"some dates start with the {other}, but one such as 03/04/2024 is taken to start with "
        f"the {usual}; write them all alike, or pass {cure}"
    )


def _plainly_named(days: pa.Array) -> pa.Array:
    """Days with a month's name, as words and figures between spaces, with the year in full.

    A quarter becomes its first month.
    """
    named = pc.replace_substring_regex(days, r"(\d)(st|nd|rd|th)\b( of)?", r"\1")
    named = pc.replace_substring_regex(named, r"[-/.,' ]+", " ")
    for century, year in (("20", r"[0-6]\d"), ("19", r"[7-9]\d")):
        short = rf"^((?:\d\d? ?)?[a-z]+ ?(?:\d\d? )?)({year})$"
        named = pc.replace_substring_regex(named, short, rf"\1 {century}\2")
    named = pc.replace_substring(named, "  ", " ")
    for quarter, month in enumerate(("01", "04", "07", "10"), 1):
        days = pc.replace_substring_regex(days, rf"^(\d{{4}})[- ]?q{quarter}$", rf"\1-{month}")
    return pc.if_else(matching(days, _MONTH), named, days)


def year_first(words: pa.Array, day_first: bool | None) -> pa.Array:
    """Rewrites dates such as 3/4/24 in the order of ISO 8601."""
    is_open = matching(words, rf"{_DAY_AND_MONTH}\d{{4}}\b|^(\d\d?/\d\d?/|\d\d\.\d\d\.)\d\d\b")
    if not is_open.any():
        return words
    if day_first is None:
        raise InputError(
            f"dates such as {words.filter(is_open)[0].as_py()!r} can be read in two ways; "
            f"pass {parameter('dates', 'day-first')} or {parameter('dates', 'month-first')}"
        )
    order, iso = r"\3-\2-\1" if day_first else r"\3-\1-\2", words
    for century, year in (("", r"\d{4}"), ("20", r"[0-6]\d"), ("19", r"[7-9]\d")):
        iso = pc.replace_substring_regex(iso, rf"{_DAY_AND_MONTH}({year})\b", century + order)
    return pc.if_else(is_open, iso, words)


def parsed(words: pa.Array) -> Any:
    """Days since 1970, and NaN for an empty word or one that pandas cannot read."""
    left = pc.utf8_upper(words).to_pandas()[matching(words, ".")]
    days = np.full(len(words), np.nan)
    for layout in ("ISO8601", "mixed"):  # the fast parser, then the lenient one for what is left
        if not len(left):
            break
        times = pd.to_datetime(left, format=layout, utc=True, errors="coerce")
        days[left.index] = _days(times)
        left = left[times.isna()]
    return days


def _days(times: Any) -> Any:
    return ((times - _EPOCH) / pd.Timedelta(days=1)).to_numpy(np.float64)
