"""The threads that keep the score and the guesses up to date with the labels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fewfit.labelling.advice import Score, score
from fewfit.labelling.background import Background
from fewfit.labelling.known import FileLabels, KnownLabels
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.scoring import LearningCurve
from fewfit.models import AutoClassifier

_REASONS = 3  # columns behind a guess: what one line has room for


class Assessment(NamedTuple):
    """What the latest round of training found."""

    serial: int = 0
    model: AutoClassifier | None = None
    score: Score = Score()
    sample_classes: Sequence[str] = ()


class Guess(NamedTuple):
    label: str
    probability: float
    columns: Sequence[str] = ()
    """Those that speak most for it, the strongest first."""


class Trainer:
    """`known()` gives the present labels, and `upcoming()` the rows that are to be guessed."""

    def __init__(
        self, pool: EncodedPool, known: Callable[[], KnownLabels], upcoming: Callable[[], list[int]]
    ) -> None:
        self.assessment = Assessment()
        self.guesses: dict[int, Guess] = {}
        self._pool, self._known, self._upcoming = pool, known, upcoming
        self._curve: tuple[FileLabels, LearningCurve] | None = None
        self._guessed_by: AutoClassifier | None = None
        self.training = Background("Training", self._train)
        self.guessing = Background("Guessing", self._guess)

    def _train(self) -> bool:
        known, pool = self._known(), self._pool
        if self._curve is None or self._curve[0] is not known.in_file:
            fit = partial(pool.fit, known.in_file)
            curve = LearningCurve(pool.encoded, pool.sample, fit, len(known.in_file))
            self._curve = known.in_file, curve
        curve, (examples, checks) = self._curve[1], pool.split(known)
        has_more = curve.catch_up(examples)
        trained = pool.copies[np.r_[known.in_file.rows, [row for row, _ in examples]].astype(int)]
        found = score(curve, checks, ~np.isin(pool.copies[pool.sample], trained))
        model = curve.latest.model if curve.latest else None
        classes = curve.latest.sample_classes.tolist() if curve.latest else []
        self.assessment = Assessment(self.assessment.serial + 1, model, found, classes)
        self.guessing.wake()
        return has_more

    def _guess(self) -> bool:
        model, upcoming = self.assessment.model, self._upcoming()
        current = self.guesses if model is self._guessed_by else {}
        guesses = {row: current[row] for row in upcoming if row in current}
        if model is not None and (rows := [row for row in upcoming if row not in guesses]):
            guesses.update(zip(rows, self._guesses(model, rows), strict=True))
        self.guesses, self._guessed_by = guesses, model
        return False

    def _guesses(self, model: AutoClassifier, rows: list[int]) -> list[Guess]:
        X = self._pool.encoded(rows)
        labels = model.predict(X)  # an SVM's vote is not always its likeliest class
        probabilities = model.predict_proba(X)[labels[:, None] == model.classes_]
        columns: list[list[str]] = [[] for _ in rows]
        if len(self._pool.dataset.inputs.columns) > 1:
            names = model.explain(X, _REASONS).filter(like="column_").to_numpy()
            columns = [list(filter(None, own)) for own in names]
        return list(map(Guess, labels.tolist(), probabilities.tolist(), columns))
