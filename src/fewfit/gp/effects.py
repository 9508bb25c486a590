"""The term of the covariance that gives each category an effect, shrunk by how few rows it has.

A category is any value that a feature repeats: a shop's code, or the frequency that stands for a
category with no flag of its own.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import leaf
from fewfit.gp.covariance import Backward
from fewfit.gp.linear import Linear
from fewfit.gp.rows import dense_columns

UNSEEN = -1

_BINS = 12  # as many as the ramps, which can tell so many values apart themselves
_LEAST_EVIDENCE = 3.0  # standard errors
_CLIPPED_SHARE = 0.1  # on each side
_MOST_FEATURES = 12
_LEAST_FLAGS = 6


class Categories(NamedTuple):
    """The sorted values of some features, numbered one feature after another."""

    features: Indices
    values: Floats
    ends: Indices  # of each feature's values
    tolerances: Floats  # within which a cell has a value, whatever precision it was scaled in

    @classmethod
    def of(cls, X: Matrix, features: Indices) -> "Categories":
        values = [np.unique(column) for column in dense_columns(X, features).T]
        tolerances = [max(np.diff(own).min() / 4, 2e-6 * np.abs(own).max()) for own in values]
        ends = np.cumsum(list(map(len, values)))
        return cls(features, np.concatenate(values), ends, np.array(tolerances))

    def numbers(self, X: Matrix) -> Indices:
        """Each row's category of each feature, or `UNSEEN`."""
        cells = np.ascontiguousarray(dense_columns(X, self.features))
        numbers = np.empty(cells.shape, np.int64)
        _look_up(cells, self.values, self.ends, self.tolerances, numbers)
        return numbers


@leaf
def _look_up(
    cells: Floats, values: Floats, ends: Indices, tolerances: Floats, out: Indices
) -> None:
    """A binary search among the midpoints of each feature's values."""
    for feature in range(len(ends)):
        start = ends[feature - 1] if feature else 0
        for row in range(len(cells)):
            cell, at, size = cells[row, feature], start, ends[feature] - start
            while size > 1:
                half = size // 2
                at += half * (2 * cell > values[at + half - 1] + values[at + half])
                size -= half
            out[row, feature] = at if abs(cell - values[at]) <= tolerances[feature] else UNSEEN


class Effects(NamedTuple):
    """k(z, z′) = Σ variance · [z = z′], over the features. Its factors are the variances'."""

    categories: Categories
    variances: Floats

    def coordinates(self, X: Matrix) -> Floats:
        return self.categories.numbers(X).astype(np.float32)

    def matrix(self, A: Floats, B: Floats) -> Floats:
        return _weighted_sum(_matches(A, B), self.variances.astype(A.dtype))

    def diagonal(self, Z: Floats) -> Floats:
        return np.full(len(Z), self.variances.sum())

    def differentiated(self, Z: Floats, factors: Floats) -> tuple[Floats, Backward]:
        variances, matches = (self.variances * factors).astype(Z.dtype), _matches(Z, Z)
        return _weighted_sum(
            matches, variances
        ), lambda sensitivity: variances / 2 * [sensitivity[own].sum() for own in matches]

    def scaled(self, factors: Floats) -> "Effects":
        return self._replace(variances=self.variances * factors)

    def times(self, factor: float) -> "Effects":
        return self.scaled(np.array(factor))

    def design(self, Z: Floats, centres: Floats) -> Matrix:
        rows, features = np.nonzero(Z != UNSEEN)
        values = np.sqrt(self.variances[features], dtype=np.float32)
        shape = len(Z), len(self.categories.values)
        return sparse.csr_array((values, (rows, Z[rows, features].astype(np.int64))), shape)

    def whitening(self, centres: Floats) -> None:
        return None

    def product(self, centres: Floats, coefficients: Floats) -> Callable[..., Floats]:
        table = self.table(coefficients)
        return lambda Z, threads: table[Z.astype(np.int64)].sum(axis=1)

    def table(self, coefficients: Floats) -> Floats:
        """Each category's effects, and in a last row those of an unseen one."""
        spreads = np.repeat(np.sqrt(self.variances), np.diff(self.categories.ends, prepend=0))
        return np.pad(spreads[:, None] * coefficients, [(0, 1), (0, 0)])


