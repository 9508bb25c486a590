"""What a learner knows of its pool. Strategies read it and leave its labels as they are."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from fewfit.active.tracker import SavedNearest, Tracker
from fewfit.common.arrays import Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.compute.nearest import Found
from fewfit.compute.scaling import Scaler
from fewfit.compute.threads import ThreadPool
from fewfit.neighbors.space import to_space


class PoolState:
    """The pool's rows, their labels, and each row's nearest labelled rows.

    A row is *open*, or else *covered*: labelled or skipped.
    """

    def __init__(
        self,
        X: Matrix,
        scaler: Scaler,
        metric: str,
        index: str,
        estimator: Any,
        n_voters: int,
        seed: int,
    ) -> None:
        self.X, self.scaler, self.metric, self.index = X, scaler, metric, index
        self.estimator, self.n_voters, self.seed = estimator, n_voters, seed
        self.n: int = X.shape[0]
        self.classes: dict[Any, int] = {}
        self.codes = np.full(self.n, UNLABELLED, np.int64)
        self.is_open = np.ones(self.n, bool)
        # The trackers' sources, in order of arrival. A corrected row is taught a second time.
        self.covered: Indices = np.empty(0, np.int64)
        self.taught: Indices = np.empty(0, np.int64)

    def cover(self, rows: Indices) -> None:
        """Close these rows to picking, and count them as sources of distance."""
        fresh = np.unique(rows[self.is_open[rows]])
        self.covered = np.concatenate([self.covered, fresh])
        self.is_open[fresh] = False

    def teach(self, labels: dict[int, Any]) -> None:
        """Record labels by row, cover those rows, and drop what a changed label outdates."""
        rows = np.fromiter(labels, np.int64)
        known = self.classes
        codes = np.array([known.setdefault(label, len(known)) for label in labels.values()], int)
        is_news = codes != self.codes[rows]
        corrected = rows[is_news & (self.codes[rows] != UNLABELLED)]
        if len(corrected) and "_nearest_classes" in self.__dict__:
            self._nearest_classes.forget(corrected)
        if is_news.any():
            self.__dict__.pop("fitted_estimator", None)
        self.codes[rows] = codes
        self.taught = np.concatenate([self.taught, rows[is_news]])
        self.cover(rows)

    def features(self, rows: Indices) -> Matrix:
        """These rows in the space where distances are measured. The pool is never copied whole."""
        return self.to_space(self.X[rows])

    def to_space(self, X: Matrix) -> Matrix:
        if X.dtype not in (np.float32, np.float64):
            X = X.astype(np.float32 if X.dtype.itemsize <= 2 else np.float64)
        return to_space(X, self.scaler, self.metric)

    def subsample(self, size: int) -> Indices:
        """Up to `size` open rows, rising. They are the first of one fixed random order, so that
        successive subsamples share their work."""
        return np.sort(self._shuffled[self.is_open[self._shuffled]][:size])

    def labelled(self) -> Indices:
        """The labelled rows, rising."""
        return np.unique(self.taught)

    def labels(self, rows: Indices) -> NDArray[Any]:
        """The labels of labelled rows, as they were given."""
        return np.array(list(self.classes))[self.codes[rows]]

    def has_two_classes(self) -> bool:
        codes = self.codes[self.taught]
        return bool((codes != codes[:1]).any())

    def voters(self, rows: Indices, threads: ThreadPool) -> Found:
        """Each row's `n_voters` nearest labelled rows."""
        return self._voters.update(rows, self.taught, threads)

    def nearest_classes(self, rows: Indices, threads: ThreadPool) -> Found:
        """Each row's nearest labelled row, and the nearest of any other class."""
        return self._nearest_classes.update(rows, self.taught, threads)

    def save(self, rows: Indices, origin: int) -> dict[str, SavedNearest]:
        """`Tracker.save` of each tracker in use."""
        trackers = {name: own for name, own in vars(self).items() if isinstance(own, Tracker)}
        return {name: tracker.save(rows, origin) for name, tracker in trackers.items()}

    def restore(self, saved: dict[str, SavedNearest], origin: int) -> None:
        """The inverse of `save`."""
        for name, lines in saved.items():
            getattr(self, name).restore(lines, origin)

    @cached_property
    def nearest_covered(self) -> Tracker:
        """Each row's nearest covered row. Always exact, since the radius rests on it."""
        return Tracker.start(self.features, self.n, 1)

    @cached_property
    def _shuffled(self) -> Indices:
        return np.random.default_rng(self.seed).permutation(self.n)

    @cached_property
    def fitted_estimator(self) -> Any:
        """A clone of the estimator, fitted to the labelled rows as they were given."""
        rows = self.labelled()
        return clone(self.estimator).fit(self.X[rows], self.labels(rows))

    @cached_property
    def _voters(self) -> Tracker:
        return Tracker.start(self.features, self.n, self.n_voters, index=self.index, seed=self.seed)

    @cached_property
    def _nearest_classes(self) -> Tracker:
        return Tracker.start(self.features, self.n, 2, self.codes, self.index, self.seed)
