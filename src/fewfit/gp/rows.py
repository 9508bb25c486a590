"""Training rows, in memory or in partitions, behind one kind of pass."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.progress import report
from fewfit.compute.partitions import Part, RowSource
from fewfit.compute.threads import ThreadPool
from fewfit.gp.linalg import serial_blas

Sum = TypeVar("Sum")

_CHUNK_ROWS = 2_048  # their kernel values with the centres fit a last-level cache
_WIDEST_SPARSE = 1_024


class Chunk(NamedTuple):
    """Consecutive training rows. `y` has class codes or amounts."""

    first: int
    X: Matrix
    y: NDArray[Any]
    weights: Floats


class TrainingRows(Protocol):
    n: int

    def total(self, function: Callable[[Chunk], Sum], stage: str) -> Sum:
        """The sum of `function` over all chunks, in order. Lists add up by joining."""


class LocalRows:
    """Rows in memory, whose chunks the threads share."""

    def __init__(self, X: Matrix, y: NDArray[Any], weights: Floats, threads: ThreadPool) -> None:
        self.n, self._arrays, self._threads = len(y), (X, y, weights), threads

    def total(self, function: Callable[[Chunk], Sum], stage: str) -> Sum:
        def visit(start: int, stop: int) -> Sum:
            report(stage, start, self.n)
            return function(Chunk(start, *(array[start:stop] for array in self._arrays)))

        sums = self._threads.spans(visit, self.n, _CHUNK_ROWS)
        report(stage, self.n, self.n)
        return reduce(operator.add, sums)


class PartitionedRows:
    """Rows in partitions, each of which sends back only its own sum."""

    def __init__(self, source: RowSource, classes: NDArray[Any] | None) -> None:
        self.n, self._source, self._classes = int(source.starts[-1]), source, classes

    def total(self, function: Callable[[Chunk], Sum], stage: str) -> Sum:
        filled = np.flatnonzero(np.diff(self._source.starts)).tolist()
        sums = self._source.scan(partial(_partition_total, function, self._classes), stage, filled)
        return reduce(operator.add, sums)


def _partition_total(
    function: Callable[[Chunk], Sum], classes: NDArray[Any] | None, part: Part
) -> Sum:
    y = np.asarray(part.y, float) if classes is None else np.searchsorted(classes, part.y)
    sums = []
    with serial_blas():
        X = part.features(np.arange(part.n))
        for start in range(0, part.n, _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            sums.append(
                function(Chunk(part.first + start, X[rows], y[rows], np.ones(len(y[rows]))))
            )
    return reduce(operator.add, sums)


class MappedRows:
    """Rows whose chunks pass through a function, which must pickle."""

    def __init__(self, rows: TrainingRows, mapping: Callable[[Chunk], Chunk]) -> None:
        self.n, self._rows, self._mapping = rows.n, rows, mapping

    def total(self, function: Callable[[Chunk], Sum], stage: str) -> Sum:
        return self._rows.total(partial(_composed, function, self._mapping), stage)


def _composed(
    function: Callable[[Chunk], Sum], mapping: Callable[[Chunk], Chunk], chunk: Chunk
) -> Sum:
    return function(mapping(chunk))


class Sample(NamedTuple):
    """Training rows in memory. Each stands for `multiples` rows of the whole."""

    X: Matrix
    y: NDArray[Any]
    weights: Floats
    multiples: Floats
    rows: Indices  # their positions in the whole, rising

    def take(self, rows: Indices) -> "Sample":
        return Sample._make(array[rows] for array in self)

    def thinned(self, size: int, has_classes: bool, rng: np.random.Generator) -> "Sample":
        """About `size` of these rows, drawn as by `draw_sample`."""
        if len(self.y) <= size:
            return self
        chances = _chances(np.bincount(self.y), size)[self.y] if has_classes else size / len(self.y)
        kept = np.flatnonzero(rng.random(len(self.y)) < chances)
        return self._replace(multiples=self.multiples / chances).take(kept)


def draw_sample(rows: TrainingRows, counts: Indices | None, size: int, seed: int) -> Sample:
    """About `size` rows of positive weight, the same however the rows are partitioned.

    Given the classes' `counts`, no class gives more rows than it must, so rare ones stay whole.
    """
    chances = _chances(np.array([rows.n]) if counts is None else counts, size)
    pieces = rows.total(partial(_sampled, chances, seed), "Sampling rows")
    X, *others = zip(*pieces, strict=True)
    return Sample(stacked(X), *map(np.concatenate, others))


def is_wide_sparse(X: Matrix) -> bool:
    """Whether even a few rows of X are too many features to make dense."""
    return sparse.issparse(X) and X.shape[1] > _WIDEST_SPARSE


def dense_columns(X: Matrix, features: Indices | slice) -> Floats:
    """These features of each row, in float64."""
    values = X[:, features]
    return (values.toarray() if sparse.issparse(values) else values).astype(np.float64)


def stacked(parts: Sequence[Matrix]) -> Matrix:
    if any(map(sparse.issparse, parts)):
        return sparse.vstack(list(map(sparse.csr_array, parts)), "csr")
    return np.concatenate(parts)


def _chances(sizes: Indices, total: int) -> Floats:
    """For each class: all are cut to the one size at which `total` rows are left."""
    ordered = np.sort(sizes)
    cap = np.max((total - (np.cumsum(ordered) - ordered)) / np.arange(len(sizes), 0, -1))
    return np.minimum(1.0, cap / np.maximum(sizes, 1))


def _sampled(chances: Floats, seed: int, chunk: Chunk) -> list[Sample]:
    n = len(chunk.y)
    chance = np.repeat(chances, n) if len(chances) == 1 else chances[chunk.y]
    draws = np.random.Generator(np.random.PCG64(seed).advance(chunk.first)).random(n)
    kept = np.flatnonzero((draws < chance) & (chunk.weights > 0))
    whole = Sample(*chunk[1:], 1 / np.maximum(chance, 1e-300), chunk.first + np.arange(n))
    return [whole if len(kept) == n else whole.take(kept)]
