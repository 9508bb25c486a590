"""From DATA and the path of its store to a session that is ready for the first key press."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from fewfit.common.messages import InputError
from fewfit.common.progress import report
from fewfit.datasets import Dataset
from fewfit.label_files import OpenedData
from fewfit.label_files.resuming import resume, stored_batch
from fewfit.labelling.items import Items
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.session import Session
from fewfit.tables.spelling import MISSING


def open_session(
    opened: OpenedData, path: Path, seed: int = 0, accept_changes: bool = False
) -> Session:
    dataset = opened.dataset
    dataset.with_batches([])  # refuses a target column that holds no classes
    if dataset.n_labelled == len(dataset.table):
        raise InputError(_nothing_to_label(dataset))
    report("Encoding", 0)
    pool = EncodedPool(opened, seed)
    with ExitStack() as on_failure:
        store = resume(path, opened, accept_changes)
        on_failure.callback(store.close)
        # This announces rows whose label in the data has changed to another than the store's.
        dataset.with_batches([stored_batch(store, store.answers.values())])
        session = Session(pool, Items(opened), store)
        on_failure.pop_all()
    return session


def _nothing_to_label(dataset: Dataset) -> str:
    """Names the value that is likeliest to stand for no label: a usual marker, or the commonest."""
    counts = dict(zip(dataset.target.classes, np.bincount(dataset.target.y).tolist(), strict=True))
    markers = [name for name in counts if name.casefold() in MISSING]
    name = max(markers or counts, key=counts.__getitem__)
    anew = f" To label all rows anew, give --target a new name and --ignore {dataset.target.name}."
    return (
        f"Every row has a value in column {dataset.target.name!r}, and {counts[name]:,} have "
        f"{name!r}; if that means no label, empty those cells.{'' if markers else anew}"
    )
