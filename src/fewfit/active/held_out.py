"""Scores a simulation's picks: fits a model to them, and tests it on the held-out rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import r2_score, recall_score, roc_auc_score

from fewfit.active.inputs import PoolFeatures
from fewfit.active.learner import ActiveLearner
from fewfit.common.arrays import Indices, Matrix
from fewfit.common.checks import check_choice
from fewfit.common.messages import InputError, collecting_notices, listing, parameter
from fewfit.datasets import Dataset, Task
from fewfit.features import Features, encode
from fewfit.models import AutoClassifier, AutoRegressor
from fewfit.models.methods import METHODS

_SCORINGS = {"classification": ("accuracy", "balanced_accuracy", "auc"), "regression": ("r2",)}


def checked_scoring(
    task: Task, scoring: str | None, method: str | None, estimator: Any
) -> tuple[str, str | None]:
    """The score and the method, with their defaults filled in."""
    scorings = _SCORINGS[task]
    scoring = scorings[0] if scoring is None else scoring
    if scoring not in scorings:
        raise InputError(
            f"{'Amounts' if task == 'regression' else 'Classes'} cannot be scored by {scoring!r}; "
            f"give {parameter('scoring')} one of: {listing(scorings)}."
        )
    if method is None:
        return scoring, None if scoring == "accuracy" or estimator is not None else "auto"
    check_choice("method", method, [name for name in METHODS if task in METHODS[name].fits])
    return scoring, method


class SimulatedSplit(NamedTuple):
    """One seed's rows of the data set."""

    pool: Indices
    test: Indices
    features: PoolFeatures  # of the pool
    test_X: Matrix
    seed: int


class HeldOutScorer:
    """Scores the model of `method`, or else the estimator, or else the nearest labelled row."""

    def __init__(
        self,
        data: Dataset,
        features: PoolFeatures,
        scoring: str,
        method: str | None,
        estimator: Any,
        metric: str,
        n_jobs: int | None,
    ) -> None:
        self._features, self._scoring, self._method = features, scoring, method
        self._estimator, self._metric, self._n_jobs = estimator, metric, n_jobs
        # An estimator's settings may name classes. All other models learn their positions.
        self._names = (
            data.target.classes_ if estimator is not None else np.arange(len(data.target.classes))
        )
        self._data = replace(data, target=replace(data.target, given=self._names))
        if method is not None:
            transform = features.transform or encode(features.X).transform
            self._data = replace(self._data, inputs=Features.of(data.inputs, features.X, transform))

    def split(self, pool: Indices, test: Indices, seed: int) -> SimulatedSplit:
        return SimulatedSplit(pool, test, self._features.take(pool), self._X(test), seed)

    def labels(self, rows: Indices) -> NDArray[Any]:
        """The labels of these rows of the data set."""
        y = self._data.target.y[rows]
        return y if self._data.target.task == "regression" else self._names[y]

    def baseline(self, split: SimulatedSplit) -> float:
        """The score of always giving the pool's commonest class, or its mean amount."""
        return self._score(self._constant(split.pool), split.test_X, split.test)

    def score(self, split: SimulatedSplit, picks: Indices) -> float:
        """The score of the model fitted to these places in the pool."""
        rows, test_X = split.pool[picks], split.test_X
        if np.ptp(self._data.target.y[rows]) == 0:
            model = self._constant(rows)
        elif self._method is not None:
            with collecting_notices():
                model = self._new_model(split.seed).fit(self._data.labelled_only_at(rows))
            test_X = self._data.inputs.take(split.test)
        elif self._estimator is not None:
            model = clone(self._estimator).fit(self._X(rows := np.sort(rows)), self.labels(rows))
        else:
            model = ActiveLearner(
                split.features,
                "random",
                metric=self._metric,
                random_state=split.seed,
                n_jobs=self._n_jobs,
            )
            model.teach(picks, self.labels(rows))
        return self._score(model, test_X, split.test)

    def _X(self, rows: Indices) -> Matrix:
        X: Matrix = self._features.X
        return X[rows]

    def _constant(self, rows: Indices) -> Any:
        model = DummyRegressor() if self._data.target.task == "regression" else DummyClassifier()
        return model.fit(np.zeros((len(rows), 1)), self.labels(rows))

    def _new_model(self, seed: int) -> Any:
        assert self._method is not None
        if self._data.target.task == "regression":
            return AutoRegressor(self._method, n_jobs=self._n_jobs, random_state=seed)
        aim = "accuracy" if self._scoring == "auc" or self._method == "knn" else self._scoring
        return AutoClassifier(self._method, scoring=aim, n_jobs=self._n_jobs, random_state=seed)

    def _score(self, model: Any, X: Any, rows: Indices) -> float:
        y = self.labels(rows)
        if self._scoring == "auc":
            return _mean_auc(model, X, y)
        predicted = model.predict(X)
        if self._scoring == "balanced_accuracy":
            return float(recall_score(y, predicted, labels=np.unique(y), average="macro"))
        return float(r2_score(y, predicted) if self._scoring == "r2" else np.mean(predicted == y))


def _mean_auc(model: Any, X: Any, y: NDArray[Any]) -> float:
    """Over each class against the rest. A class that the model has not seen counts as chance."""
    score = model.predict_proba if hasattr(model, "predict_proba") else model.decision_function
    scores = np.asarray(score(X))
    columns = (-scores, scores) if scores.ndim == 1 else scores.T
    by_class = dict(zip(model.classes_.tolist(), columns, strict=True))
    if len(classes := np.unique(y).tolist()) < 2:
        raise InputError("The held-out rows are all of one class, and AUC needs two; add rows.")
    areas = [roc_auc_score(y == c, by_class[c]) if c in by_class else 0.5 for c in classes]
    return float(np.mean(areas))