def find_effects(X: Matrix, features: Indices, errors: Floats) -> tuple[Indices, Floats]:
    """Those `features` whose equal values share errors, and the variance that they share."""
    found, columns = [], dense_columns(X, features).T
    ordered = np.sort(columns)
    n_values = 1 + np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
    for at in np.flatnonzero((n_values > 2 * _BINS) & (n_values < 0.9 * len(errors))):
        _, numbers, counts = np.unique(columns[at], return_inverse=True, return_counts=True)
        evidence, variance = _shared_variance(numbers, counts, errors)
        found += [(evidence, features[at], variance)] * (evidence > _LEAST_EVIDENCE)
    best = np.array(sorted(found)[-_MOST_FEATURES:]).reshape(-1, 3)
    return best[:, 1].astype(np.int64), best[:, 2]


def find_flag_effects(X: Floats, columns: Indices, errors: Floats) -> Linear | None:
    """The same for those `columns` whose categories have a flag each, as a line on the flags."""
    lows, highs, spreads = X.min(axis=0), X.max(axis=0), np.zeros(X.shape[1])
    is_flag = (lows < highs) & ((lows == X) | (highs == X)).all(axis=0)
    for column in np.flatnonzero(np.bincount(columns, is_flag) >= _LEAST_FLAGS):
        flags = np.flatnonzero(is_flag & (columns == column))
        rows, numbers = np.nonzero(X[:, flags] > lows[flags])
        if np.diff(rows).all():  # no row has two
            evidence, variance = _shared_variance(numbers, np.bincount(numbers), errors[rows], 1)
            spreads[flags] = variance**0.5 if evidence > _LEAST_EVIDENCE else 0
    if not len(flags := np.flatnonzero(spreads)):
        return None
    lows, highs = lows[flags], highs[flags]
    return Linear(flags, lows, highs, lows, np.diag(spreads[flags] / (highs - lows)))


def _shared_variance(
    numbers: Indices, counts: Indices, errors: Floats, n_bins: int = _BINS
) -> tuple[float, float]:
    """The evidence that errors of one category go together, and the variance that they share.

    In a long tail, a few products make up the whole standard error. So clipped errors count too.
    """
    evidence, variance = _mean_product(numbers, counts, errors, n_bins)
    if errors.shape[1] == 1 and 0 < evidence < _LEAST_EVIDENCE:
        clipped = errors.clip(*np.quantile(errors, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]))
        evidence = _mean_product(numbers, counts, clipped, n_bins)[0]
    return evidence, variance


def _mean_product(
    numbers: Indices, counts: Indices, errors: Floats, n_bins: int
) -> tuple[float, float]:
    """The mean product of two errors of one category, beyond ramps; after its z-score."""
    bins = ((np.cumsum(counts) - counts) * n_bins // len(numbers))[numbers]
    products, squares = np.zeros((2, len(counts)))
    for own in errors.T:
        own = own - (np.bincount(bins, own) / np.maximum(np.bincount(bins), 1))[bins]
        sums, second, fourth = (np.bincount(numbers, p) for p in (own, own**2, np.square(own**2)))
        products += sums**2 - second
        squares += 2 * (second**2 - fourth)
    total, error = products @ (1 / counts), np.sqrt(np.maximum(squares @ counts**-2.0, 1e-300))
    return float(total / error), float(total / max((counts - 1).sum(), 1) / errors.shape[1])


def _matches(A: Floats, B: Floats) -> list[Floats]:
    return [a[:, None] == np.where(b == UNSEEN, np.nan, b) for a, b in zip(A.T, B.T, strict=True)]


def _weighted_sum(matches: list[Floats], variances: Floats) -> Floats:
    K = np.zeros(matches[0].shape, variances.dtype)
    for own, variance in zip(matches, variances, strict=True):
        K += variance * own
    return K
