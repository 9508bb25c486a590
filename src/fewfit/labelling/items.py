"""Rows as the page shows them."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Indices
from fewfit.embedding import FILE, inside
from fewfit.embedding.cache import content_key
from fewfit.label_files import OpenedData
from fewfit.tables import stored_text

# Every reply holds a tab's next items, so these bound its size. The rest is sent on request.
_SHOWN_COLUMNS, _SHOWN_CHARACTERS = 120, 20_000
_SUMMARY_CHARACTERS = 120  # more than a line of past labels has room for
_CACHED_ITEMS = 2_048


class Item(NamedTuple):
    text: str | None
    fields: list[tuple[str, str]]
    summary: str
    left_out: str | None = None
    """What the whole item has besides, in words."""


class Items:
    def __init__(self, opened: OpenedData) -> None:
        table, guesses = opened.dataset.table, opened.dataset.guesses
        self._table = table.without([guesses.column] if guesses else [])
        self._guesses = guesses and guesses.table
        self._text, self._folder = opened.text, opened.folder
        self._contents, self.has_images = opened.contents, opened.folder is not None
        self.brief = lru_cache(maxsize=_CACHED_ITEMS)(self._brief)
        self.other_texts = [name for name in opened.columns.text if name != self._text]

    def name(self, row: int) -> str:
        """What messages call a row, at the start of a sentence."""
        return str(self._table.cells[FILE][row]) if self.has_images else f"Row {row:,}"

    def given_guess(self, row: int) -> list[tuple[str, str]]:
        """The column of guesses, if there is one, with the row's cell. No item includes it."""
        shown = self._guesses.shown([row]) if self._guesses else {}
        return [(name, shortened(cell)) for name, (cell,) in shown.items()]

    def mention(self, text: str, rows: Indices) -> NDArray[np.bool_]:
        """Which of these rows have the text in a cell, in any case."""
        found = np.zeros(len(rows), bool)
        for cells in self._table.cells.columns:
            if not pa.types.is_floating(cells.type):  # which would be slow to write out
                has = pc.match_substring(stored_text(cells.take(rows)), text, ignore_case=True)
                found |= has.fill_null(False).to_numpy()
        return found

    def whole(self, row: int) -> Item:
        """Every cell in full. Of a bare matrix, every value that is stored."""
        if self._table.columns:
            cells = self.cells(row, self._table.columns)
        else:
            values = self._table.matrix[[row]]
            stored = (
                zip(values.indices, values.data, strict=True)
                if sparse.issparse(values)
                else enumerate(values[0])
            )
            cells = {str(index): f"{value:g}" for index, value in stored}
        text = cells.pop(self._text) if self._text else None
        return Item(text, list(cells.items()), self.brief(row).summary)

    def cells(self, row: int, columns: list[str]) -> dict[str, str]:
        """The text of a row's cells, or with no columns the start of its vector."""
        table = self._table
        matrix = None if table.matrix is None else table.matrix[row : row + 1]
        one = replace(table, cells=table.cells.select(columns).slice(row, 1), matrix=matrix)
        return {name: cell for name, (cell,) in one.shown([0]).items()}

    def image_path(self, row: int) -> Path:
        """Raises `OSError` unless the file is still the one that the row's features are of."""
        assert self._folder is not None
        path = inside(self._folder, self._table.cells[FILE][row].as_py())
        if content_key(path.read_bytes()).hex() != self._contents.cells["digest"][row].as_py():
            raise OSError(f"{path} has changed.")
        return path

    def _brief(self, row: int) -> Item:
        others = [name for name in self._table.columns if name != self._text]
        full = self.cells(row, [*filter(None, [self._text]), *others[:_SHOWN_COLUMNS]])
        cells = {name: shortened(cell, _SHOWN_CHARACTERS) for name, cell in full.items()}
        left_out = "the whole text" if cells != full else None
        if len(others) > _SHOWN_COLUMNS:
            left_out = f"all {len(others):,} columns"
        elif not self._table.columns:
            left_out = "all values"
        text = cells.pop(self._text) if self._text else None
        summary = cells[FILE] if self.has_images else text or " · ".join(cells.values())
        return Item(text, list(cells.items()), shortened(summary), left_out)


def shortened(text: str, most: int = _SUMMARY_CHARACTERS) -> str:
    return text if len(text) <= most else text[:most] + "…"
