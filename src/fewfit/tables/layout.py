"""Finds the table in the first rows of a sheet or text file: past any title, header or none."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fewfit.common.messages import notify, parameter
from fewfit.tables.dates import DATE
from fewfit.tables.options import ReadOptions
from fewfit.tables.spelling import MISSING
from fewfit.tables.table import column_names, name_key, unnamed

SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_VOTING_COLUMNS = 100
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
        raise ValueError(f"{source} is empty; export it again.")
    top = None if options.header is False else _row_with_names(grid, width, options.expected)
    has_header = options.header if top is None else True
    if top is None:
        top = next((at for at, row in enumerate(grid) if not _is_title(row, width)), 0)
    body = [row for row in grid[top + 1 :] if len(row) == len(grid[top]) and _filled(row)]
    if has_header is None:
        has_header = _is_header(grid[top], body)
        if not has_header:
            notify(
                f"{source} seems to have no header, so its columns are {unnamed(0)} to "
                f"{unnamed(len(grid[top]) - 1)}; if it has one, pass {parameter('header', True)}."
            )
    if not has_header:
        # With no header to end the title, a row of the right length is data, however sparse.
        top = next(at for at, row in enumerate(grid) if len(row) == len(grid[top]) and _filled(row))
    if any(map(_filled, grid[:top])):
        notify(f"The table in {source} starts on line {top + 1}; the text above it is skipped.")
    if not has_header:
        return Layout(column_names([""] * len(grid[top]), source), top)
    _refuse_second_header(body, source)
    return Layout(column_names(grid[top], source), top + 1)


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


def _is_value(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell.strip()) or DATE.match(cell.strip()))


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


def _refuse_second_header(body: Grid, source: str) -> None:
    values = _value_columns(body[1:])
    if not values or any(_is_value(cell) for cell in body[0]):
        return
    words = [body[0][position] for position in values if _is_word(body[0][position])]
    if len(words) > 1 or len(words) == _filled(body[0]):
        raise ValueError(
            f"{source} has a second header row or a row of units ({words[0].strip()!r} stands "
            "above numbers); keep one row of column names."
        )
