"""The labels that a model doubts when it has not seen them, until each has had a second look."""

import threading
from typing import NamedTuple

import numpy as np

from fewfit.common.messages import InputError
from fewfit.datasets import Dataset, Folds
from fewfit.labelling.guessing import Guess, amount_guess
from fewfit.labelling.known import KnownLabels
from fewfit.labelling.pool import EncodedPool
from fewfit.workflow import audit
from fewfit.workflow.outcomes import out_of_fold
from fewfit.workflow.predictors import OwnModel

FEWEST_AMOUNTS = 10
_AMOUNT_FOLDS = 5
_DOUBTFUL_REACH = 2  # times as far from the guess as the end of its 90% range


class Doubt(NamedTuple):
    row: int
    guess: Guess


class Review:
    """Keeps an audit for as long as it has doubts left, since a new one can take minutes."""

    def __init__(self, pool: EncodedPool) -> None:
        self._pool, self._lock = pool, threading.Lock()
        self._audited: KnownLabels | None = None
        self._doubts: list[Doubt] = []

    def is_possible(self, known: KnownLabels) -> bool:
        if self._pool.has_amounts:
            return known.n_labelled >= FEWEST_AMOUNTS
        return sum(count > 1 for count in known.counts.values()) > 1

    def doubts(self, known: KnownLabels, reviewed: set[int]) -> list[Doubt]:
        """The most doubtful first."""
        if not self.is_possible(known):
            raise InputError("A review needs more labels.")
        with self._lock:
            audited, left = self._audited, [d for d in self._doubts if d.row not in reviewed]
            if audited and (
                audited.revision == known.revision or (left and _alike(audited, known))
            ):
                return left
            self._doubts, self._audited = self._audit(known), known
            return [doubt for doubt in self._doubts if doubt.row not in reviewed]

    def _audit(self, known: KnownLabels) -> list[Doubt]:
        data = self._pool.labelled(known, encoded=True)
        rows = np.union1d(data.target.rows, self._pool.sample)  # which stands for the unlabelled
        find = self._doubtful_amounts if self._pool.has_amounts else self._doubtful_classes
        return [Doubt(int(rows[place]), guess) for place, guess in find(data.take(rows))]

    def _doubtful_classes(self, data: Dataset) -> list[Doubt]:
        suspects = audit(data, model=self._pool.new_model())
        columns = suspects[["row", "suggested", "p(suggested)"]].itertuples(index=False)
        return [Doubt(row, Guess(label, probability)) for row, label, probability in columns]

    def _doubtful_amounts(self, data: Dataset) -> list[Doubt]:
        model, ranked = self._pool.new_model(), []
        data = data.encoded(model.choices)
        for fold in out_of_fold(OwnModel(model), data, Folds(_AMOUNT_FOLDS), kept_values=np.inf):
            truth, guess = fold.outcomes.truth, fold.outcomes.predicted
            low, high = np.asarray(fold.outcomes.detail).T
            error, reach = abs(truth - guess), np.where(truth > guess, high - guess, guess - low)
            for at in np.flatnonzero(error > _DOUBTFUL_REACH * reach):
                doubt = Doubt(fold.test.target.rows[at], amount_guess(guess[at], low[at], high[at]))
                ranked.append((reach[at] / error[at], doubt))
        return [doubt for _, doubt in sorted(ranked)]


def _alike(before: KnownLabels, now: KnownLabels) -> bool:
    """Whether the same rows have labels, and the classes have the same names."""
    labelled = [{a.row for a in known.answers if a.label is not None} for known in (before, now)]
    renames = [known.in_file.amendments.renames for known in (before, now)]
    return labelled[0] == labelled[1] and renames[0] == renames[1]
