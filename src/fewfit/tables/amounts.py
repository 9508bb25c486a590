"""A target column as amounts, and the rule that tells amounts from classes."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fewfit.common.messages import InputError, parameter
from fewfit.tables.columns import announce, example, read_cells
from fewfit.tables.spelling import has_codes
from fewfit.tables.table import Spelling, Table, as_table

# Scales such as ratings and grades have at most this many steps, whole or not.
_MOST_WHOLE_STEPS, _MOST_FRACTIONAL_STEPS = 20, 12
_FEWEST_AMOUNTS = 5
_MOSTLY = 0.7
# Up to this many class codes, a few labels may miss most of them.
_FEW_CODES = 150
_DENSE = 2 / 3


def read_amounts(table: Table, name: str) -> Any:
    """Column `name` as float64, by the table's spelling, with NaN where a row has no amount.

    A cell that is no number is announced. A column of nothing but such cells is refused.
    """
    reading = read_cells(table, name, "number")
    if len(reading.unread) > reading.n_read:
        raise InputError(
            f"Column {name!r} does not hold amounts: it has "
            f"{example(table, name, reading.unread[0])}; "
            f"for classes, pass {parameter('task', 'classification')}."
        )
    announce(table, name, reading, "number")
    return reading.values.astype(np.float64)


def holds_amounts(target: Any, name: str | None = None) -> bool:
    """Whether a target is an amount and not a class. Give a table and a column, or the values.

    It is one if its cells are mostly numbers that `are_amounts`. Missing cells do not count.
    Categoricals and codes such as 007 are classes.
    """
    if name is None:
        target, name = as_table(pd.Series(target).to_frame("target")), "target"
    cells = target.cells[name]
    if pa.types.is_dictionary(cells.type) or has_codes(cells):
        return False
    # Whichever mark 1,234 is read with, the count of different numbers is the same.
    spelling = Spelling(target.spelling.decimal or ".")
    reading = read_cells(Table(target.cells, spelling=spelling), name, "number")
    numbers = reading.values[~np.isnan(reading.values)]
    return len(numbers) > _MOSTLY * (len(numbers) + len(reading.unread)) and are_amounts(numbers)


def are_amounts(numbers: Any) -> bool:
    """Whether numbers have many different values, or mostly different ones, and are no codes."""
    values, counts = np.unique(numbers, return_counts=True)
    is_whole = not np.any(values % 1)
    many = len(values) > (_MOST_WHOLE_STEPS if is_whole else _MOST_FRACTIONAL_STEPS)
    mostly_different = len(values) >= max(_FEWEST_AMOUNTS, _MOSTLY * len(numbers))
    return (many or mostly_different) and not (is_whole and _number_classes(values, counts))


def _number_classes(values: Any, counts: Any) -> bool:
    """Whether sorted whole numbers could be drawn from classes numbered from 0 or 1."""
    n_rows, n_codes = counts.sum(), values[-1] + 1
    # The first of n even draws from K codes lies past 4K/n with a chance of e⁻⁴.
    starts_at_one = -1 <= values[0] <= 1 + 4 * n_codes / n_rows
    is_complete = len(values) >= 0.95 * n_codes and n_rows >= 2 * n_codes
    # Even draws would show this many different codes, and uneven classes not far fewer.
    is_dense = len(values) >= _DENSE * n_codes * -np.expm1(-n_rows / max(n_codes, 1))
    fills_range = is_complete or (is_dense and n_codes <= _FEW_CODES)
    # Codes have no order, while a measure is rare at both of its ends.
    fifth = max(1, len(values) // 5)
    has_tails = max(counts[:fifth].mean(), counts[-fifth:].mean()) < 0.4 * counts.mean()
    return bool(starts_at_one and fills_range and not has_tails)
