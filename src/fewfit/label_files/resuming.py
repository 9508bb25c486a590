"""Opening a store for its data, which must still be what the answers were given for."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewfit.common.messages import notify
from fewfit.label_files.source import Source
from fewfit.label_files.store import Answer, Digests, LabelStore
from fewfit.tables import Batch


def store_beside(data: Path) -> Path:
    data = data.resolve() if data.name in ("", "..") else data
    return data.with_name(f"{data.name}.labels.sqlite")


def resume(path: Path, source: Source, accept_changes: bool) -> LabelStore:
    """The store at `path`, made if need be, and brought up to date with the data."""
    store = LabelStore(path, create=True)
    try:
        if not np.array_equal(store.row_digests(), source.digests):
            store.follow(source.digests, _current_rows(store, source, accept_changes))
    except BaseException:
        store.close()
        raise
    return store


def read_store(path: Path, source: Source) -> Batch:
    """A store as LABELS. It is not changed, and a page may be writing to it meanwhile."""
    with closing(LabelStore(path)) as store:
        rows = _current_rows(store, source, accept_changes=False)
        answers = [a._replace(row=int(rows[a.row])) for a in store.answers.values()]
    return batch_of(path.name, answers)


def batch_of(name: str, answers: Collection[Answer]) -> Batch:
    rows = np.array([answer.row for answer in answers], np.int64)
    return Batch(name, rows, [answer.label or "" for answer in answers])


def locate_rows(old: Digests, new: Digests) -> NDArray[np.intp]:
    """Where each old row is now, or -1. Equal rows are paired in order."""
    if np.array_equal(old, new[: len(old)]):
        return np.arange(len(old))
    return _numbered(new).get_indexer(_numbered(old))


def _numbered(digests: Digests) -> pd.MultiIndex:
    repeat = pd.Series(digests).groupby(digests).cumcount()
    return pd.MultiIndex.from_arrays([digests, repeat])


def _current_rows(store: LabelStore, source: Source, accept_changes: bool) -> NDArray[np.intp]:
    """`locate_rows` for the store, which refuses any change but added rows."""
    digests, ordered = source.digests, source.is_ordered
    rows = locate_rows(store.row_digests(), digests)
    changed = rows != np.arange(len(rows)) if ordered else rows < 0
    if not changed.any() or not store.answers:
        return rows
    if ordered and len(digests) >= len(rows) and np.all(rows[changed] < 0):
        rows, outcome = np.arange(len(rows)), "no row seems to have moved, so all keep their labels"
    else:
        lost = sum(rows[a.row] < 0 for a in store.answers.values() if a.label is not None)
        outcome = f"labels follow their rows, and {lost:,} on edited or removed rows are dropped"
    change = (
        f"The data has changed since {store.path.name} was written "
        f"({changed.sum():,} of {len(rows):,} rows, first row {changed.argmax()})"
    )
    if not accept_changes:
        raise ValueError(
            f"{change}; restore it, or run `fewfit label` with --accept-changes: {outcome}."
        )
    notify(f"{change}: {outcome}.")
    return rows
