"""What has happened to the data since a store last saw it.

A row is recognised by its cells. One whose cells have changed is taken for the same record only
where whole columns prove that it has not moved, or where nothing but its name has changed. Any
other counts as removed, since a label that is reported lost costs a key press, and one on the wrong
record costs the model.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fewfit.common.arrays import Indices
from fewfit.label_files.alignment import locate_rows, pair_in_order
from fewfit.label_files.digests import DataDigest, Digests, digest_of
from fewfit.label_files.opened import OpenedData
from fewfit.label_files.version_1 import cells_as_first_read
from fewfit.tables import Table, distinct


class Change(NamedTuple):
    rows: Indices
    """Each old row's number now, or -1."""
    changed: Indices
    """The old rows that were edited, removed or, where order matters, moved."""


def change_since(before: DataDigest, opened: OpenedData) -> Change:
    numbers = np.arange(len(before.rows))
    rows = locate_rows(before.rows, _comparable(before, opened))
    changed = np.flatnonzero(rows != numbers if opened.is_ordered else rows < 0)
    table = opened.contents
    can_tell_edits = opened.is_ordered and table.matrix is None and len(table) >= len(rows)
    if len(changed) and before.columns and can_tell_edits:
        if _differs_only_in_labels(before.columns, len(rows), opened):
            return Change(numbers, numbers[:0])
        rows = np.where(_edited_in_place(rows, before.columns, table), numbers, rows)
    if before.contents is not None and (rows < 0).any():
        rows = _renamed(rows, before.contents, opened)
    return Change(rows, changed if opened.is_ordered else np.flatnonzero(rows < 0))


def _differs_only_in_labels(old_columns: dict[str, str], n_rows: int, opened: OpenedData) -> bool:
    """Such edits put no answer at risk, so there is nothing to accept."""
    target, head = opened.dataset.target.name, next(opened.contents.parts(n_rows))
    others = {name: digest for name, digest in old_columns.items() if name != target}
    return bool(others) and others == digest_of(head.without([target])).columns


def _renamed(rows: Indices, old: Digests, opened: OpenedData) -> Indices:
    """`rows`, and those that have a new ID or file name. Equal records may be different people."""
    new = np.asarray(opened.digest.contents)
    is_lost, is_spare = rows < 0, ~np.isin(np.arange(len(new)), rows)
    if opened.is_ordered:
        is_lost &= ~pd.Index(old).duplicated(keep=False)
        is_spare &= ~pd.Index(new).duplicated(keep=False)
    rows, spare = rows.copy(), np.append(np.flatnonzero(is_spare), -1)
    rows[is_lost] = spare[pair_in_order(old[is_lost], new[is_spare])]
    return rows


def _comparable(before: DataDigest, opened: OpenedData) -> Digests:
    """The new rows' digests, by the reading of the data that finds most of the old ones."""
    tried = []
    for digests in _readings(before, opened):
        if np.array_equal(before.rows, digests[: len(before.rows)]):
            return digests
        tried.append(digests)
    return max(tried, key=lambda digests: np.isin(before.rows, digests).sum())


def _readings(before: DataDigest, opened: OpenedData) -> Iterator[Digests]:
    yield opened.digest.rows
    table, names = opened.contents, list(before.columns or ())
    if names and names != table.columns and set(names) <= set(table.columns):
        yield digest_of(replace(table, cells=table.cells.select(names))).rows
    if before.columns is None and opened.file and (first := cells_as_first_read(opened.file)):
        yield digest_of(first).rows


def _edited_in_place(rows: Indices, old_columns: dict[str, str], table: Table) -> np.ndarray:
    """Which old rows are still at their number, though not recognised there."""
    lost, none = rows < 0, np.zeros(len(rows), bool)
    head = next(table.parts(len(rows)))
    now, before = digest_of(head), set(old_columns.values())
    assert now.columns is not None
    kept = [name for name, digest in now.columns.items() if digest in before]
    # A constant column is the same in any order of the rows, so it is no evidence.
    n_evidence = sum(len(distinct(head.cells[name])[0]) > 1 for name in kept)
    n_edited = max(len(old_columns) - len(kept), 1)

    are_columns_rewritten = 2 * lost.sum() > len(rows)
    if are_columns_rewritten:
        return ~none if n_evidence > n_edited else none
    if (rows != np.arange(len(rows)))[~lost].any():
        return none
    # A replaced record differs in more columns than an edited cell does. And where half the
    # columns are as they were, those may be row numbers that were written anew.
    if n_edited > lost.sum() or n_evidence < n_edited + (lost.sum() > 1):
        return none
    if len(table) > len(rows):  # the last rows may have made way for appended ones
        lost[np.flatnonzero(~lost)[-1] + 1 :] = False
    by_kept = digest_of(replace(head, cells=head.cells.select(kept))).rows
    is_singled_out = pd.Series(now.rows).groupby(by_kept).transform("nunique").to_numpy() == 1
    return lost & is_singled_out
