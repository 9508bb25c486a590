"""Keeps an active learner in step with labels that are corrected and undone."""

from collections.abc import Collection, Mapping

from fewfit.active import ActiveLearner
from fewfit.common.arrays import Matrix


class Picker:
    def __init__(self, features: Matrix, file_labels: Mapping[int, str], seed: int) -> None:
        self._features, self._file_labels, self._seed = features, file_labels, seed
        self._learner: ActiveLearner | None = None
        self._taught: dict[int, str] = {}
        self._covered: set[int] = set()

    @property
    def is_exhausted(self) -> bool:
        return len(self._covered) == self._features.shape[0]

    def pick(self, count: int, labels: Mapping[int, str], covered: Collection[int]) -> list[int]:
        """Up to `count` rows not picked before, given the labels and the rows to pass over."""
        if self._learner is None or not self._taught.keys() <= labels.keys():
            # A learner cannot forget a label.
            self._learner = ActiveLearner(self._features, random_state=self._seed)
            self._learner.teach(list(self._file_labels), list(self._file_labels.values()))
            self._taught, self._covered = {}, set(self._file_labels)
        learner = self._learner
        if news := {row: label for row, label in labels.items() if self._taught.get(row) != label}:
            learner.teach(list(news), list(news.values()))
            self._taught |= news
            self._covered |= news.keys()
        self._cover(learner, covered)
        count = min(count, self._features.shape[0] - len(self._covered))
        rows: list[int] = learner.query(count).tolist() if count else []
        self._cover(learner, rows)
        return rows

    def _cover(self, learner: ActiveLearner, rows: Collection[int]) -> None:
        if fresh := sorted(set(rows) - self._covered):
            learner.skip(fresh)
            self._covered.update(fresh)
