"""The public LSH index."""

import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import FLOAT_MATRIX, draw_seed, unchanged_on_failure, validate_numbers
from fewfit.common.messages import InputError
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.threads import ThreadPool, workers
from fewfit.neighbors.buckets import HashTables
from fewfit.neighbors.indexed import IndexedEstimator
from fewfit.neighbors.tuning import DEFAULT_RECALL, tuned_tables


@dataclass(eq=False, repr=False)
class LSHIndex(IndexedEstimator):
    """Approximate Euclidean nearest neighbours by p-stable locality-sensitive hashing.

    The bucket width, key length and table count are chosen from the data. Distances are exact;
    what is approximate is that a nearer row may be missed.

    Parameters
    ----------
    recall : float between 0 and 1
        The share of queries, drawn like the indexed rows, that should find their true nearest
        row. Lower is faster.
    n_jobs : int or None
        Threads; -1 uses every core.
    random_state : int, RandomState, Generator or None
        Seeds the hash functions.

    Attributes
    ----------
    hashing_ : dict
        The chosen settings, among them `width`, `key_length`, `n_tables` and `n_candidates`.
    """

    recall: float = DEFAULT_RECALL
    _: KW_ONLY
    n_jobs: int | None = -1
    random_state: Any = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of `X`, dense or sparse."""
        if not isinstance(self.recall, numbers.Real) or not 0 < float(self.recall) < 1:
            raise InputError(
                f"recall must be above 0 and below 1, got {self.recall!r}. "
                "For exact neighbours use KNNClassifier(index='exact')."
            )
        refuse_lazy(X, "LSHIndex")
        with unchanged_on_failure(self), workers(self.n_jobs) as threads:
            X = validate_numbers(self, X, order="C", **FLOAT_MATRIX)
            seed = draw_seed(self.random_state)
            self._build(X, lambda rows: tuned_tables(rows, self.recall, seed, threads))
        return self

    def add(self, X: Any) -> Self:
        """Index more rows, at the positions after those already held.

        Each call copies the index, so add in batches. The settings are chosen anew whenever the
        rows have doubled.
        """
        if not hasattr(self, "rows_"):
            return self.fit(X)
        X, held = self._checked(X), self.rows_
        if sparse.issparse(held):
            rows = sparse.vstack([held, sparse.csr_array(X)], format="csr", dtype=held.dtype)
        else:
            rows = np.vstack([held, X.toarray() if sparse.issparse(X) else X], dtype=held.dtype)
        with workers(self.n_jobs) as threads:
            self._build(rows, lambda indexed: self._grown(indexed, indexed is not rows, threads))
        return self

    def kneighbors(self, X: Any, n_neighbors: int = 1) -> tuple[Floats, Indices]:
        """Distances and positions of `n_neighbors` distinct rows for each query, nearest first."""
        X = self._checked(X)
        self._check_n_neighbors(n_neighbors)
        found = self._nearest(X, n_neighbors)
        return np.sqrt(found.squared), found.ids

    def _grown(self, rows: Matrix, are_distinct: bool, threads: ThreadPool) -> HashTables:
        """The held tables extended to `rows`, or new ones if their settings no longer suit."""
        tables, copies = self._opened(threads)
        assert isinstance(tables, HashTables)
        if rows.shape[0] >= 2 * tables.hashing.n_tuned or are_distinct != (copies is not None):
            return tuned_tables(rows, self.recall, tables.hashing.seed, threads)
        tables.extend(rows, threads)
        return tables
