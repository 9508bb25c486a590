"""A table's groups and its order in time, as a user gives them or as its dates show them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fewfit.common.arrays import Floats, Indices
from fewfit.common.messages import InputError, parameter
from fewfit.datasets.dataset import Dataset
from fewfit.datasets.protocol import LabelledData
from fewfit.datasets.units import Units
from fewfit.features import table_of
from fewfit.tables import ROW, Table, distinct
from fewfit.tables.columns import read_cells
from fewfit.tables.spelling import canonical

_BIRTH = re.compile(r"(?i)birth|\bborn|d\.?o\.?b\b|\bbday|geburt|geboorte|naissance|nacimi|nasci")
_LONGEST_RECORD = 15 * 365  # days. People's ages range wider, and few records do
_SORTED, _LEAST_DATED = 0.8, 0.9  # a rank correlation with the rows' order; a share of the rows


def with_units(data: LabelledData, groups: Any, order: Any, X: Any = None) -> LabelledData:
    """`groups` and `order` are columns of the data, or else of X, or a value for each row."""
    if groups is None and order is None:
        return data
    if groups is not None and order is not None:
        raise InputError(f"Give {parameter('groups')} or {parameter('order')}, not both.")
    option, given = ("groups", groups) if order is None else ("order", order)
    if not isinstance(data, Dataset):
        raise InputError(f"{parameter(option)} works on one machine only; leave out --scheduler.")
    each_own, rows = np.arange(len(data.table)), data.target.rows
    if isinstance(given, str):
        table = data.table if X is None else table_of(X)
        if option == "order" and given == ROW and not table.find(ROW):
            return replace(data, units=Units(each_own, each_own))
        column = name = table.require(given, parameter(option))
    else:
        table, name = table_of(pd.DataFrame({option: np.asarray(given)})), option
        column = str(getattr(given, "name", ""))  # a column that was taken from X
        if len(table) != len(each_own):
            raise InputError(
                f"{parameter(option)} has {len(table):,} values for {len(each_own):,} rows."
            )
    values = _in_order(table, name, rows) if option == "order" else _groups(table, name)
    if (is_missing := np.isnan(values[rows])).any():
        kind = "number or date" if option == "order" else "value"
        raise InputError(
            f"Row {rows[is_missing.argmax()]} has no {kind} in {name!r}, which "
            f"{parameter(option)} needs for each labelled row; fill it in."
        )
    ranks = np.unique(values, return_inverse=True)[1]
    units = Units(each_own, ranks) if option == "order" else Units(ranks, None, None, True, column)
    return replace(data, units=units)


def record_dates(table: Table, names: Iterable[str], rows: Indices) -> tuple[str, Indices] | None:
    """Of these columns, the one that says when the rows arose, and its ranks. Gaps come first.

    That is no date of birth. Of several, it is one that orders the file, or else the latest.
    """
    found = []
    for name in (name for name in names if not _BIRTH.search(name.replace("_", " "))):
        days = read_cells(table, name, "date").values
        known = days[rows][~np.isnan(days[rows])]
        if len(known) < _LEAST_DATED * len(rows) or not np.ptp(known):
            continue
        is_sorted = abs(stats.spearmanr(known, np.arange(len(known)))[0]) > _SORTED
        if is_sorted or np.ptp(np.quantile(known, [0.02, 0.98])) < _LONGEST_RECORD:
            found.append(((is_sorted, np.median(known)), name, np.nan_to_num(days, nan=-np.inf)))
    if not found:
        return None
    _, name, days = max(found, key=lambda each: each[0])
    return name, np.unique(days, return_inverse=True)[1]


def _groups(table: Table, name: str) -> Floats:
    """A number for each cell, whatever its case or spaces; NaN for an empty one."""
    texts, positions = distinct(table.cells[name])
    codes = pd.factorize(np.array([canonical(text) or None for text in texts.to_pylist()]))[0]
    return np.where(codes < 0, np.nan, codes)[positions]


def _in_order(table: Table, name: str, rows: Indices) -> Floats:
    """The cells as dates or as numbers, whichever reads more of these rows."""
    readings = [read_cells(table, name, "date").values]
    if np.isnan(readings[0][rows]).any():
        readings.append(read_cells(table, name, "number").values)
    return min(readings, key=lambda values: np.isnan(values[rows]).sum())
