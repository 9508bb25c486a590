"""The public active learner: checks what it is given, and hands the choice to a strategy."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from fewfit.active import minimax
from fewfit.active.distributed import DistributedPool
from fewfit.active.farthest import STAGE, farthest_rows
from fewfit.active.state import PoolState
from fewfit.active.strategies import STRATEGIES
from fewfit.active.validation import check_estimator, checked_labels, checked_rows, column_names
from fewfit.common.arrays import Indices
from fewfit.common.checks import check_choice, check_count, draw_seed
from fewfit.common.progress import report
from fewfit.compute import partitions
from fewfit.compute.nearest import Found
from fewfit.compute.scaling import Scale
from fewfit.compute.threads import thread_count, workers
from fewfit.neighbors.space import METRICS, fit_scaler, from_squared
from fewfit.neighbors.tuning import INDEXES, open_index

_RADIUS_LEADERS = 64  # rows measured exactly at each step, whose distances rule out the others


class ActiveLearner:
    """Chooses which rows of a pool to label next.

    Rows are always positions in `X`, counted from 0. The picks follow from the seed and from which
    rows are labelled and skipped, so a learner rebuilt from the same labels picks the same rows.

    Parameters
    ----------
    X : array, DataFrame, sparse matrix or Dask array
        The pool. An array, a memory map or a CSR matrix is used in place and never changed, and
        a Dask array stays on its cluster.
    strategy : str
        "coverage", "farthest_first", "minimax" (up to 20,000 rows), "uncertain_farthest_first",
        "margin" or "random".
    estimator : scikit-learn classifier or None
        Supplies uncertainty and predictions in place of the nearest labelled rows. A clone is
        fitted on the labelled rows of `X`, unscaled.
    metric : "euclidean" or "cosine"
    index : "auto", "exact" or "lsh"
        How the nearest labelled rows are found for uncertainty and for `predict`. Distances that
        decide coverage are always exact.
    scale : "auto", True or False
        Whether to standardise columns. "auto" leaves alone those that share a unit, and all
        columns under the cosine metric.
    n_voters : int
        The nearest labelled rows whose vote "margin" and "uncertain_farthest_first" consult.
    n_jobs : int or None
        Threads; -1 uses every core.
    random_state : int, RandomState, Generator or None
    """

    def __init__(
        self,
        X: Any,
        strategy: str = "coverage",
        estimator: Any = None,
        metric: str = "euclidean",
        index: str = "auto",
        scale: Scale = "auto",
        random_state: Any = None,
        *,
        n_voters: int = 5,
        n_jobs: int | None = -1,
    ) -> None:
        check_choice("strategy", strategy, STRATEGIES)
        check_choice("metric", metric, METRICS)
        check_choice("index", index, INDEXES)
        check_count("n_voters", n_voters)
        check_estimator(estimator)
        thread_count(n_jobs)
        self._columns = column_names(X)
        self._strategy, self._n_jobs = strategy, n_jobs
        source = partitions.as_source(X) if partitions.is_distributed(X) else None
        if source is None:
            X = check_array(X, accept_sparse="csr", input_name="X")
        if strategy == "minimax":
            if source is not None:
                raise ValueError(
                    "minimax would have to gather all rows in one process; "
                    "on a cluster, use coverage or farthest_first."
                )
            minimax.check_size(X.shape[0])
        if source is not None:
            X = source.scaling_sample() if scale else np.zeros((1, source.n_features))
        scaler, self._seed = fit_scaler(X, scale, metric), draw_seed(random_state)
        self._metric, self._n_features = metric, X.shape[1]
        new_state = partial(
            PoolState,
            scaler=scaler,
            metric=metric,
            index=index,
            estimator=estimator,
            n_voters=n_voters,
            seed=self._seed,
        )
        self._state = (
            new_state(X) if source is None else DistributedPool(source, new_state, self._seed)
        )

    def query(self, n: int = 1) -> Indices:
        """`n` distinct rows that are neither labelled nor skipped, or as many as are left.

        Nothing is marked: until the rows are taught or skipped, the answer stays the same.
        """
        check_count("n", n, least=0)
        state = self._state
        left = state.n - len(state.covered)
        if left < n:
            warnings.warn(f"Asked for {n:,} rows, but {left:,} are left to label.", stacklevel=2)
        if not (count := int(min(n, left))):
            return np.empty(0, np.int64)
        report(STAGE, 0, count)
        random = np.random.default_rng([self._seed, len(state.covered)])
        with workers(self._n_jobs) as threads:
            if isinstance(state, DistributedPool):
                rows = state.query(self._strategy, count, random, threads)
            else:
                rows = STRATEGIES[self._strategy](state, count, random, threads)
        report(STAGE, count, count)
        return rows

    def teach(self, rows: ArrayLike, labels: ArrayLike) -> None:
        """Record labels, of picked rows or any others. A later label replaces an earlier one."""
        positions = checked_rows(rows, self._state.n)
        values = checked_labels(labels, len(positions), list(self._state.classes))
        self._state.teach(dict(zip(positions.tolist(), values, strict=True)))

    def skip(self, rows: ArrayLike) -> None:
        """Never pick these rows, and count them as covered. Labels are not affected."""
        self._state.cover(checked_rows(rows, self._state.n))

    @property
    def radius_(self) -> float:
        """The largest distance from a row to its nearest labelled or skipped row; at first ∞."""
        state = self._state
        if len(state.covered) in (0, state.n):
            return 0.0 if len(state.covered) else np.inf
        if isinstance(state, DistributedPool):
            return from_squared(state.squared_radius(), self._metric)
        rows = np.flatnonzero(state.is_open)
        with workers(self._n_jobs) as threads:
            _, squared = farthest_rows(
                state.nearest_covered, rows, state.covered, _RADIUS_LEADERS, threads
            )
        return from_squared(float(squared[0]), self._metric)

    def predict(self, X: Any) -> NDArray[Any]:
        """The estimator's labels for new rows, or else those of the nearest labelled rows."""
        state = (
            self._state.covered_state() if isinstance(self._state, DistributedPool) else self._state
        )
        if not len(state.taught):
            raise ValueError("There are no labels to predict from; call teach first.")
        if partitions.is_lazy(X) and isinstance(self._state, DistributedPool):
            self._checked_like_pool(np.zeros((1, X.shape[-1])))
            return partitions.lazily(partial(_predict, state, self._n_jobs), X)
        partitions.refuse_lazy(X, "A learner whose pool is in this process")
        return _predict(state, self._n_jobs, self._checked_like_pool(X))

    def _checked_like_pool(self, X: Any) -> Any:
        columns, n_features = column_names(X), self._n_features
        X = check_array(X, accept_sparse="csr", input_name="X")
        if X.shape[1] != n_features:
            raise ValueError(f"X has {X.shape[1]} features, but the pool has {n_features}.")
        if columns and self._columns and columns != self._columns:
            raise ValueError("The columns of X must be those of the pool, in the same order.")
        return X


def _predict(state: PoolState, n_jobs: int | None, X: Any) -> NDArray[Any]:
    if state.estimator is not None and state.has_two_classes():
        return state.fitted_estimator.predict(X)
    rows, found = state.labelled(), Found.empty(X.shape[0], 1)
    with workers(n_jobs) as threads:
        index = open_index(state.features(rows), state.index, X.shape[0], state.seed, threads)
        index.search(state.to_space(X), found, threads, rows)
    return state.labels(found.ids[:, 0])
