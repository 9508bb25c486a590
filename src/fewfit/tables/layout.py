"""Finds the table in the first rows of a sheet or text file: past any title, header or none."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fewfit.common.messages import InputError, notify, parameter
from fewfit.tables.dates import DATE
from fewfit.tables.options import ReadOptions
from fewfit.tables.spelling import MISSING
from fewfit.tables.table import column_names, name_key, unnamed

SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_VOTING_COLUMNS = 100
_FEWEST_ROWS = 8
_LONGEST_VALUE = 200
_FIGURE = re.compile(r"[-+−($€£¥ ]*[.,]?\d[\d.,'\s]*(e[+-]?\d+)?[-)%$€£ ]*", re.IGNORECASE)

Grid = Sequence[Sequence[str]]


class Layout(NamedTuple):
    names: list[str]
    start: int  # the position in the grid of the first row of data


def usual_width(grid: Grid) -> tuple[int, int]:
    """The commonest length of the rows that are not blank, and how many have it."""
    widths = Counter(len(row) for row in grid if "".join(row).strip())
    return max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))


def find_layout(grid: Grid, source: str, options: ReadOptions) -> Layout:
    width, _ = usual_width(grid)
    if not width:
        raise InputError(f"{source} is empty; export it again.")
    named = None if options.header is False else _row_with_names(grid, width, options.expected)
    untitled = (at for at, row in enumerate(grid) if not _is_title(row, width))
    top = next(untitled, 0) if named is None else named
    first = grid[top]
    body = [row for row in grid[top + 1 :] if len(row) == len(first) and _filled(row)]
    others = [row for row in body if row != first]  # joined files repeat their header
    is_header = named is not None or _is_header(first, others or body)
    has_header = is_header if options.header is None else options.header
    may_be_above = top and named is None and options.header is not False
    if may_be_above and _adds_names(grid[top - 1], first, is_header):
        top, has_header = top - 1, True
        word = next(cell for cell in reversed(first) if cell.strip()) if is_header else None
    else:
        word = _second_header_word(others) if has_header else None
    if not has_header:
        # With no header to end the title, a row of the right length is data, however sparse.
        top = next(at for at, row in enumerate(grid) if len(row) == len(first) and _filled(row))
        if options.header is None:
            notify(
                f"{source} seems to have no header, so its columns are {unnamed(0)} to "
                f"{unnamed(len(first) - 1)}; if it has one, pass {parameter('header', True)}."
            )
    if any(map(_filled, grid[:top])):
        notify(f"The table in {source} starts on line {top + 1}; the text above it is skipped.")
    if word:
        fault = (
            f"{source} seems to have a second header row or a row of units ({word.strip()[:40]!r} "
            "is unlike the cells below it); keep one row of column names"
        )
        if not options.header:
            raise InputError(f"{fault}, or if it is data, pass {parameter('header', True)}.")
        notify(f"{fault}.")
    names = column_names(grid[top] if has_header else [""] * len(first), source)
    return Layout(names, top + has_header)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _row_with_names(grid: Grid, width: int, expected: Sequence[str]) -> int | None:
    wanted = {name_key(name) for name in expected if not _FIGURE.fullmatch(name)}
    for position, row in enumerate(grid[:_TITLE_ROWS]):
        if len(row) >= width and not _is_title(row, width):
            if wanted.intersection(map(name_key, row)):
                return position
            if _filled(row) == len(row) or any(map(_is_value, row[2:])):
                break
    return None


def _is_title(row: Sequence[str], width: int) -> bool:
    filled = _filled(row)
    if not filled or (len(row) != width and row[0].startswith(("#", "sep="))):
        return True
    return 2 * filled < width or (width == 2 and filled == 1 and bool(row[0].strip()))


def _adds_names(above: Sequence[str], row: Sequence[str], is_header: bool) -> bool:
    """Whether what looks like a title has several names, for columns that `row` does not name."""
    if len(above) != len(row) or _filled(above) < 2 or any(map(_is_value, above)):
        return False
    below = [cell for name, cell in zip(above, row, strict=True) if name.strip()]
    return not is_header or any(not cell.strip() or row.count(cell) > 1 for cell in below)


def _is_value(cell: str) -> bool:
    text = cell.strip()[:_LONGEST_VALUE]
    return bool(_FIGURE.fullmatch(text) or DATE.match(text))


def _is_word(cell: str) -> bool:
    return cell.strip().casefold() not in MISSING and not _is_value(cell)


def _value_columns(body: Grid) -> list[int]:
    """Columns of numbers or dates, among the first and last few."""
    width = len(body[0]) if body else 0
    positions = sorted({*range(min(width, _VOTING_COLUMNS)), *range(max(0, width - 3), width)})
    head = body[:20]
    return [
        position
        for position in positions
        if any(_is_value(row[position]) for row in head)
        and not any(_is_word(row[position]) for row in head)
    ]


def _is_header(first: Sequence[str], body: Grid) -> bool:
    values = _value_columns(body)
    if any(_is_word(first[position]) for position in values):
        return True
    names = [first[position].strip() for position in values if first[position].strip()]
    if len(names) >= 3 and all(name.isdecimal() for name in names):
        # Consecutive years, or the 0, 1, 2 that pandas writes for columns with no name.
        start = int(names[0])
        if (start == 0 or start > 1900) and names == [str(start + n) for n in range(len(names))]:
            return True
    if names or not body:
        return not any(map(_is_value, first))
    recurring = sum(any(row[at] == cell for row in body) for at, cell in enumerate(first) if cell)
    return 2 * recurring < len(first)


def _second_header_word(body: Grid) -> str | None:
    """A word that shows the first row of data to be a second header, or a row of units."""
    if not body or any(map(_is_value, body[0])):
        return None
    words = [body[0][at] for at in _value_columns(body[1:]) if _is_word(body[0][at])]
    is_sure = len(words) > 1 or len(words) == _filled(body[0])
    is_sure |= len(body) >= _FEWEST_ROWS and _never_recurs(body)
    return words[0] if words and is_sure else _word_above_categories(body)


def _never_recurs(body: Grid) -> bool:
    """Whether no cell of the first row is in its column again."""
    cells = [(at, cell) for at, cell in enumerate(body[0][:_VOTING_COLUMNS]) if cell.strip()]
    return not any(row[at] == cell for row in body[1:] for at, cell in cells)


def _word_above_categories(body: Grid) -> str | None:
    """A word of a row whose words never recur below, in columns where all others do.

    A rare row of data can be like that, so it takes one more sign: a word that it repeats, a gap
    above a column that has none, or much evidence. Among a few rows it takes the first two.
    """
    if len(body) < 3 or not _never_recurs(body):
        return None
    first, columns = body[0][:_VOTING_COLUMNS], list(zip(*body[1:], strict=True))
    filled = {at: cell for at, cell in enumerate(first) if cell.strip()}
    has_gap = any(at not in filled and all(columns[at]) for at in range(len(first)))
    if has_gap and len(filled) > 1 and len(set(filled.values())) == 1:
        return min(filled.values())
    words = [cell for at, cell in filled.items() if 1 < len(set(columns[at])) <= len(body) / 2]
    is_sure = len(set(words)) < len(words) or has_gap or (len(words) > 2 and len(body) > 50)
    return words[0] if words and is_sure and len(body) >= _FEWEST_ROWS else None
