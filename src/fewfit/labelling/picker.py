"""Keeps an active learner in step with labels that are corrected, renamed and undone."""

from collections.abc import Collection
from dataclasses import replace

from fewfit.active import ActiveLearner
from fewfit.active.remaining import Remaining
from fewfit.common.messages import collecting_notices
from fewfit.labelling.known import KnownLabels, examples_of
from fewfit.labelling.pool import EncodedPool


class Picker:
    """Teaches the learner nothing of the spot checks, so that they do not shape the training set.

    Finding a class is the exception: a spot check may be its only known row.
    """

    def __init__(self, pool: EncodedPool) -> None:
        self.serial = 0
        """Rises whenever `left` may have changed."""
        self._pool = pool
        self._estimate: tuple[KnownLabels | None, Remaining | None] = None, None
        self._learner: ActiveLearner | None = None
        self._basis: KnownLabels | None = None
        self._taught: dict[int, str] = {}
        self._covered: set[int] = set()

    def can_pick(self, known: KnownLabels) -> bool:
        return not self._has_basis(known) or self._n_open(known) > 0

    def pick(self, count: int, known: KnownLabels, waiting: Collection[int]) -> list[int]:
        """Up to `count` rows that were not picked before, and are not `waiting` for an answer."""
        if not known.n_left:
            return []
        answers = [a for a in known.answers if known.find is not None or not a.spot_check]
        learner = self._taught_learner(known, dict(examples_of(answers)))
        self._cover(learner, [*waiting, *(a.row for a in answers if a.label is None)])
        count = min(count, self._n_open(known))
        with collecting_notices():  # they would be repeated at every label
            rows: list[int] = learner.query(count).tolist() if count > 0 else []
        if known.find is not None:
            self._estimate = known, learner.remaining_
            self.serial += 1
        self._cover(learner, rows)
        return rows

    def left(self, known: KnownLabels) -> tuple[int, int | None] | None:
        """The range of how many of the class are still to be found, as far as it can be told."""
        then, remaining = self._estimate
        if not (then and known.find and then.find == known.find) or remaining is None:
            return None
        since = known.counts[known.find] - then.counts[known.find]
        low = min(max(remaining.low - since, 0), known.n_left)
        if remaining.high is None or since > remaining.high:
            return (low, None) if low else None
        return low, min(remaining.high - since, known.n_left)

    def _has_basis(self, known: KnownLabels) -> bool:
        basis = self._basis
        return basis is not None and basis.in_file is known.in_file and basis.find == known.find

    def _n_open(self, known: KnownLabels) -> int:
        return self._pool.n_rows - len(known.in_file) - len(self._covered)

    def _taught_learner(self, known: KnownLabels, labels: dict[int, str]) -> ActiveLearner:
        """A new one if need be, since a learner can forget neither a label nor a skip."""
        if not (self._learner and self._has_basis(known) and self._taught.keys() <= labels.keys()):
            data = self._pool.with_file_labels(known.in_file)
            self._learner = ActiveLearner(
                replace(data, guesses=data.guesses and replace(data.guesses)),  # its own to learn
                find=known.find,
                task=self._pool.task,
                random_state=self._pool.seed,
            )
            self._learner.teach(rows := known.in_file.rows, known.in_file.target.values(rows))
            self._basis, self._taught, self._covered = known, {}, set()
        if news := {row: label for row, label in labels.items() if self._taught.get(row) != label}:
            self._learner.teach(list(news), list(map(self._pool.value_of, news.values())))
            self._taught |= news
            self._covered |= news.keys()
        return self._learner

    def _cover(self, learner: ActiveLearner, rows: Collection[int]) -> None:
        if fresh := sorted(set(rows) - self._covered):
            learner.skip(fresh)
            self._covered.update(fresh)
