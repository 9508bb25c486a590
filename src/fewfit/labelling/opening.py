"""From DATA and the path of its store to a session that is ready for the first key press."""

from contextlib import ExitStack
from pathlib import Path

from fewfit.common.progress import report
from fewfit.label_files.resuming import batch_of, resume
from fewfit.label_files.source import Source
from fewfit.labelling.pool import ItemPool
from fewfit.labelling.session import Session


def open_session(
    source: Source, path: Path, seed: int = 0, accept_changes: bool = False
) -> Session:
    dataset = source.dataset
    if len(dataset.labels.rows) == len(dataset.table):
        raise ValueError(
            f"Every row already has a label in column {dataset.target!r}; to label them anew, "
            f"give --target a new name and --ignore {dataset.target}."
        )
    report("Encoding", 0)
    pool = ItemPool(source, seed)
    with ExitStack() as on_failure:
        store = resume(path, source, accept_changes)
        on_failure.callback(store.close)
        # This refuses a row that has one label in the data and another in the store.
        dataset.with_batches([batch_of(path.name, store.answers.values())])
        session = Session(pool, store)
        on_failure.pop_all()
    return session
