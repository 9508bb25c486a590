"""What the estimators that search their own rows have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fewfit.common.arrays import Matrix
from fewfit.common.checks import FLOAT_MATRIX, check_count, validate_numbers
from fewfit.common.messages import InputError
from fewfit.compute.nearest import ExactIndex, Found
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.threads import ThreadPool, workers
from fewfit.neighbors.buckets import HashTables
from fewfit.neighbors.copies import Copies
from fewfit.neighbors.hashing import Hashing

_MERGED = "merges_copies"  # a key of `hashing_`, there only if the tables hold distinct rows


class OpenIndex(NamedTuple):
    """A search over all rows or, given `copies`, over the first of each set of equal ones."""

    search: ExactIndex | HashTables
    copies: Copies | None


class IndexedEstimator(BaseEstimator):
    """Stores rows and hash settings. The index is a cache, laid out for this CPU, never saved."""

    n_jobs: int | None
    rows_: Matrix
    hashing_: dict[str, Any]  # empty for exact search
    _index: OpenIndex | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_index"}

    def _checked(self, Q: Any) -> Matrix:
        """`Q` as a float matrix with the fitted columns.

        A plain, valid array skips scikit-learn's checks, which take longer than a hashed search.
        """
        if (
            type(Q) is np.ndarray
            and Q.dtype in FLOAT_MATRIX["dtype"]
            and Q.shape[1:] == (getattr(self, "n_features_in_", None),)
            and 0 < len(Q) <= 64
            and not hasattr(self, "feature_names_in_")
            and np.isfinite(Q).all()
        ):
            return Q
        refuse_lazy(Q, type(self).__name__)
        check_is_fitted(self)
        return validate_numbers(self, Q, reset=False, **FLOAT_MATRIX)

    def _build(self, rows: Matrix, index: Callable[[Matrix], ExactIndex | HashTables]) -> None:
        """Keep `rows`, and the search that `index` makes over them or their distinct ones."""
        copies = Copies.of(rows)
        search = index(rows if copies is None else rows[copies.firsts])
        self.rows_, self._index = rows, OpenIndex(search, copies)
        self.hashing_ = search.hashing._asdict() if isinstance(search, HashTables) else {}
        if self.hashing_ and copies is not None:
            self.hashing_[_MERGED] = True

    def _opened(self, threads: ThreadPool) -> OpenIndex:
        if self._index is None:
            settings = dict(self.hashing_)
            merges = settings.pop(_MERGED, not settings)
            copies = Copies.of(self.rows_) if merges else None
            rows = self.rows_ if copies is None else self.rows_[copies.firsts]
            search = (
                HashTables(rows, Hashing(**settings), threads) if settings else ExactIndex(rows)
            )
            self._index = OpenIndex(search, copies)
        return self._index

    def _check_n_neighbors(self, n_neighbors: int, spare: int = 0) -> None:
        check_count("n_neighbors", n_neighbors)
        if n_neighbors > (held := self.rows_.shape[0] - spare):
            raise InputError(
                f"n_neighbors is {n_neighbors}, but the index holds only {held} "
                f"{'other ' * spare}rows. Ask for fewer, or add rows."
            )

    def _nearest(self, Q: Matrix, k: int) -> Found:
        with workers(self.n_jobs if Q.shape[0] > 1 or self._index is None else None) as threads:
            search, copies = self._opened(threads)
            found = Found.empty(Q.shape[0], k if copies is None else min(k, len(copies.starts) - 1))
            search.search(Q, found, threads)
        return found if copies is None else copies.expand(found, k)
