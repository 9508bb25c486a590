"""One labelling job: the store, the tabs' hands, and the threads that keep ahead of them.

A request takes the lock for a commit and some bookkeeping. The threads take it only to copy
what they need and to hand in a result, so no request waits for selection or training.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from fewfit.label_files.store import Answer, LabelStore
from fewfit.labelling.background import Background
from fewfit.labelling.dealer import Dealer, Hand
from fewfit.labelling.picker import Picker
from fewfit.labelling.pool import Pool
from fewfit.labelling.pool_map import PoolMap
from fewfit.labelling.scoring import Examples, Point, Scorer

_PICKS_AT_ONCE = 10
_FEWEST_PICKS = 6


class Tab(NamedTuple):
    name: str
    hand: Sequence[tuple[int, bool]] = ()
    """The rows that the tab believes it holds."""


class Insight(NamedTuple):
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


class View(NamedTuple):
    """The job as one tab sees it at one moment."""

    revision: int
    classes: list[str]
    answers: list[Answer]
    hand: Hand
    undoable: int | None


def labels_of(answers: Iterable[Answer]) -> Examples:
    return tuple((answer.row, answer.label) for answer in answers if answer.label is not None)


class Desk:
    def __init__(self, pool: Pool, store: LabelStore) -> None:
        self.pool, self.store = pool, store
        self.started = time.time_ns()
        self.map = PoolMap(pool.features, pool.scaler, pool.seed)
        self.insight = Insight()
        self.guesses: dict[int, Guess] = {}
        self._lock = threading.Lock()
        self._dealer = Dealer(pool.n_rows, pool.given, pool.seed)
        self._picker = Picker(pool.features, pool.given, pool.seed)
        self._scorer = Scorer(pool.features, pool.fit, len(pool.given))
        store.add_classes(pool.dataset.labels.classes)
        self.given_counts = Counter(pool.given.values())
        self._dealer.picks.extend(self._next_picks())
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

    def view(self, tab: Tab) -> View:
        """Fill the tab's hand, and set the threads to whatever has become stale."""
        with self._serving(tab):
            hand = self._dealer.deal(tab.name, self.store.answers)
            if len(self._dealer.picks) < _FEWEST_PICKS and not self._picker.is_exhausted:
                self._picking.wake()
            if self._trained_revision != self.store.revision:
                self._trained_revision = self.store.revision
                self._training.wake()
            if self.insight.can_guess and hand.keys() - self.guesses.keys():
                self._guessing.wake()
            answers = list(self.store.answers.values())
            undoable = self._undoable(tab.name, answers)
            return View(self.store.revision, self.store.classes, answers, dict(hand), undoable)

    def answer(self, tab: Tab, row: int, label: str | None, replaces: int | None = None) -> None:
        """Label a row, or with None skip it. It is on disk when this returns."""
        with self._serving(tab) as hand:
            if row in self.pool.given:
                raise ValueError(f"Row {row} has its label in the data itself; change it there.")
            check = hand.get(row, False)
            self.store.record(row, label, spot_check=check, tab=tab.name, replaces=replaces)

    def undo(self, tab: Tab, answer_id: int) -> Answer | None:
        """Take back an answer. Returns the row's earlier one, if that now counts again."""
        with self._serving(tab):
            if (undone := self.store.erase(answer_id)) is None:
                return None
            if undone.row not in self.store.answers:
                self._dealer.put_back(tab.name, undone)
            return self.store.answers.get(undone.row)

    def remove_class(self, name: str) -> None:
        if name in self.given_counts:
            raise ValueError(f"The class “{name}” is in use.")
        with self._lock:
            self.store.remove_class(name)

    def answers(self) -> list[Answer]:
        with self._lock:
            return list(self.store.answers.values())

    @contextmanager
    def _serving(self, tab: Tab) -> Iterator[Hand]:
        with self._lock:
            self.store.refresh()
            yield self._dealer.hand(tab.name, tab.hand)

    def _undoable(self, tab: str, answers: list[Answer]) -> int | None:
        """The tab's own last answer, else the last from before this server started."""
        own = max((a.id for a in answers if a.tab == tab), default=None)
        return own or max((a.id for a in answers if not self._dealer.knows(a.tab)), default=None)

    def _pick(self) -> bool:
        if len(self._dealer.picks) < _FEWEST_PICKS:
            rows = self._next_picks()
            with self._lock:
                self._dealer.picks.extend(rows)
            self._guessing.wake()
        return False

    def _next_picks(self) -> list[int]:
        """The learner is told nothing of the spot checks, so they do not shape the training set."""
        with self._lock:
            answers = [a for a in self.store.answers.values() if not a.spot_check]
            covered = [row for row, check in self._dealer.held().items() if not check]
            covered += self._dealer.picks
        covered += [answer.row for answer in answers if answer.label is None]
        return self._picker.pick(_PICKS_AT_ONCE, dict(labels_of(answers)), covered)

    def _train(self) -> bool:
        answers = self.answers()
        examples = labels_of(a for a in answers if not a.spot_check)
        checks = dict(labels_of(a for a in answers if a.spot_check))
        more = self._scorer.catch_up(examples)
        model, classes = self._scorer.latest, self.insight.sample_classes
        if model is not self.insight.model:
            sample = self.pool.features[self.map.sample]
            classes = [] if model is None else model.predict(sample).tolist()
        curve = self._scorer.curve(checks)
        self.insight = Insight(self.insight.serial + 1, model, [*checks.values()], curve, classes)
        self._guessing.wake()
        return more

    def _guess(self) -> bool:
        with self._lock:
            rows = [*self._dealer.held(), *self._dealer.picks]
        insight = self.insight
        if not (insight.can_guess and rows):
            self.guesses = {}
            return False
        probabilities = insight.model.predict_proba(self.pool.features[rows])
        labels = insight.model.classes_[probabilities.argmax(axis=1)].tolist()
        guesses = map(Guess, labels, probabilities.max(axis=1).tolist())
        self.guesses = dict(zip(rows, guesses, strict=True))
        return False
