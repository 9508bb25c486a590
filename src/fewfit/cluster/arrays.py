"""A Dask array as a row source: each chunk of rows is a partition."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import TaskRef
from distributed import get_client
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from fewfit.cluster.source import DaskSource
from fewfit.cluster.tasks import Graph, run
from fewfit.common.arrays import Indices, Matrix
from fewfit.common.checks import FLOAT_MATRIX
from fewfit.common.messages import InputError
from fewfit.compute.partitions import Part


class DaskArray(DaskSource):
    """Chunks are computed anew in each pass, unless the array was persisted."""

    def __init__(self, X: Any, y: Any = None) -> None:
        X = _in_rows(X)
        try:
            client = get_client()
        except ValueError:
            raise InputError(
                "A Dask array needs a cluster: create a dask.distributed.Client first."
            ) from None
        X = _with_known_chunks(X)
        if not X.size:
            raise InputError(f"X has shape {X.shape}, but needs at least one row and one column.")
        filled = np.flatnonzero(X.chunks[0])
        starts = np.cumsum([0, *np.array(X.chunks[0])[filled]])
        super().__init__(client, starts, X.shape[1], partial(_read, starts))
        features, self._X = _chunks(X, filled)
        self._y: list[TaskRef]
        self._labels, self._y = ({}, []) if y is None else _chunks(_labels_like(y, X), filled)
        self.graph = features | self._labels

    def inputs(self, number: int) -> tuple[Any, ...]:
        return self._X[number], self._y[number] if self._y else None

    def count_labels(self) -> list[tuple[NDArray[Any], Indices]]:
        if not self._y:
            raise InputError("This estimator requires y to be passed, but the target y is None.")
        chunks = [(chunk,) for chunk in self._y]
        return list(run(self.client, _count, chunks, "Counting labels", self._labels))

    @staticmethod
    def mapped(function: Callable[[Matrix], NDArray[Any]], X: Any) -> Any:
        X = _in_rows(X)
        nothing = function(np.zeros((1, X.shape[1])))[:0]  # which also checks the width at once
        return X.map_blocks(
            _apply,
            dask.delayed(partial(function), pure=False),
            dask.delayed(nothing),
            drop_axis=[1] if nothing.ndim == 1 else [],
            chunks=(X.chunks[0], *((width,) for width in nothing.shape[1:])),
            meta=nothing,
        )


def _chunks(array: Any, numbers: Indices) -> tuple[Graph, list[TaskRef]]:
    """The tasks that compute an array, and references to these chunks of its rows."""
    chunks = array.to_delayed().ravel()[numbers]
    return dict(chunks[0].dask), [TaskRef(chunk.key) for chunk in chunks]


def _in_rows(X: Any) -> Any:
    if not isinstance(X, da.Array):
        raise InputError(
            f"X must be a Dask array, got a {type(X).__name__}; "
            "convert a Dask DataFrame with to_dask_array(lengths=True)."
        )
    if (
        X.ndim != 2
        or X.dtype.kind not in "biuf"
        or not isinstance(da.utils.meta_from_array(X), np.ndarray)
    ):
        raise InputError(
            f"A Dask array must be a dense 2-D array of numbers, got {X.ndim}-D of {X.dtype}."
        )
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _with_known_chunks(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _labels_like(y: Any, X: Any) -> Any:
    if hasattr(y, "to_dask_array"):
        y = y.to_dask_array(lengths=True)
    if not isinstance(y, da.Array):
        y = column_or_1d(y)
        y = da.from_array(y, chunks=X.chunks[:1] if len(y) == len(X) else -1, name=False)
    y = _with_known_chunks(y)
    if y.shape != X.shape[:1]:
        raise InputError(f"y must have one label for each of {len(X):,} rows, got shape {y.shape}.")
    return y.rechunk(X.chunks[:1])


def _read(starts: Indices, number: int, X: Any, y: Any) -> Part:
    X = check_array(X, dtype=FLOAT_MATRIX["dtype"], input_name="X")
    return Part(number, int(starts[number]), len(X), X.__getitem__, y)


def _count(y: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    try:
        return np.unique(
            check_array(y, ensure_2d=False, dtype=None, input_name="y"), return_counts=True
        )
    except TypeError:
        raise InputError("The labels mix text with numbers or missing values.") from None


def _apply(X: Matrix, function: Callable[[Matrix], NDArray[Any]], nothing: Any) -> NDArray[Any]:
    return function(X) if len(X) else nothing
