"""The groups or the order of a cross-validation, as a whole number for each row."""

from typing import Any

import numpy as np
import pandas as pd

from fewfit.common.arrays import Indices
from fewfit.common.messages import InputError, parameter
from fewfit.datasets.dataset import Dataset
from fewfit.datasets.protocol import LabelledData
from fewfit.features import table_of
from fewfit.tables import ROW, Table, distinct
from fewfit.tables.columns import read_cells
from fewfit.tables.spelling import canonical


def ranks_of(X: Any, data: LabelledData, given: Any, option: str) -> Indices | None:
    """`given` is a column of X or a value for each row, and `option` is "groups" or "order"."""
    if given is None:
        return None
    if not isinstance(data, Dataset):
        raise InputError(f"{parameter(option)} works on one machine only; leave out --scheduler.")
    n_rows = len(data.table)
    if isinstance(given, str):
        table = data.table if X is data else table_of(X)
        if option == "order" and given == ROW and not table.find(ROW):
            return np.arange(n_rows)
        name = table.require(given, parameter(option))
    else:
        table, name = table_of(pd.DataFrame({option: np.asarray(given)})), option
        if len(table) != n_rows:
            raise InputError(f"{parameter(option)} has {len(table):,} values for {n_rows:,} rows.")
    rows = data.target.rows
    values = _in_order(table, name, rows) if option == "order" else _groups(table, name)
    if (is_missing := np.isnan(values[rows])).any():
        kind = "number or date" if option == "order" else "value"
        raise InputError(
            f"Row {rows[is_missing.argmax()]} has no {kind} in {name!r}, which "
            f"{parameter(option)} needs for each labelled row; fill it in."
        )
    return np.unique(values, return_inverse=True)[1]


def _groups(table: Table, name: str) -> Any:
    """A number for each cell, whatever its case or spaces; NaN for an empty one."""
    texts, positions = distinct(table.cells[name])
    codes = pd.factorize(np.array([canonical(text) or None for text in texts.to_pylist()]))[0]
    return np.where(codes < 0, np.nan, codes)[positions]


def _in_order(table: Table, name: str, rows: Indices) -> Any:
    """The cells as dates or as numbers, whichever reads more of these rows."""
    readings = [read_cells(table, name, "date").values]
    if np.isnan(readings[0][rows]).any():
        readings.append(read_cells(table, name, "number").values)
    return min(readings, key=lambda values: np.isnan(values[rows]).sum())
