"""The public active learner: checks what it is given, and hands the choice to a strategy."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from fewfit.active import finding, guided, validation
from fewfit.active.coverage import SUBSAMPLE_ROWS
from fewfit.active.distributed import DistributedPool
from fewfit.active.farthest import STAGE, farthest_rows
from fewfit.active.inputs import pool_features, pool_guesses
from fewfit.active.prediction import NO_LABELS, predictor
from fewfit.active.remaining import Remaining
from fewfit.active.state import PoolSettings, PoolState
from fewfit.active.strategies import NEED_CLASSES, STRATEGIES, any_but, check_pool
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import check_choice, check_count, draw_seed
from fewfit.common.messages import InputError, notify, parameter
from fewfit.common.progress import report
from fewfit.compute import partitions
from fewfit.compute.blocks import NO_BLOCK, leading_block
from fewfit.compute.partitions import RowSource
from fewfit.compute.scaling import Scale, Scaler
from fewfit.compute.threads import ThreadPool, thread_count, workers
from fewfit.datasets import Task
from fewfit.features import ColumnChoices, Features
from fewfit.neighbors.space import METRICS, from_squared, scale_for
from fewfit.neighbors.tuning import INDEXES

_RADIUS_LEADERS = 64  # rows measured exactly at each step, whose distances rule out the others


class ActiveLearner:
    """Chooses which rows of a pool to label next.

    Rows are always positions in `X`, counted from 0. The picks follow from the seed and from which
    rows are labelled and skipped, so a learner rebuilt from the same labels picks the same rows.
    Copies of a row are picked only once nothing else is left.

    Parameters
    ----------
    X : frame, records, list of texts, array, sparse matrix or Dask array
        The pool. A table is read as `AutoClassifier` reads it. An array, a memory map or a CSR
        matrix is used in place and never changed, and a Dask array stays on its cluster.
    strategy : str
        "auto", "coverage", "farthest_first", "minimax" (up to 20,000 rows),
        "uncertain_farthest_first", "margin" or "random".
    estimator : scikit-learn classifier or None
        Supplies uncertainty and predictions, and makes "auto" mean "coverage". A clone is fitted
        on the labelled rows' features, unscaled.
    metric : "euclidean" or "cosine"
    index : "auto", "exact" or "lsh"
        How the nearest labelled rows are found for uncertainty and for `predict`. Distances that
        decide coverage are always exact.
    scale : "auto", True or False
        Whether to standardise columns. "auto" leaves alone those that share a unit, and all
        columns under the cosine metric.
    random_state : int, RandomState, Generator or None
    find : class or None
        Pick the rows most likely to be of this class. It may be changed between queries.
    task : "classification", "regression" or None
        Whether the labels are classes or amounts. By default that is told from them.
    text, ignore, keep, types, embedding
        How to read a table's columns, as for `AutoClassifier`.
    guesses : a column's name, or a value for each row
        Cheap, unreliable labels, as for `AutoClassifier`. "auto" picks where they are in doubt.
    n_voters : int
        The nearest labelled rows whose vote "margin" and "uncertain_farthest_first" consult.
    n_jobs : int or None
        Threads; -1 uses every core.
    """

    def __init__(
        self,
        X: Any,
        strategy: str = "auto",
        estimator: Any = None,
        metric: str = "euclidean",
        index: str = "auto",
        scale: Scale = "auto",
        random_state: Any = None,
        *,
        find: Any = None,
        task: Task | None = None,
        text: str | Sequence[str] = (),
        ignore: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        types: Mapping[str, str] | None = None,
        embedding: str | Path | None = None,
        guesses: Any = None,
        n_voters: int = 5,
        n_jobs: int | None = -1,
    ) -> None:
        check_choice("strategy", strategy, STRATEGIES)
        check_choice("metric", metric, METRICS)
        check_choice("index", index, INDEXES)
        check_count("n_voters", n_voters)
        validation.check_estimator(estimator)
        thread_count(n_jobs)
        if strategy == "auto" and estimator is not None:
            strategy = "coverage"
        self._needs_classes = strategy in NEED_CLASSES or estimator is not None
        validation.check_task(task, self._needs_classes)
        validation.check_find(find, strategy, task, [])
        self.find, self._strategy = find, strategy

        choices = ColumnChoices(text, ignore, keep, types, embedding)
        guesses, choices = pool_guesses(X, guesses, choices)
        if task is None and guesses and not self._needs_classes and guesses.hold_amounts:
            task = "regression"
        features = pool_features(X, choices, scale_for(metric, scale))
        self._transform, rows = features.transform, features.matrix
        check_pool(strategy, len(features), isinstance(rows, RowSource))
        scaler, columns = self._transform.scaler_, self._transform.feature_columns
        seed = draw_seed(random_state)
        blocks = _blocks(features) if strategy == "auto" else (scaler.blocks_, 0)
        self._settings = PoolSettings(
            scaler, metric, index, estimator, n_voters, seed, n_jobs, task, columns, *blocks
        )
        self._state: PoolState | DistributedPool
        if isinstance(rows, RowSource):
            self._state = DistributedPool(rows, partial(PoolState, self._settings), seed)
        else:
            self._state = PoolState(self._settings, rows)
            self._state.close_copies()
            if guesses and guesses.copies is None:
                guesses = replace(guesses, copies=self._state.copies)
            self._state.guesses = guesses
        self._remarks: set[str] = set()

    def query(self, n: int = 1) -> Indices:
        """`n` distinct rows that are neither labelled nor skipped, or as many as are left.

        Nothing is marked: until the rows are taught or skipped, the answer stays the same.
        """
        check_count("n", n, least=0)
        state, is_finding = self._state, self._knows_what_to_find()
        if isinstance(state, PoolState):
            self._remark_on(guided.remarks(state))
        if self.find is not None and not is_finding and self._guessed_chances() is None:
            notify(
                f"No row is labelled {self.find!r} yet, so {parameter('find')} has no example to "
                "go by; these are the rows that teach the most."
            )
        left = state.n - len(state.covered)
        if left < n:
            warnings.warn(f"Asked for {n:,} rows, but {left:,} are left to label.", stacklevel=2)
        if not (count := int(min(n, left))):
            return np.empty(0, np.int64)
        report(STAGE, 0, count)
        random = np.random.default_rng([self._settings.seed, len(state.covered)])
        with workers(self._settings.n_jobs) as threads:
            rows = self._pick(count, is_finding, random, threads)
        if len(rows) < count:  # only equal rows are left, which a sorted file keeps together
            copies = any_but(np.append(state.covered, rows), state.n, count - len(rows), random)
            rows = np.append(rows, copies)
        report(STAGE, count, count)
        return rows

    def _remark_on(self, remarks: list[str]) -> None:
        """Each kind of remark is made once, though its counts change with the labels."""
        for remark in remarks:
            if (kind := re.sub(r"[\d,]+|\(.*\)", "", remark)) not in self._remarks:
                self._remarks.add(kind)
                notify(remark)

    def _pick(
        self, count: int, is_finding: bool, random: Generator, threads: ThreadPool
    ) -> Indices:
        state, strategy = self._state, STRATEGIES[self._strategy]
        if strategy.until_two_classes and not state.has_two_classes():
            strategy = STRATEGIES[strategy.until_two_classes]
        if isinstance(state, DistributedPool):
            if is_finding:
                return state.find(self.find, count, random, threads)
            return state.query(strategy, count, random, threads)
        if not (count := min(count, int(state.is_open.sum()))):
            return np.empty(0, np.int64)
        if is_finding:
            return finding.find(state, self.find, count, random, threads)
        if chances := self._guessed_chances():
            rows = state.subsample(SUBSAMPLE_ROWS)
            return rows[np.argsort(-state.in_chunks(rows, chances), kind="stable")[:count]]
        return strategy.pick(state, count, random, threads)

    def _guessed_chances(self) -> Callable[[Matrix], Floats] | None:
        """Of the class `find`, by the guesses, which stand in for a first example."""
        if self.find is None or not isinstance(self._state, PoolState):
            return None
        return guided.chances_of(self._state, self.find)

    def teach(self, rows: ArrayLike, labels: ArrayLike) -> None:
        """Record labels, of picked rows or any others. A later label replaces an earlier one."""
        positions = validation.checked_rows(rows, self._state.n)
        values = validation.checked_labels(labels, len(positions), list(self._state.classes))
        validation.check_kind(values, self._settings.task, self._needs_classes)
        self._state.teach(dict(zip(positions.tolist(), values, strict=True)))

    def skip(self, rows: ArrayLike) -> None:
        """Never pick these rows, and count them as covered. Labels are not affected."""
        self._state.cover(validation.checked_rows(rows, self._state.n))

    @property
    def radius_(self) -> float:
        """The largest distance from a row to its nearest labelled or skipped row; at first ∞."""
        state, metric = self._state, self._settings.metric
        if len(state.covered) in (0, state.n):
            return 0.0 if len(state.covered) else np.inf
        if isinstance(state, DistributedPool):
            return from_squared(state.squared_radius(), metric)
        rows, nearest = np.flatnonzero(state.is_open), state.nearest_covered
        with workers(self._settings.n_jobs) as threads:
            _, squared = farthest_rows(nearest, rows, state.covered, _RADIUS_LEADERS, threads)
        return from_squared(float(squared.max(initial=0)), metric)

    @property
    def remaining_(self) -> Remaining | None:
        """How many rows with no label, skipped ones too, are of the class `find`, or None while
        that cannot be told.

        It is a best guess, with the attributes `low` and `high`: a range that holds about nine
        times in ten. `high` is None while only `low` can be told. Copies count once.
        """
        if not self._knows_what_to_find():
            return None
        state = self._state
        if isinstance(state, PoolState):
            return finding.remaining(state, self.find, int(state.is_unknown().sum()))
        return finding.remaining(
            state.subsample_state(), self.find, state.n - len(state.labelled())
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels for new rows: by the estimator, by the model that "auto" fits from 20 labels on,
        or else those of the nearest labelled rows."""
        state, is_distributed = self._state, isinstance(self._state, DistributedPool)
        if is_distributed and not len(state.labelled()):
            raise InputError(NO_LABELS)
        local = state.covered_state() if isinstance(state, DistributedPool) else state
        predict = predictor(local, with_surrogate=self._strategy == "auto")
        if partitions.is_lazy(X) and is_distributed:
            self._transform.encode(np.zeros((1, X.shape[-1])))  # checks the width at once
            return partitions.lazily(predict, X)
        partitions.refuse_lazy(X, "A learner whose pool is in this process")
        return predict(self._transform.encode(X).matrix)

    def _knows_what_to_find(self) -> bool:
        """Whether some row is labelled with the class `find`. A `find` of no use is refused."""
        if self.find is None:
            return False
        target = self._state.target
        classes = target.classes_.tolist()
        validation.check_find(self.find, self._strategy, target.task, classes)
        return self.find in classes


def _blocks(features: Features) -> tuple[Indices, int]:
    """Each feature's block and the `leading_block`, however the pool is scaled."""
    scaler = features.transform.scaler_
    if scaler.scale != "auto":
        scaler = Scaler().fit(features.sample(), blocks=scaler.blocks_)
    if (scaler.blocks_ == NO_BLOCK).all():
        return scaler.blocks_, 0
    sample = scaler.apply(features.sample().astype(np.float64))
    return scaler.blocks_, leading_block(sample, scaler.blocks_)
