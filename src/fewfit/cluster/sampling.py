"""A sample of a folder's rows from which to decide what each column is.

Random rows would miss a rare category or class, or take a column of rare events for a constant.
So the sample also has *witnesses*: the first rows to show each such thing.
"""

from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Client

from fewfit.cluster.folder import Folder
from fewfit.common.arrays import Indices
from fewfit.common.labels import MAX_CLASSES
from fewfit.compute import partitions
from fewfit.tables import Table, distinct, is_text
from fewfit.tables.inference import TIME_NAME

Rows = tuple[Indices, pa.Table]

_HELD_PARTITIONS = 32  # whose witnesses wait to be thinned together


def sample_with_witnesses(
    client: Client, folder: Folder, wanted: Indices, listed: Indices, target: str
) -> tuple[Indices, Table]:
    """The rows `wanted` and the witnesses: their numbers, rising, and their cells.

    A row `listed` in a batch is no witness, since the batch may overrule its label.
    """
    asked, seen, sample = [], [], partial(_sample, wanted, listed, target)
    for own, witnesses in folder.each(client, sample, "Sampling"):
        asked.append(own)
        seen.append(witnesses)
        if len(seen) > _HELD_PARTITIONS:
            seen = [_earliest(seen, target)]
    rows, cells = _joined([*asked, _earliest(seen, target)])
    rows, cells = _at(rows, cells, np.unique(rows, return_index=True)[1])
    return rows, folder.table(cells)


def without_gaps(table: Table, rows: Indices, keep: tuple[str, ...]) -> Table:
    """A column that counts the folder's rows counts the sample's, to be known for an ID."""
    cells = table.cells
    for at, field in enumerate(cells.schema):
        is_number = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
        may_count = is_number and field.name not in keep and not TIME_NAME.search(field.name)
        if may_count and np.ptp(starts := cells[at].to_numpy() - rows) == 0:
            cells = cells.set_column(at, field.name, pa.array(starts + np.arange(len(rows))))
    return Table(cells, table.name, spelling=table.spelling)


def _sample(
    wanted: Indices, listed: Indices, target: str, folder: Folder, number: int
) -> tuple[Rows, Rows]:
    table = folder.read(number)
    rows, cells = table.first_row + np.arange(len(table)), table.cells
    own = _at(rows, cells, partitions.within(wanted, table.first_row, len(table)))
    if (is_listed := np.isin(rows, listed)).any():
        rows, cells = _at(rows, cells, np.flatnonzero(~is_listed))
    return own, _at(rows, cells, _witnesses(cells, target))


def _earliest(witnesses: list[Rows], target: str) -> Rows:
    rows, cells = _joined(witnesses)
    return _at(rows, cells, _witnesses(cells, target))


def _witnesses(cells: pa.Table, target: str) -> Indices:
    """Where each column first is missing, first has a value, and first has another."""
    found = []
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if name == target or is_text(column) or pa.types.is_dictionary(column.type):
            firsts = np.unique(distinct(column)[1], return_index=True)[1]
            found += firsts[: MAX_CLASSES + 2].tolist()
            continue
        missing = pc.is_null(column, nan_is_null=True)
        found += [_first(missing), first := _first(pc.invert(missing))]
        if first >= 0 and not pa.types.is_nested(column.type):
            with suppress(pa.ArrowNotImplementedError):  # a type that Arrow cannot compare
                found.append(_first(pc.and_not(pc.not_equal(column, column[first]), missing)))
    return np.setdiff1d(found, [-1]).astype(np.int64)


def _first(flags: pa.ChunkedArray) -> int:
    """Where the first true one is, or -1. `any` is many times quicker than a search in vain."""
    return pc.index(flags, True).as_py() if pc.any(flags).as_py() else -1


def _at(rows: Indices, cells: pa.Table, places: Indices) -> Rows:
    return rows[places], cells.take(places)


def _joined(samples: list[Rows]) -> Rows:
    rows, cells = zip(*samples, strict=True)
    return np.concatenate(rows), pa.concat_tables(cells)
