"""Weka's ARFF: dense and sparse rows of numeric, nominal, string and date attributes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fewfit.common.messages import InputError, notify
from fewfit.tables.delimited import open_text
from fewfit.tables.options import ReadOptions
from fewfit.tables.table import column_names

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
# Between commas, a value may have spaces without quotes, which Weka forbids and others write.
_CELL = re.compile(rf"(?:^|,)\s*+({_QUOTED}|[^,]*+)\s*+(?=,|$)")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^\s,{{'\"%][^\s,]*+|[\s,{{'\"])*+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*(.*)", re.I)
_WEIGHT = re.compile(r",\s*\{\s*[\d.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_FIELDS |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M"}
_JAVA_FIELDS |= {"ss": "%S", "SSS": "%f", "a": "%p", "EEE": "%a", "Z": "%z", "XXX": "%z"}


class Attribute(NamedTuple):
    name: str
    kind: str  # "numeric", "nominal", "string" or "date"
    values: list[str]  # those of a nominal attribute
    date_format: str = ""


def read_arff(path: Path, options: ReadOptions, _stream: bool) -> Iterator[pa.Table]:
    attributes: list[Attribute] = []
    rows: list[list[str | None]] = []
    in_data = has_weights = False
    with open_text(path, options.encoding) as file:
        for number, whole in enumerate(file, 1):
            line = _without_comment(whole).strip()
            try:
                if in_data and line:
                    line, weights = _WEIGHT.subn("", line) if line[-1] == "}" else (line, 0)
                    has_weights |= bool(weights)
                    rows.append(_row(line, attributes))
                elif line.lower() == "@data":
                    in_data = True
                elif line and not line.lower().startswith("@relation"):
                    attributes.append(_attribute(line))
            except ValueError as error:
                raise InputError(
                    f"Line {number} of {path.name} is not ARFF ({error}); mend it."
                ) from None
    if not in_data or not attributes:
        raise InputError(f"{path.name} is not ARFF: it needs @attribute lines, and then @data.")
    if has_weights:
        notify(f"{path.name} gives weights to its rows, which are not used.")
    columns = [
        _column(attribute, [row[at] for row in rows], path.name)
        for at, attribute in enumerate(attributes)
    ]
    yield pa.table(columns, names=column_names([a.name for a in attributes], path.name))


def _without_comment(line: str) -> str:
    before = _BEFORE_COMMENT.match(line) if "%" in line else None
    return line if before is None else before.group()


def _unquoted(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])


def _words(text: str) -> list[str]:
    """Values between commas, or if there is none, between spaces. They keep their quotes."""
    cells = _CELL.findall(text) if "'" in text or '"' in text else text.split(",")
    return [cell.strip() for cell in cells] if len(cells) > 1 else _WORD.findall(text)


def _attribute(line: str) -> Attribute:
    if (match := _ATTRIBUTE.fullmatch(line)) is None:
        raise InputError("expected @attribute, a name and a type")
    name, kind = _unquoted(match[1]), match[2].lower()
    if kind.startswith("{"):
        return Attribute(name, "nominal", list(map(_unquoted, _words(match[2][1:-1]))))
    if kind in ("numeric", "real", "integer"):
        return Attribute(name, "numeric", [])
    if kind not in ("string", "date"):
        raise InputError(f"attributes of type {kind[:40]!r} are not read")
    return Attribute(name, kind, [], _unquoted(match[3]))


def _row(line: str, attributes: list[Attribute]) -> list[str | None]:
    """A line's values. What a sparse row leaves out is 0, or the first nominal value."""
    if not (line.startswith("{") and line.endswith("}")):
        words = _words(line)
        if len(words) == len(attributes) + 1 and not words[-1]:
            words.pop()  # a comma at the end of the line
        if len(words) != len(attributes):
            raise InputError(f"it has {len(words)} values where {len(attributes)} are expected")
        return [None if word in ("?", "") else _unquoted(word) for word in words]
    row = [a.values[0] if a.values else "0" if a.kind == "numeric" else None for a in attributes]
    words = _WORD.findall(line[1:-1])
    indices = [int(word) for word in words[::2] if word.isdecimal()]
    if 2 * len(indices) != len(words) or max(indices, default=0) >= len(row):
        raise InputError(f"expected pairs of an index below {len(row)} and a value")
    for index, word in zip(indices, words[1::2], strict=True):
        row[index] = None if word == "?" else _unquoted(word)
    return row


def _column(attribute: Attribute, cells: list[str | None], source: str) -> pa.Array:
    texts = pa.array(cells, pa.string())
    try:
        if attribute.kind == "numeric":
            return pa.array(
                [np.nan if cell is None else float(cell) for cell in cells], pa.float64()
            )
        if attribute.kind == "date":
            return _dates(cells, attribute.date_format)
        if attribute.kind == "string":
            return texts
        if undeclared := set(cells) - {None, *attribute.values}:
            raise InputError(f"{min(map(str, undeclared))[:40]!r} is not among its values")
        return texts.dictionary_encode()
    except (ValueError, re.error) as error:
        cause = str(error).partition(". ")[0][:120]
        raise InputError(
            f"Attribute {attribute.name!r} of {source} is {attribute.kind}, but a value is not "
            f"({cause}); mend it."
        ) from None


def _dates(cells: list[str | None], java_format: str) -> Any:
    """Times to the second, by a pattern of Java's SimpleDateFormat, or by ISO 8601."""
    layout = re.sub(
        r"'([^']*)'|([A-Za-z])\2*",
        lambda part: _JAVA_FIELDS.get(part[0], part[0]) if part[2] else part[1],
        java_format,
    )
    times = pd.to_datetime(pd.Series(cells, dtype=object), format=layout or "ISO8601", utc=True)
    return pa.array(times.dt.tz_localize(None).to_numpy().astype("M8[s]"))
