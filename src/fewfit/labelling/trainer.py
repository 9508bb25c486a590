"""The threads that keep the score and the guesses up to date with the labels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fewfit.datasets.guesses import Agreement
from fewfit.labelling.advice import Score, score
from fewfit.labelling.background import Background
from fewfit.labelling.guessing import Guess, given_guesses, guesses_of
from fewfit.labelling.known import FileLabels, KnownLabels
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.scoring import LearningCurve
from fewfit.labelling.totals import Total, totals
from fewfit.models import AutoModel


class Assessment(NamedTuple):
    """What the latest round of training found."""

    serial: int = 0
    revision: int | None = None
    """Of the labels that it is about."""
    model: AutoModel | None = None
    score: Score = Score()
    sample_answers: Sequence[Any] = ()
    totals: Sequence[Total] = ()
    agreement: Agreement | None = None
    """Of the column of guesses with the spot checks."""


class Trainer:
    """`known()` gives the present labels, and `upcoming()` the rows that are to be guessed."""

    def __init__(
        self, pool: EncodedPool, known: Callable[[], KnownLabels], upcoming: Callable[[], list[int]]
    ) -> None:
        self.assessment = Assessment()
        self.guesses: dict[int, Guess | None] = {}
        self._pool, self._known, self._upcoming = pool, known, upcoming
        self._curve: tuple[FileLabels, LearningCurve] | None = None
        self._guessed_by: AutoModel | None = None
        self.training = Background("Training", self._train)
        self.guessing = Background("Guessing", self._guess)

    def _train(self) -> bool:
        known, pool = self._known(), self._pool
        found = Assessment(self.assessment.serial + 1, known.revision)
        examples, checks = pool.split(known)
        if pool.dataset.guesses and (data := pool.labelled(known)).guesses:
            checked = data.target.only_at(np.array(list(checks), int))
            found = found._replace(agreement=data.guesses.agreement(checked))
        if not (known.n_left or checks):  # nothing to guess, and nothing to score on
            self.assessment = found
            return False
        if self._curve is None or self._curve[0] is not known.in_file:
            fit = partial(pool.fit, known.in_file)
            curve = LearningCurve(pool.encoded, pool.sample, fit, len(known.in_file))
            self._curve = known.in_file, curve
        curve = self._curve[1]
        has_more = curve.catch_up(examples)
        trained = pool.copies[np.r_[known.in_file.rows, [row for row, _ in examples]].astype(int)]
        is_open = ~np.isin(pool.copies[pool.sample], trained)
        found = found._replace(score=score(curve, checks, is_open))
        if latest := curve.latest:
            found = found._replace(
                model=latest.model,
                sample_answers=latest.sample_answers.tolist(),
                totals=totals(pool, known, checks, latest),
            )
        self.assessment = found
        self.guessing.wake()
        return has_more

    def _guess(self) -> bool:
        model, upcoming = self.assessment.model, self._upcoming()
        current = self.guesses if model is self._guessed_by else {}
        guesses = {row: current[row] for row in upcoming if row in current}
        if rows := [row for row in upcoming if row not in guesses]:
            pool = self._pool
            made = (
                guesses_of(model, pool, rows)
                if model
                else given_guesses(pool.guessed(self._known()), rows)
            )
            guesses.update(zip(rows, made, strict=True))
        self.guesses, self._guessed_by = guesses, model
        return False
