"""From DATA and the path of its store to a session that is ready for the first key press."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewfit.common.messages import notify
from fewfit.common.progress import report
from fewfit.datasets import Target
from fewfit.label_files import OpenedData
from fewfit.label_files.resuming import resume, stored_batch, stored_task
from fewfit.labelling.items import Items
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.session import Session
from fewfit.tables.spelling import MISSING
from fewfit.workflow import DataOptions, open_data

_NEARLY_ALL = 0.9


def open_to_label(data: Path, options: DataOptions, store: Path) -> OpenedData:
    """With no task in the options, the store decides it, or else the data's labels or guesses."""
    task = options.task or stored_task(store)
    opened = open_data(data, replace(options, task=task))
    return replace(opened, dataset=opened.dataset.with_batches([], task=task))


def open_session(
    opened: OpenedData, path: Path, seed: int = 0, accept_changes: bool = False
) -> Session:
    dataset = opened.dataset
    if dataset.n_labelled == len(dataset.table):
        notify(_fully_labelled(dataset.target))
    report("Encoding", 0)
    pool = EncodedPool(opened, seed)
    with ExitStack() as on_failure:
        store = resume(path, opened, accept_changes)
        on_failure.callback(store.close)
        # This announces rows whose label in the data has changed to another than the store's.
        data = dataset.with_batches([stored_batch(store, store.answers.values())])
        for remark in data.guesses.remarks(data.target) if data.guesses else ():
            notify(remark)
        session = Session(pool, Items(opened), store)
        on_failure.pop_all()
    return session


def _fully_labelled(target: Target) -> str:
    """Names a value that may stand for no label: a usual marker, or that of nearly all rows."""
    opening = f"Every row has a label in column {target.name!r}, so the page opens in review."
    for name, count in zip(target.classes, np.bincount(target.strata).tolist(), strict=False):
        if name.casefold() in MISSING or count > _NEARLY_ALL * len(target.y):
            return f"{opening} {count:,} have {name!r}; if that means no label, empty those cells."
    return f"{opening} To label anew, give --target a new name and --ignore {target.name}."
