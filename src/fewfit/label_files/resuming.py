"""Opening a store for its data, which must still be what the answers were given for."""

from collections.abc import Collection
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from fewfit.common.messages import InputError, notify
from fewfit.datasets import Task
from fewfit.label_files.amendments import Amendments
from fewfit.label_files.changes import Change, change_since
from fewfit.label_files.opened import OpenedData
from fewfit.label_files.store import Answer, LabelStore, is_store
from fewfit.tables import Batch

_NAMED_ROWS = 10


def store_beside(data: Path) -> Path:
    data = data.resolve() if data.name in ("", "..") else data
    return data.with_name(f"{data.name}.labels.sqlite")


def stored_task(path: Path) -> Task | None:
    """Whether the store at `path` holds classes or amounts, if there is one and that is settled."""
    if not is_store(path):
        return None
    with closing(LabelStore(path, create=True, snapshot=True)) as store:
        is_settled = store.task == "regression" or store.answers or store.renames
        return store.task if is_settled else None


def resume(path: Path, opened: OpenedData, accept_changes: bool) -> LabelStore:
    """The store at `path`, made if need be, and brought up to date with the data.

    Before an accepted change moves or drops labels, the store is copied to a file beside it.
    """
    store = LabelStore(path, create=True)
    try:
        if store.task != opened.dataset.target.task:
            store.set_task(opened.dataset.target.task)
        before, now = store.data_digest(), opened.digest
        is_same = before.columns == now.columns and np.array_equal(before.rows, now.rows)
        if not is_same or before.contents is None or before.files != now.files:
            change = change_since(before, opened)
            if message := _checked(store, change, accept_changes):
                store.copy_to(backup := _unused_backup(path))
                notify(f"{message}. The store as it was is kept in {backup.name}.")
            with store.writing():
                _follow(store, change, opened)
                for each in _namesakes(store, change, opened):
                    row, name = each.row, each.label
                    store.record(row, name, spot_check=False, tab="", replaces=None, corrects=name)
    except BaseException:
        store.close()
        raise
    return store


def read_store(path: Path, opened: OpenedData) -> Batch:
    """A store as LABELS. It is not changed, and a page may be writing to it meanwhile."""
    with closing(LabelStore(path, snapshot=True)) as store:
        change = change_since(store.data_digest(), opened)
        _checked(store, change, accept_changes=False)
        _follow(store, change, opened)
    batch = stored_batch(store, [*store.answers.values(), *_namesakes(store, change, opened)])
    if store.has_fair_checks:
        return batch
    notify(
        f"The spot checks in {path.name} do not stand for the rows that were added since, and so "
        f"count as picked; run `fewfit label` and answer {len(store.owed_checks):,} more."
    )
    return batch._replace(picked=True, at_random=False)


def stored_batch(store: LabelStore, answers: Collection[Answer]) -> Batch:
    """The store's answers, with its amendments to the labels of the data."""
    amend = Amendments.of(store.renames, answers).apply
    renames = [(each.old, each.new) for each in store.renames]
    return batch_of(store.path.name, answers, store.task)._replace(amend=amend, renames=renames)


def batch_of(name: str, answers: Collection[Answer], task: Task) -> Batch:
    rows = np.array([answer.row for answer in answers], np.int64)
    # A row with a label in the data was not picked, even if it was corrected.
    picked = np.array([not (answer.spot_check or answer.corrects) for answer in answers], bool)
    checks = np.array([answer.spot_check for answer in answers], bool)
    labels = [answer.label or "" for answer in answers]
    return Batch(name, rows, labels, picked, task=task, at_random=checks)


def _follow(store: LabelStore, change: Change, opened: OpenedData) -> None:
    store.follow(opened.digest, change.rows, np.flatnonzero(~opened.dataset.target.is_labelled))


def _namesakes(store: LabelStore, change: Change, opened: OpenedData) -> list[Answer]:
    """Answers that spare new rows an old rename, where a new class has taken the name since."""
    was_given_up = {
        name: name == each.old for each in store.renames for name in (each.new, each.old)
    }
    target, names = opened.dataset.target, set(filter(was_given_up.get, store.classes))
    codes = [code for code, name in enumerate(target.classes) if name in names]
    rows = np.setdiff1d(np.flatnonzero(np.isin(target.y, codes)), change.rows)
    labelled = zip(rows.tolist(), target.written(rows), strict=True)
    return [Answer(0, row, name, False, "", name) for row, name in labelled]


def _checked(store: LabelStore, change: Change, accept_changes: bool) -> str | None:
    """What an accepted change does to the labels. None if there is nothing to accept."""
    rows, changed = change
    if not len(changed) or not store.answers:
        return None
    files = store.data_digest().files
    things, first = ("images", files[changed[0]]) if files else ("rows", f"row {changed[0]}")
    what = (
        f"The data has changed since {store.path.name} was written "
        f"({len(changed):,} of {len(rows):,} {things}, first {first})"
    )
    if (rows < 0).all():
        raise InputError(
            f"{what}, and no row can be recognised, so --accept-changes would drop every label; "
            "restore the data, or give `fewfit label` a new --store."
        )
    lost = sorted(row for row, a in store.answers.items() if a.label is not None and rows[row] < 0)
    outcome = "all labels follow their rows"
    if lost:
        names = [files[row] if files else str(row) for row in lost[:_NAMED_ROWS]]
        named = ", ".join(names) + ", ..." * (len(lost) > _NAMED_ROWS)
        outcome = (
            f"labels follow their rows, and {len(lost):,} on edited or removed {things} are "
            f"dropped ({named if files else f'old row {named}'})"
        )
    if not accept_changes:
        raise InputError(
            f"{what}; restore it, or run `fewfit label` with --accept-changes: {outcome}."
        )
    return f"{what}: {outcome}"


def _unused_backup(path: Path) -> Path:
    names = (f"{path.stem}.before-change-{number}{path.suffix}" for number in count(1))
    return next(backup for backup in map(path.with_name, names) if not backup.exists())
