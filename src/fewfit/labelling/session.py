"""One labelling job: the store, the tabs' queues, and the threads that keep ahead of them.

A request takes the lock for a commit and some bookkeeping. The threads take it only to copy
what they need and to deliver a result, so no request waits for selection or training.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from fewfit.common.labels import MAX_CLASSES
from fewfit.common.messages import InputError
from fewfit.label_files.classes import ConflictError, StoredClass
from fewfit.label_files.store import Answer, LabelStore, Queue
from fewfit.labelling.assigner import Assigner
from fewfit.labelling.background import Background
from fewfit.labelling.items import Items
from fewfit.labelling.known import KnownLabels
from fewfit.labelling.picker import Picker
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.pool_map import PoolMap
from fewfit.labelling.review import Review
from fewfit.labelling.trainer import Trainer

FILE_ANSWER = 0
"""The id by which a correction names the label that the row has in the data itself."""

# Picks are made a few at a time so that they follow the labels, and before the last run out.
_PICKS_AT_ONCE, _FEWEST_PICKS = 10, 6


class Tab(NamedTuple):
    name: str
    queue: Sequence[tuple[int, bool]] = ()
    """The rows that the tab believes it holds."""


class TabView(NamedTuple):
    """The job as one tab sees it at one moment."""

    known: KnownLabels
    classes: list[StoredClass]
    free_keys: list[str]
    queue: Queue
    undoable: int | None
    """The tab's own latest answer."""


class Session:
    def __init__(self, pool: EncodedPool, items: Items, store: LabelStore) -> None:
        self.pool, self.items, self.store = pool, items, store
        self.started = time.time_ns()
        self.notices: list[str] = []
        """What was said about the data as it was opened."""
        self.map = PoolMap(pool)
        self.known = KnownLabels.of(store, pool.dataset.target)
        self.picker, self.review = Picker(pool), Review(pool)
        guessed = pool.guessed(self.known)
        store.add_classes([*self.known.in_file.counts, *(guessed.classes if guessed else ())])
        self._lock = threading.Lock()
        self._saved_queues = store.queues()
        self._assigner = Assigner(
            pool.copies, self.known.in_file.rows, pool.seed, store.queues(), store.owed_checks
        )
        self._pick()
        self._picking = Background("Picking rows", self._pick)
        self.trainer = Trainer(pool, lambda: self.known, self._upcoming)
        self.until_closed = self.trainer.training.until_stopped
        self._threads = self._picking, self.trainer.training, self.trainer.guessing
        self.trainer.training.wake()

    @property
    def is_busy(self) -> bool:
        return any(thread.is_busy for thread in self._threads)

    @property
    def problem(self) -> str | None:
        return next((thread.problem for thread in self._threads if thread.problem), None)

    def close(self) -> None:
        for thread in self._threads:
            thread.stop()
        with self._lock:
            self.store.close()

    def view(self, tab: Tab) -> TabView:
        with self._lock:
            self.store.refresh()
            self._assigner.queue(tab.name, tab.queue)
            self._fill(tab)
            self._take_in_changes()
            queue, known, store = dict(self._assigner.queues[tab.name]), self.known, self.store
            if queue.keys() - self.trainer.guesses.keys():
                self.trainer.guessing.wake()
            own = max((a.id for a in known.latest.values() if a.tab == tab.name), default=None)
            return TabView(known, store.stored_classes, store.free_keys, queue, own)

    def answer(
        self,
        tab: Tab,
        row: int,
        label: str | None,
        replaces: int | None = None,
        spot_check: bool | None = None,
    ) -> Answer:
        """Label a row, or with None skip it. It is on disk when this returns.

        `spot_check` is how the row was shown. By default it is looked up in the tab's queue.
        """
        with self.changing(tab) as queue:
            corrects = None
            if row in self.known.in_file:
                if replaces is None or label is None:
                    raise InputError(
                        f"{self.items.name(row)} has its label in the data itself; correct it "
                        "under Past labels."
                    )
                (corrects,) = self.pool.dataset.target.written(np.array([row]))
            classes = self.store.classes
            if label is not None and label not in classes and len(classes) >= MAX_CLASSES:
                raise InputError(f"There can be {MAX_CLASSES:,} classes at most; merge some.")
            if spot_check is None:
                spot_check = queue.get(row, dict(tab.queue).get(row, False))
            return self.store.record(
                row,
                label,
                spot_check=spot_check,
                tab=tab.name,
                replaces=replaces,
                corrects=corrects,
            )

    def undo(self, tab: Tab, answer_id: int) -> Answer | None:
        """Take back an answer of this tab. Returns it, or None if it is gone already."""
        with self.changing(tab):
            if (answer := self.store.logged(answer_id)) is None:
                return None
            if answer.tab != tab.name or self.store.erase(answer_id) is None:
                name = self.items.name(answer.row)
                raise ConflictError(f"{name} has another tab’s answer, which stays.")
            if answer.row not in self.store.answers:
                self._assigner.put_back(tab.name, answer)
            if answer.corrects and not self.pool.has_amounts:
                self.store.add_classes([self.store.current_name(answer.corrects)])
            return answer

    def remove_class(self, tab: Tab, name: str) -> None:
        with self.changing(tab):
            if name in self.known.in_file.counts:
                raise InputError(f"The class “{name}” is in use.")
            self.store.remove_class(name)

    def find(self, tab: Tab, name: str | None) -> None:
        """Pick the rows likeliest to be of this class, or with None those that teach most."""
        with self.changing(tab):
            if name is not None and (self.pool.has_amounts or not self.known.counts[name]):
                raise InputError(f"Label one row “{name}” first, so that there is one to go by.")
            self.store.set_find(name)
            self._assigner.start_over(tab.name)

    def reviewed_rows(self) -> set[int]:
        with self._lock:
            return self.store.reviewed_rows()

    def row_since(self, token: str, row: int) -> int | None:
        with self._lock:
            return self.store.row_since(token, row)

    @contextmanager
    def changing(self, tab: Tab) -> Iterator[Queue]:
        """Around a change to the store. One commit holds it and the refilled queue."""
        with self._lock:
            with self.store.writing():
                yield self._assigner.queue(tab.name, tab.queue)
                self._fill(tab)
            self._take_in_changes()

    def _fill(self, tab: Tab) -> None:
        """Queues are saved before a tab hears of them, so that a restart gives no row to two."""
        queues = self._assigner.queues
        self._assigner.fill(tab.name, self.store.answers, self.store.find is not None)
        if queues != self._saved_queues:
            self.store.save_queues(queues)
            self._saved_queues = {name: dict(queue) for name, queue in queues.items()}

    def _take_in_changes(self) -> None:
        """Set the threads to whatever has become stale."""
        if self.known.revision != self.store.revision:
            self.known = KnownLabels.of(self.store, self.pool.dataset.target, self.known)
            self.trainer.training.wake()
        if len(self._assigner.picks) < _FEWEST_PICKS and self.picker.can_pick(self.known):
            self._picking.wake()

    def _upcoming(self) -> list[int]:
        with self._lock:
            held = self._assigner.held()
            return [*held, *self._assigner.picks]

    def _pick(self) -> bool:
        with self._lock:
            if len(self._assigner.picks) >= _FEWEST_PICKS:
                return False
            known, held = self.known, self._assigner.held()
            waiting = [*(row for row, check in held.items() if not check), *self._assigner.picks]
        rows = self.picker.pick(_PICKS_AT_ONCE, known, waiting)
        with self._lock:
            is_current = known.find == self.known.find
            if is_current:
                self._assigner.picks.extend(rows)
        return not is_current
