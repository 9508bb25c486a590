"""A target column as amounts."""

from typing import Any

import numpy as np

from fewfit.common.messages import InputError, parameter
from fewfit.tables.columns import announce, example, read_cells
from fewfit.tables.table import Table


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
