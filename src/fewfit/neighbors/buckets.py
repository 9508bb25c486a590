"""Hash tables over rows."""

from functools import cached_property

import numpy as np

from fewfit.common.arrays import Indices, Matrix
from fewfit.compute.nearest import NO_GROUPS, ExactIndex, Found, stored_like, task_rows
from fewfit.compute.rows import as_rows
from fewfit.compute.screening import SearchJob
from fewfit.compute.threads import ThreadPool
from fewfit.neighbors import candidates
from fewfit.neighbors.hashing import Hasher, Hashing

_CANDIDATES_PER_NEIGHBOUR = 8
_TASK_CANDIDATES = 500_000  # between two chances for Ctrl-C
_QUERY_COST = 1e6  # multiply-adds, generously: it only sizes the tasks


class HashTables:
    """Approximate search with the interface of `ExactIndex`."""

    def __init__(self, X: Matrix, hashing: Hashing, threads: ThreadPool) -> None:
        self.hashing = hashing
        self._hasher = Hasher(X, hashing)
        bits = max(1, hashing.n_tuned.bit_length() - 1)
        self._buckets = candidates.Buckets(
            np.zeros((hashing.n_tables, 2**bits + 1), np.uint32),
            np.empty((hashing.n_tables, 0), np.uint32),
            32 - bits,
            np.empty((0, hashing.sketch_length), np.int8),
            hashing.sketch_step,
        )
        self.extend(X, threads)

    def extend(self, X: Matrix, threads: ThreadPool) -> None:
        """Take `X` as the rows from now on. Those not held before, at its end, are hashed."""
        old = self._buckets
        rows = X[old.members.shape[1] :]
        keys = np.empty((self.hashing.n_tables, rows.shape[0]), np.uint32)

        def hash_rows(start: int, stop: int) -> Matrix:
            keys.T[start:stop], sketches = self._hasher.hash(rows[start:stop])
            return sketches

        sketches = threads.spans(
            hash_rows, keys.shape[1], task_rows(keys.shape[1], X, _QUERY_COST, threads)
        )
        new = old._replace(
            starts=np.empty_like(old.starts),
            members=np.empty((len(keys), X.shape[0]), np.uint32),
            sketches=np.vstack([old.sketches, *sketches]),
        )
        threads.map(
            lambda table: candidates.file_rows(old, table, keys[table], new), range(len(keys))
        )
        self._buckets, self._rows = new, as_rows(X, X.dtype, distances=False)
        self.__dict__.pop("_exact", None)

    def search(
        self,
        Q: Matrix,
        found: Found,
        threads: ThreadPool,
        ids: Indices | None = None,
        groups: Indices = NO_GROUPS,
    ) -> None:
        """As `ExactIndex.search`. A query that meets too few rows is searched for exactly."""
        # Rows added since the tuning crowd the buckets in proportion.
        budget = self.hashing.n_candidates * self._rows.n // self.hashing.n_tuned
        budget += _CANDIDATES_PER_NEIGHBOUR * (found.ids.shape[1] - 1)
        names = NO_GROUPS if ids is None else ids

        def span(start: int, stop: int) -> None:
            block, part = Q[start:stop], found.at(slice(start, stop))
            job = SearchJob(stored_like(self._rows, block), self._rows, names, groups, part)
            is_lost = candidates.search(job, self._buckets, self._hasher.hash(block), budget)
            if len(lost := is_lost.nonzero()[0]):
                rest = part.at(lost)
                self._exact.search(block[lost], rest, threads, ids, groups)
                part.squared[lost], part.ids[lost] = rest

        step = min(task_rows(Q.shape[0], Q, _QUERY_COST, threads), 1 + _TASK_CANDIDATES // budget)
        threads.spans(span, Q.shape[0], step)

    def ranks(self, Q: Matrix, wanted: Indices) -> Indices:
        """How many candidates each query must measure to reach its wanted row: 0 if never."""
        return candidates.ranks(self._buckets, self._hasher.hash(Q).keys, wanted)

    @cached_property
    def _exact(self) -> ExactIndex:
        return ExactIndex(self._rows.matrix())
