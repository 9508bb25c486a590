"""One labelling job: the store, the tabs' queues, and the threads that keep ahead of them.

A request takes the lock for a commit and some bookkeeping. The threads take it only to copy
what they need and to deliver a result, so no request waits for selection or training.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from fewfit.label_files.store import Answer, LabelStore
from fewfit.labelling.assigner import Assigner, Queue
from fewfit.labelling.background import Background
from fewfit.labelling.picker import Picker
from fewfit.labelling.pool import ItemPool
from fewfit.labelling.pool_map import PoolMap
from fewfit.labelling.scoring import Examples, LearningCurve, Point

_PICKS_AT_ONCE = 10
_FEWEST_PICKS = 6


class Tab(NamedTuple):
    name: str
    queue: Sequence[tuple[int, bool]] = ()
    """The rows that the tab believes it holds."""


class Assessment(NamedTuple):
    """What the latest round of training found."""

    serial: int = 0
    model: Any = None
    checks: Sequence[str] = ()
    curve: Sequence[Point] = ()
    sample_classes: Sequence[str] = ()

    @property
    def can_guess(self) -> bool:
        return self.model is not None and len(self.model.classes_) > 1


class Guess(NamedTuple):
    label: str
    probability: float


class TabView(NamedTuple):
    """The job as one tab sees it at one moment."""

    revision: int
    classes: list[str]
    answers: list[Answer]
    queue: Queue
    undoable: int | None


def labels_of(answers: Iterable[Answer]) -> Examples:
    return tuple((answer.row, answer.label) for answer in answers if answer.label is not None)


class Session:
    def __init__(self, pool: ItemPool, store: LabelStore) -> None:
        self.pool, self.store = pool, store
        self.started = time.time_ns()
        self.map = PoolMap(pool.features, pool.scaler, pool.seed)
        self.assessment = Assessment()
        self.guesses: dict[int, Guess] = {}
        self._lock = threading.Lock()
        self._assigner = Assigner(pool.n_rows, pool.file_labels, pool.seed)
        self._picker = Picker(pool.features, pool.file_labels, pool.seed)
        self._curve = LearningCurve(pool.features, pool.fit, len(pool.file_labels))
        store.add_classes(pool.dataset.labels.classes)
        self.file_counts = Counter(pool.file_labels.values())
        self._assigner.picks.extend(self._next_picks())
        self._picking = Background("Picking rows", self._pick)
        self._guessing = Background("Guessing", self._guess)
        self._training = Background("Training", self._train)
        self.until_closed = self._training.until_stopped
        self._threads = self._picking, self._training, self._guessing
        self._trained_revision = store.revision
        self._training.wake()

    @property
    def is_busy(self) -> bool:
        return any(thread.is_busy for thread in self._threads)

    @property
    def problem(self) -> str | None:
        return next((thread.problem for thread in self._threads if thread.problem), None)

    def settle(self) -> None:
        """Wait for the background to catch up."""
        for thread in self._threads:
            thread.wait()

    def close(self) -> None:
        for thread in self._threads:
            thread.stop()
        with self._lock:
            self.store.close()

    def view(self, tab: Tab) -> TabView:
        """Fill the tab's queue, and set the threads to whatever has become stale."""
        with self._serving(tab):
            queue = self._assigner.fill(tab.name, self.store.answers)
            if len(self._assigner.picks) < _FEWEST_PICKS and not self._picker.is_exhausted:
                self._picking.wake()
            if self._trained_revision != self.store.revision:
                self._trained_revision = self.store.revision
                self._training.wake()
            if self.assessment.can_guess and queue.keys() - self.guesses.keys():
                self._guessing.wake()
            answers = list(self.store.answers.values())
            undoable = self._undoable(tab.name, answers)
            return TabView(self.store.revision, self.store.classes, answers, dict(queue), undoable)

    def answer(self, tab: Tab, row: int, label: str | None, replaces: int | None = None) -> None:
        """Label a row, or with None skip it. It is on disk when this returns."""
        with self._serving(tab) as queue:
            if row in self.pool.file_labels:
                raise ValueError(f"Row {row} has its label in the data itself; change it there.")
            check = queue.get(row, False)
            self.store.record(row, label, spot_check=check, tab=tab.name, replaces=replaces)

    def undo(self, tab: Tab, answer_id: int) -> Answer | None:
        """Take back an answer. Returns the row's earlier one, if that now counts again."""
        with self._serving(tab):
            if (undone := self.store.erase(answer_id)) is None:
                return None
            if undone.row not in self.store.answers:
                self._assigner.put_back(tab.name, undone)
            return self.store.answers.get(undone.row)

    def remove_class(self, name: str) -> None:
        if name in self.file_counts:
            raise ValueError(f"The class “{name}” is in use.")
        with self._lock:
            self.store.remove_class(name)

    def answers(self) -> list[Answer]:
        with self._lock:
            return list(self.store.answers.values())

    @contextmanager
    def _serving(self, tab: Tab) -> Iterator[Queue]:
        with self._lock:
            self.store.refresh()
            yield self._assigner.queue(tab.name, tab.queue)

    def _undoable(self, tab: str, answers: list[Answer]) -> int | None:
        """The tab's own last answer, else the last from before this server started."""
        own = max((a.id for a in answers if a.tab == tab), default=None)
        return own or max((a.id for a in answers if not self._assigner.knows(a.tab)), default=None)

    def _pick(self) -> bool:
        if len(self._assigner.picks) < _FEWEST_PICKS:
            rows = self._next_picks()
            with self._lock:
                self._assigner.picks.extend(rows)
            self._guessing.wake()
        return False

    def _next_picks(self) -> list[int]:
        """The learner is told nothing of the spot checks, so they do not shape the training set."""
        with self._lock:
            answers = [a for a in self.store.answers.values() if not a.spot_check]
            covered = [row for row, check in self._assigner.held().items() if not check]
            covered += self._assigner.picks
        covered += [answer.row for answer in answers if answer.label is None]
        return self._picker.pick(_PICKS_AT_ONCE, dict(labels_of(answers)), covered)

    def _train(self) -> bool:
        answers = self.answers()
        examples = labels_of(a for a in answers if not a.spot_check)
        checks = dict(labels_of(a for a in answers if a.spot_check))
        more = self._curve.catch_up(examples)
        model, classes = self._curve.latest, self.assessment.sample_classes
        if model is not self.assessment.model:
            sample = self.pool.features[self.map.sample]
            classes = [] if model is None else model.predict(sample).tolist()
        curve = self._curve.curve(checks)
        self.assessment = Assessment(
            self.assessment.serial + 1, model, [*checks.values()], curve, classes
        )
        self._guessing.wake()
        return more

    def _guess(self) -> bool:
        with self._lock:
            rows = [*self._assigner.held(), *self._assigner.picks]
        assessment = self.assessment
        if not (assessment.can_guess and rows):
            self.guesses = {}
            return False
        probabilities = assessment.model.predict_proba(self.pool.features[rows])
        labels = assessment.model.classes_[probabilities.argmax(axis=1)].tolist()
        guesses = map(Guess, labels, probabilities.max(axis=1).tolist())
        self.guesses = dict(zip(rows, guesses, strict=True))
        return False
