"""The centre and the spread of each column, measured so that wild cells cannot flatten it.

A cell's *deviation* is its distance from the column's median. A cell is *far* if that is over ten
times the upper quartile of the deviations that are not zero. Far cells that stand apart from the
rest are *wild*, and are left out. If the other cells thin out gradually towards them, they are a
long tail, which may at most triple the spread.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Matrix

_CLIPPED_SHARE = 0.001  # of the cells at each end, so that a tail's last few count for little
_USUAL_SHARE = 0.75  # so up to a quarter of the cells may be wild, such as 999 for "unknown"
_FAR = 10.0  # 11.5 standard deviations of a normal column; 1% of a log-normal one is beyond it
_TAIL_FACTOR = 3.0  # keeps both a skewed column's bulk and its tail within a kernel's reach
_HARMLESS_FACTOR = 1.25  # far cells that widen the spread by less are measured like any others
_CHUNK_CELLS = 1 << 16


class Spreads(NamedTuple):
    """One value for each column, wild cells aside."""

    mean: Floats
    std: Floats  # exactly 0 for a constant column
    half_range: Floats  # half, because the whole may overflow
    off_median: Floats  # the share of cells that differ from the median
    is_binary: NDArray[np.bool_]  # every cell is 0 or 1


def dense_spreads(X: Matrix) -> Spreads:
    """Measure the columns of an array of finite numbers, of any magnitude."""
    is_binary = ((X == 0) | (X == 1)).all(axis=0)
    ones = np.where(is_binary, np.count_nonzero(X, axis=0) / len(X), 0)
    rarer = np.minimum(ones, 1 - ones)
    spreads = Spreads(ones, np.sqrt(ones * (1 - ones)), (rarer > 0) / 2, rarer, is_binary)
    others, step = np.flatnonzero(~is_binary), max(1, _CHUNK_CELLS // len(X))
    for start in range(0, len(others), step):
        columns = others[start : start + step]
        lines = np.sort(np.ascontiguousarray(X.T[columns]), axis=1).astype(np.float64, copy=False)
        for whole, part in zip(spreads, _measure_sorted(lines), strict=True):
            whole[columns] = part
    return spreads


def sparse_spreads(X: Matrix) -> Floats:
    """Each column's standard deviation, or 0 for one that is binary or constant."""
    by_column, (n, width) = sparse.csc_array(X, dtype=np.float64, copy=True), X.shape
    by_column.eliminate_zeros()
    counts = np.diff(by_column.indptr)
    columns = np.repeat(np.arange(width), counts)
    values = by_column.data[np.lexsort((np.abs(by_column.data), columns))]
    usual_at = by_column.indptr[:-1] + ((counts - 1) * _USUAL_SHARE).astype(np.int64)
    unit = np.abs(values[usual_at[columns]])
    with np.errstate(over="ignore"):
        relative = values / unit

    def std(kept: Floats) -> Floats:
        mean = np.bincount(columns, kept, width) / n
        squares = np.bincount(columns, (kept - mean[columns]) ** 2, width) + (n - counts) * mean**2
        return np.sqrt(squares / n)

    is_near = np.abs(relative) <= _FAR
    near, whole = std(np.where(is_near, relative, 0)), std(np.clip(relative, -1e100, 1e100))
    spread = np.where(whole > _TAIL_FACTOR * near, near, whole)
    spread[counts > 0] *= unit[by_column.indptr[:-1][counts > 0]]
    return np.where(np.bincount(columns, is_near & (values != 1), width) > 0, spread, 0.0)


def _measure_sorted(lines: Floats) -> Spreads:
    """Measure columns that are given as sorted lines."""
    n, each = lines.shape[1], np.arange(len(lines))
    median = lines[:, n // 2]
    halves = lines / 2 - median[:, None] / 2
    n_off = np.count_nonzero(halves, axis=1)
    usual_at = n - n_off + np.floor((n_off - 1) * _USUAL_SHARE).astype(np.int64)
    usual = np.sort(np.abs(halves), axis=1)[each, usual_at]
    # In units of the usual deviation, squares neither underflow nor overflow.
    with np.errstate(over="ignore"):
        relative = halves / np.where(usual > 0, usual, 1.0)[:, None]
    cut = int(_CLIPPED_SHARE * n)
    # A column that clipping would flatten holds rare events, not outliers.
    cuts = np.where(relative[:, cut] < relative[:, -1 - cut], cut, 0)
    low, high = np.clip([relative[each, cuts], relative[each, -1 - cuts]], -1e100, 1e100)
    clipped = np.clip(relative, low[:, None], high[:, None])
    mean, std = clipped.mean(axis=1), clipped.std(axis=1)
    is_binary = np.zeros(len(lines), bool)
    for line in np.flatnonzero(np.maximum(-relative[:, 0], relative[:, -1]) > _FAR):
        deviations = np.abs(relative[line])
        is_near = deviations <= _FAR
        near = clipped[line, is_near]
        is_binary[line] = np.isin(lines[line, is_near], (0, 1)).all()
        factor = _TAIL_FACTOR if _has_tail(deviations) else 1.0
        if std[line] > max(factor, _HARMLESS_FACTOR) * near.std() > 0:
            mean[line], std[line] = near.mean(), factor * near.std()
            low[line], high[line] = factor * near[[0, -1]]
    return Spreads(
        2 * (median / 2 + mean * usual), 2 * std * usual, (high - low) * usual, n_off / n, is_binary
    )


def _has_tail(deviations: Floats) -> bool:
    """Whether, for every two far cells, one lies on the way there: beyond a third of it."""
    n_far = np.count_nonzero(deviations > _FAR)
    return bool(np.count_nonzero(deviations > _FAR / 3) - n_far >= max(n_far / 2, 2))
