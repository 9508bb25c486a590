"""Keeps an active learner in step with labels that are corrected, renamed and undone."""

from collections.abc import Collection

from fewfit.active import ActiveLearner
from fewfit.labelling.known import KnownLabels, examples_of
from fewfit.labelling.pool import EncodedPool


class Picker:
    """Teaches the learner nothing of the spot checks, so that they do not shape the training set.

    Finding a class is the exception: a spot check may be its only known row.
    """

    def __init__(self, pool: EncodedPool) -> None:
        self.expected: tuple[str, float] | None = None
        """The class being found, and about how many rows of it the data has in all."""
        self._pool = pool
        self._learner: ActiveLearner | None = None
        self._basis: KnownLabels | None = None
        self._taught: dict[int, str] = {}
        self._covered: set[int] = set()

    def can_pick(self, known: KnownLabels) -> bool:
        return not self._has_basis(known) or self._n_open(known) > 0

    def pick(self, count: int, known: KnownLabels, waiting: Collection[int]) -> list[int]:
        """Up to `count` rows that were not picked before, and are not `waiting` for an answer."""
        answers = [a for a in known.answers if known.find is not None or not a.spot_check]
        learner = self._taught_learner(known, dict(examples_of(answers)))
        self._cover(learner, [*waiting, *(a.row for a in answers if a.label is None)])
        count = min(count, self._n_open(known))
        rows: list[int] = learner.query(count).tolist() if count > 0 else []
        if known.find is not None and (remaining := learner.remaining_) is not None:
            self.expected = known.find, known.counts[known.find] + remaining
        self._cover(learner, rows)
        return rows

    def _has_basis(self, known: KnownLabels) -> bool:
        basis = self._basis
        return basis is not None and basis.in_file is known.in_file and basis.find == known.find

    def _n_open(self, known: KnownLabels) -> int:
        return self._pool.n_rows - len(known.in_file) - len(self._covered)

    def _taught_learner(self, known: KnownLabels, labels: dict[int, str]) -> ActiveLearner:
        """A new one if need be, since a learner can forget neither a label nor a skip."""
        if not (self._learner and self._has_basis(known) and self._taught.keys() <= labels.keys()):
            self._learner = ActiveLearner(
                self._pool.data,
                find=known.find,
                task="classification",
                random_state=self._pool.seed,
            )
            rows = known.in_file.rows.tolist()
            self._learner.teach(rows, [known.in_file[row] for row in rows])
            self._basis, self._taught, self._covered = known, {}, set()
        if news := {row: label for row, label in labels.items() if self._taught.get(row) != label}:
            self._learner.teach(list(news), list(news.values()))
            self._taught |= news
            self._covered |= news.keys()
        return self._learner

    def _cover(self, learner: ActiveLearner, rows: Collection[int]) -> None:
        if fresh := sorted(set(rows) - self._covered):
            learner.skip(fresh)
            self._covered.update(fresh)
