"""What the estimators that search their own rows have in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from fewfit.common.arrays import Matrix
from fewfit.common.checks import FLOAT_MATRIX
from fewfit.compute.nearest import Found, Sources
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.threads import ThreadPool, workers
from fewfit.neighbors.buckets import HashTables
from fewfit.neighbors.hashing import Hashing


class IndexedEstimator(BaseEstimator):
    """Stores rows and hash settings. The index is a cache, laid out for this CPU, never saved."""

    n_jobs: int | None
    rows_: Matrix
    hashing_: dict[str, Any]  # empty for exact search
    _index: Sources | HashTables | None = None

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
        return validate_data(self, Q, reset=False, **FLOAT_MATRIX)

    def _keep(self, rows: Matrix, index: Sources | HashTables) -> None:
        self.rows_, self._index = rows, index
        self.hashing_ = index.hashing._asdict() if isinstance(index, HashTables) else {}

    def _opened(self, pool: ThreadPool) -> Sources | HashTables:
        if self._index is None and self.hashing_:
            self._index = HashTables(self.rows_, Hashing(**self.hashing_), pool)
        elif self._index is None:
            self._index = Sources(self.rows_)
        return self._index

    def _nearest(self, Q: Matrix, k: int) -> Found:
        found = Found.empty(Q.shape[0], k)
        with workers(self.n_jobs if Q.shape[0] > 1 or self._index is None else None) as pool:
            self._opened(pool).search(Q, found, pool)
        return found
