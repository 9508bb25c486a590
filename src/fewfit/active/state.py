"""What a learner knows of its pool. Strategies read it and leave its labels as they are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from fewfit.active.inputs import first_copies
from fewfit.active.tracker import SavedNearest, Tracker
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.compute.nearest import Found
from fewfit.compute.scaling import Scaler
from fewfit.compute.threads import ThreadPool
from fewfit.datasets import Amounts, Classes, Guesses, Target, Task
from fewfit.datasets.kinds import are_amounts
from fewfit.features import table_of
from fewfit.neighbors.space import to_space

Result = TypeVar("Result")

_CHUNK_VALUES = 1 << 22  # feature values that a model scores at a time: 16 MB in float32


@dataclass(frozen=True, eq=False)
class PoolSettings:
    """What is fixed when a learner is made. Those without a comment are `ActiveLearner`'s."""

    scaler: Scaler
    metric: str
    index: str
    estimator: Any
    n_voters: int
    seed: int
    n_jobs: int | None
    task: Task | None
    columns: Indices  # for each feature, the column that it comes from
    blocks: Indices  # for each feature, its block of pixels or of an embedding, or -1
    leading_block: int  # the width of the widest block, if blocks make most of the distances


class PoolState:
    """The pool's rows, their labels, and each row's nearest labelled rows.

    A row is *covered* once it is labelled or skipped. The others are *open* to picking, though
    after `close_copies` only the first of each set of copies is, while none of them is covered.
    """

    def __init__(self, settings: PoolSettings, X: Matrix) -> None:
        self.settings, self.X = settings, X
        self.guesses: Guesses | None = None
        self.n: int = X.shape[0]
        self.classes: dict[Any, int] = {}
        self.codes = np.full(self.n, UNLABELLED, np.int64)
        self.is_open = np.ones(self.n, bool)
        self.copies: Indices = np.arange(self.n)  # each row's first copy
        # The trackers' centres, in order of arrival. A corrected row is taught a second time.
        self.covered: Indices = np.empty(0, np.int64)
        self.taught: Indices = np.empty(0, np.int64)
        self.fitted: dict[Any, Any] = {}  # see `until_labels_change`

    def cover(self, rows: Indices) -> None:
        """Close these rows to picking, and count them as centres."""
        self.covered = np.concatenate([self.covered, np.setdiff1d(rows, self.covered)])
        self.is_open[self.copies[rows]] = False

    def close_copies(self) -> None:
        self.copies = first_copies(self.X, self.settings.columns)
        self.is_open &= self.copies == np.arange(self.n)
        self.is_open[self.copies[self.covered]] = False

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
            self.fitted.clear()
            vars(self).pop("target", None)
        self.codes[rows] = codes
        self.taught = np.concatenate([self.taught, rows[is_news]])
        self.cover(rows)

    def features(self, rows: Indices) -> Matrix:
        """These rows as distances are measured between them. The pool is never copied whole."""
        return self.to_space(self.X[rows])

    def to_space(self, X: Matrix) -> Matrix:
        if X.dtype not in (np.float32, np.float64):
            X = X.astype(np.float32 if X.dtype.itemsize <= 2 else np.float64)
        return to_space(X, self.settings.scaler, self.settings.metric)

    def in_chunks(
        self, rows: Indices, function: Callable[[Matrix], Floats], as_given: bool = False
    ) -> Floats:
        """`function` of these rows' `features`, or of the rows `as_given`, a few at a time."""
        step = max(1, int(_CHUNK_VALUES * self.n / max(self.X.size, 1)))
        read = self.X.__getitem__ if as_given else self.features
        results = np.empty(len(rows))
        for start in range(0, len(rows), step):
            results[start : start + step] = function(read(rows[start : start + step]))
        return results

    def until_labels_change(self, name: Any, fit: Callable[[], Result]) -> Result:
        """`fit()`, kept under this name for as long as the labels stay as they are."""
        if name not in self.fitted:
            self.fitted[name] = fit()
        return self.fitted[name]

    def fixed_sample(self, size: int) -> Indices:
        """Up to `size` random rows, open or covered, and always the same."""
        return np.sort(self._shuffled[:size])

    def subsample(self, size: int) -> Indices:
        """Up to `size` open rows, rising. They are the first of one fixed random order, so that
        successive subsamples share their work."""
        return np.sort(self._shuffled[self.is_open[self._shuffled]][:size])

    def labelled(self) -> Indices:
        """The labelled rows, rising."""
        return np.unique(self.taught)

    def is_unknown(self) -> NDArray[np.bool_]:
        """Marks the first of each set of copies that has no label."""
        is_unknown = self.copies == np.arange(self.n)
        is_unknown[self.copies[self.taught]] = False
        return is_unknown

    def labels(self, rows: Indices) -> NDArray[Any]:
        """The labels of labelled rows, as they were given."""
        return np.array(list(self.classes))[self.codes[rows]]

    def has_two_classes(self) -> bool:
        codes = self.codes[self.taught]
        return bool((codes != codes[:1]).any())

    @cached_property
    def target(self) -> Target:
        """The labels of `labelled()`: of the kind that the task says, or else that they look."""
        labels, task = self.labels(rows := self.labelled()), self.settings.task
        if task is None and len(rows) and not isinstance(next(iter(self.classes)), str | bool):
            is_amount = are_amounts(labels, table_of(self.X[rows]), np.arange(len(rows)))
            task = Amounts.task if is_amount else Classes.task
        if task == Amounts.task:
            return Amounts("label", labels.astype(float))
        # In the order of their first rows, so that neither names nor the order of teaching count.
        codes, classes = pd.factorize(labels)
        return Classes("label", codes, list(map(str, classes)), classes)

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
        return Tracker(self.features, self.n, 1)

    @cached_property
    def _shuffled(self) -> Indices:
        return np.random.default_rng(self.settings.seed).permutation(self.n)

    @property
    def fitted_estimator(self) -> Any:
        """A clone of the estimator, fitted to the labelled rows as they were given."""
        rows = self.labelled()
        return self.until_labels_change(
            "estimator", lambda: clone(self.settings.estimator).fit(self.X[rows], self.labels(rows))
        )

    @cached_property
    def _voters(self) -> Tracker:
        index, seed = self.settings.index, self.settings.seed
        return Tracker(self.features, self.n, self.settings.n_voters, index=index, seed=seed)

    @cached_property
    def _nearest_classes(self) -> Tracker:
        index, seed = self.settings.index, self.settings.seed
        return Tracker(self.features, self.n, 2, self.codes, index, seed)
