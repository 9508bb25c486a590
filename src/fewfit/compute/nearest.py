"""Nearest of these rows: exact answers at the speed of float32 tiles.

A tile gives -½‖x - z‖² from norms and a dot product, which cancel where rows are close. So the
tile only screens: its rounding error is bounded, and the few pairs that might matter are measured
again as Σ(x - z)² on the data as given. Equal distances go to the smaller id. An answer therefore
depends on neither the origin, the batch, the order of the entries nor the thread count.

A large batch of wide rows is screened on their `Projection`, where that rules out enough.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import compiled, leaf
from fewfit.compute.projection import Projection
from fewfit.compute.rows import RowFormat, Rows, as_rows
from fewfit.compute.screening import Found, SearchJob, screen, squared_distance
from fewfit.compute.threads import ThreadPool
from fewfit.compute.tiles import fill_products

__all__ = ["NO_GROUPS", "ExactIndex", "Found", "stored_like", "task_rows"]

NO_GROUPS: Indices = np.empty(0, np.int64)

_TASKS_A_THREAD = 12  # screening makes their times uneven
_TASK_VALUES = 1 << 20  # query values that one task copies
_CACHED_VALUES = 1 << 20  # entry values that stay in cache while the queries go by
_WIDEST_PANEL = 128
_PROJECTED_FROM = 1000  # queries and entries; for fewer, projecting costs more than it saves
_TRIAL_QUERIES = 32
_MEASURE_COST = 12  # of one pair measured exactly, in pairs of a tile


class Points(NamedTuple):
    """The same rows twice: as given, and centred in float32 with norms that err towards near."""

    exact: Rows
    rough: Rows


class ExactIndex:
    """Rows to be searched: a float32 or float64 array, or a CSR matrix."""

    def __init__(self, X: Matrix) -> None:
        self.n: int = X.shape[0]
        self._format = RowFormat.of(X)
        exact, rough = as_rows(X, X.dtype, distances=False), self._format.rows(X, np.float32)
        # A sum of m float32 terms is off by at most m·2⁻²⁴ of their magnitudes, which here total
        # at most twice the offsets. The rest covers the centring and the exact measurement.
        self._slack = min(0.5, float(np.diff(rough.starts).max() + 16) * 2.0**-22)
        self._points = Points(exact, self._loosen(rough))
        self.cost = rough.cost + 4  # multiply-adds that one pair is worth

    def search(
        self,
        Q: Matrix,
        found: Found,
        threads: ThreadPool,
        ids: Indices | None = None,
        groups: Indices = NO_GROUPS,
    ) -> None:
        """Improve `found`, in place, with these entries, known by `ids` or else by position.

        Given `groups`, a group for each id, a query keeps only the nearest entry of each group.
        """
        names = np.arange(self.n) if ids is None else ids
        n_queries = Q.shape[0]

        def span(start: int, stop: int, projected: bool) -> int:
            queries, part = self._queries(Q[start:stop]), found.at(slice(start, stop))
            job = SearchJob(queries.exact, self._points.exact, names, groups, part)
            return self._screen(job, queries.rough, projected)

        projected = min(n_queries, self.n) >= _PROJECTED_FROM and self._projection is not None
        if projected:
            survivors = span(0, _TRIAL_QUERIES, True) / _TRIAL_QUERIES
            projected = survivors * _MEASURE_COST < self.n / 2
        step = task_rows(n_queries, Q, self.n * self.cost, threads)
        threads.spans(lambda start, stop: span(start, stop, projected), n_queries, step)

    def distances(self, Q: Matrix, threads: ThreadPool) -> NDArray[np.float32]:
        """The distance of each entry (a line) to each query (a column), to about four digits."""
        queries, n_queries = self._queries(Q), Q.shape[0]
        out = np.empty((self.n, n_queries), np.float32)

        def span(start: int, stop: int) -> None:
            fill_products(self._points.rough, start, stop, queries.rough, out)
            _to_distances(queries, self._points, start, stop, self._slack, out)

        threads.spans(
            span, self.n, threads.step(self.n, n_queries * self.cost, 512, _TASKS_A_THREAD)
        )
        return out

    def squared_distances_from(self, position: int) -> NDArray[np.float64]:
        """The exact squared distance of every entry from the one at `position`."""
        return _squared_distances_from(self._points.exact, position)

    @cached_property
    def _projection(self) -> tuple[Projection, Rows] | None:
        projection = Projection.of(self._points.rough)
        return None if projection is None else (projection, projection(self._points.rough))

    def _screen(self, job: SearchJob, queries: Rows, projected: bool) -> int:
        """Screen all entries, as many at a time as stay in cache, and count the survivors."""
        entries = self._points.rough
        if projected and self._projection:
            projection, entries = self._projection
            queries = projection(queries)
        chunk = max(1024, int(_CACHED_VALUES / (entries.cost + 4)))
        return sum(
            screen(job, queries, entries, self._slack, projected, first, min(first + chunk, self.n))
            for first in range(0, self.n, chunk)
        )

    def _queries(self, Q: Matrix) -> Points:
        exact = stored_like(self._points.exact, Q)
        return Points(exact, self._loosen(self._format.rows(exact.matrix(), np.float32)))

    def _loosen(self, rough: Rows) -> Rows:
        return rough._replace(offsets=rough.offsets * np.float32(1 - self._slack))


def stored_like(entries: Rows, Q: Matrix) -> Rows:
    """`Q` in the dtype and storage of `entries`, ready for `squared_distance`."""
    if sparse.issparse(Q) != entries.is_sparse:
        Q = sparse.csr_array(Q) if entries.is_sparse else Q.toarray()
    return as_rows(Q, entries.values.dtype, distances=False)


def task_rows(n: int, like: Matrix, cost: float, threads: ThreadPool) -> int:
    """How many of `n` queries, each like a row of `like` and worth `cost`, make one task."""
    values = max(like.size / max(like.shape[0], 1), 1)
    most = math.ceil(_TASK_VALUES / values / _WIDEST_PANEL) * _WIDEST_PANEL
    return min(threads.step(n, cost, _WIDEST_PANEL, _TASKS_A_THREAD), most)


@leaf
def _to_distances(
    queries: Points, entries: Points, first: int, last: int, slack: float, out: Floats
) -> None:
    """From tile values, in place. Close pairs, whose values have cancelled, are measured again."""
    norms = queries.rough.offsets
    tighten, close = np.float32(slack / (1 - slack)), np.float32(-1 / 128)
    for entry in range(first, last):
        line, norm = out[entry], entries.rough.offsets[entry]
        for query in range(len(norms)):
            both = norm + norms[query]
            squared = np.float32(-2) * (line[query] + tighten * both)
            line[query] = np.sqrt(squared) if squared > close * both else np.float32(-1)
        for query in range(len(norms)):
            if line[query] < 0:
                line[query] = np.sqrt(squared_distance(queries.exact, query, entries.exact, entry))


@compiled
def _squared_distances_from(rows: Rows, position: int) -> NDArray[np.float64]:
    out = np.empty(len(rows.offsets))
    for row in range(len(out)):
        out[row] = squared_distance(rows, row, rows, position)
    return out
