"""The features of a single record, for which making a table would take longer than the model."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.common.messages import collecting_notices, notify
from fewfit.tables.columns import LARGEST, Column
from fewfit.tables.table import as_table

_REMEMBERED_CELLS = 512  # of each column
_PLAIN = frozenset([type(None), bool, int, float, str])


class RecordEncoder:
    """A number is only shifted and scaled. Any other cell is read as a table's, and remembered."""

    def __init__(self, columns: list[Column]) -> None:
        self._columns = [column for column in columns if column.kind != "left out"]
        remembering = lru_cache(_REMEMBERED_CELLS, typed=True)
        self._readers = [remembering(partial(_read, column)) for column in self._columns]

    def features(self, X: Any) -> Floats | None:
        """One row, or None unless X is one record with a plain value under each column's name."""
        record = X[0] if type(X) is list and len(X) == 1 else X
        if type(record) is not dict:
            return None
        cells = [record.get(column.name, ...) for column in self._columns]
        if not _PLAIN.issuperset(map(type, cells)):
            return None
        row: list[float] = []
        for column, read, cell in zip(self._columns, self._readers, cells, strict=True):
            is_number = column.kind == "number" and type(cell) in (int, float)
            if is_number and abs(cell) < min(LARGEST * column.scale, 2**53):
                row += [(cell - column.offset) / column.scale, *[0.0] * column.marks_missing]
                continue
            features, notices = read(cell if cell == cell else None)
            row += features
            for message in notices:
                notify(message)
        return np.array([row], np.float32)


def _read(column: Column, cell: Any) -> tuple[list[float], list[str]]:
    out = np.zeros((column.n_features, 1), np.float32)
    with collecting_notices() as notices:
        column.write(column.parse(as_table({column.name: cell}), column.name), out)
    return out[:, 0].tolist(), notices
