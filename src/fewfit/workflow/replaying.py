"""One seed of a simulation: a pool with hidden labels, and the models of what is picked from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from fewfit.common.arrays import Indices
from fewfit.common.messages import InputError, collecting_notices
from fewfit.datasets import Dataset
from fewfit.models import AutoModel
from fewfit.scores import Scoring, scorer_of, title_of

_CONSTANT = {"classification": DummyClassifier, "regression": DummyRegressor}


@dataclass(frozen=True, eq=False)
class Replay:
    """`pool` and `test` are encoded. The `model` is fewfit's own, or one that takes a matrix."""

    pool: Dataset
    test: Dataset
    model: Any
    scoring: Scoring

    @cached_property
    def baseline(self) -> float:
        """The score of always giving the pool's commonest class, or its mean amount."""
        return self._constant_score(self.pool.target.rows)

    def score(self, picks: Indices, at_random: bool) -> float:
        """On the test rows, of the model that has the labels of these rows of the pool."""
        pool, rows = self.pool, np.sort(picks)
        if np.ptp(pool.target.y[rows]) == 0 and not (pool.guesses and pool.target.classes):
            return self._constant_score(rows)
        if not isinstance(self.model, AutoModel):
            fitted = clone(self.model).fit(pool.inputs.matrix[rows], pool.target.values(rows))
            return self._score(fitted, self.test.inputs.matrix)
        is_picked = np.full(pool.n_labelled, not at_random)
        with collecting_notices():  # they would be repeated at every step
            labelled = replace(pool.labelled_only_at(rows), is_picked=is_picked)
            try:
                model = clone(self.model).fit(labelled)
            except InputError:  # one class, and guesses of no use
                if np.ptp(pool.target.y[rows]):
                    raise
                return self._constant_score(rows)
            return self._score(model, self.test.inputs)

    def _constant_score(self, rows: Indices) -> float:
        """Rows of no weight tell the model of the other classes, which a scorer may ask for."""
        target, X = self.pool.target, self.pool.inputs.matrix
        weights = np.isin(target.rows, rows).astype(float)
        constant = _CONSTANT[target.task]().fit(X, target.values(target.rows), weights)
        return self._score(constant, self.test.inputs.matrix)

    def _score(self, model: Any, X: Any) -> float:
        target, positive = self.test.target, None
        if target.positive is not None:  # a class that the model has not seen comes last
            sought = target.classes_[target.positive]
            positive = [*model.classes_, sought].index(sought)
        score = float(scorer_of(self.scoring, positive)(model, X, target.values(target.rows)))
        if np.isnan(score):
            raise InputError(
                f"The held-out rows' labels are too alike to give a {title_of(self.scoring)}; "
                "add rows, or choose another score."
            )
        return score
