"""Rows that lie in partitions elsewhere: a pass goes to them, and only its results come back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Indices, Matrix
from fewfit.common.labels import encode_labels
from fewfit.common.messages import InputError
from fewfit.compute.threads import ThreadPool

Result = TypeVar("Result")

# The adapter for Dask arrays lives on a higher floor and needs an extra, so it plugs in by name.
_DASK_ADAPTER = "fewfit.cluster:DaskArray"
_MOST_ROWS, _MOST_VALUES = 500_000, 1 << 25


class Part(NamedTuple):
    """One partition, as a pass sees it. `features(rows)` reads its own rows, counted from 0."""

    number: int
    first: int
    n: int
    features: Callable[[Indices], Matrix]
    y: Any = None


@runtime_checkable
class RowSource(Protocol):
    """Dense rows in partitions. A function given to it must pickle, and may run more than once."""

    starts: Indices  # each partition's first row, and then the number of rows
    n_features: int

    def scan(
        self, function: Callable[[Part], Result], stage: str, only: Sequence[int] | None = None
    ) -> Iterator[Result]:
        """`function` of each partition in order, or of `only` these."""

    def scan_keeping(
        self, function: Callable[[Part, Any], tuple[Result, Any]], kept: Any, stage: str
    ) -> tuple[Iterator[Result], Any]:
        """A scan whose second results stay with the partitions, and a handle on those.

        Given a handle, each partition gets back what it kept. Given None, it gets None.
        """

    def scaling_sample(self) -> Matrix:
        """The very rows that a `Scaler` would measure if it had them all."""

    def count_labels(self) -> list[tuple[NDArray[Any], Indices]]:
        """Each partition's distinct labels, and how many rows have each."""

    def workers(self, n_jobs: int | None) -> AbstractContextManager[ThreadPool]:
        """Threads whose `tasks` run beside the partitions."""


def is_lazy(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def is_distributed(X: Any) -> bool:
    return is_lazy(X) or isinstance(X, RowSource)


def as_source(X: Any, y: Any = None) -> RowSource:
    """Rows that are spread, as a row source."""
    return resolve_name(_DASK_ADAPTER)(X, y) if is_lazy(X) else X


def lazily(function: Callable[[Matrix], NDArray[Any]], X: Any) -> Any:
    """A Dask array of `function`'s results for the rows of the Dask array `X`."""
    return resolve_name(_DASK_ADAPTER).mapped(function, X)


def refuse_lazy(X: Any, who: str) -> None:
    if is_lazy(X):
        raise InputError(
            f"{who} would have to gather all of this Dask collection in one process. "
            "MultilevelSVC and ActiveLearner take Dask arrays; or pass X.compute(), if that fits."
        )


def count_classes(source: RowSource) -> tuple[NDArray[Any], Indices]:
    """The sorted classes, and the rows of each partition and class."""
    names, sizes = zip(*source.count_labels(), strict=True)
    classes, codes = encode_labels(np.concatenate(names), int(source.starts[-1]))
    counts = np.zeros((len(names), len(classes)), np.int64)
    counts[np.repeat(np.arange(len(names)), list(map(len, names))), codes] = np.concatenate(sizes)
    return classes, counts


def gathering_limit(n_features: int) -> int:
    """The most rows that a job may bring together in one process."""
    return min(_MOST_ROWS, _MOST_VALUES // n_features)


def check_covered(n: int, n_features: int) -> None:
    if n > (limit := gathering_limit(n_features)):
        raise InputError(
            f"To pick, every worker needs all labelled and skipped rows, and takes up to "
            f"{limit:,} of this width, but there are {n:,}; give only a sample of the labels."
        )


def holders(starts: Indices, rows: Indices) -> list[int]:
    """The partitions that these rows are in."""
    return np.unique(np.searchsorted(starts, rows, "right") - 1).tolist()


def within(rows: Indices, first: int, n: int) -> Indices:
    """Those of the rows that are among the `n` from `first`, counted from there."""
    return rows[(first <= rows) & (rows < first + n)] - first


def take(source: RowSource, rows: Indices, stage: str) -> Matrix:
    """The features of some rows. Only the partitions that hold them are read."""
    wanted, places = np.unique(rows, return_inverse=True)
    blocks = source.scan(partial(_take, wanted), stage, holders(source.starts, wanted))
    return np.concatenate(list(blocks))[places]


def _take(rows: Indices, part: Part) -> Matrix:
    return part.features(within(rows, part.first, part.n))
