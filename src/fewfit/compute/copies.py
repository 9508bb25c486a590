"""Tells copies of a row, as a join or a second paste makes them, from rows that agree by chance.

Rows that agree by chance come with near misses: rows that agree in all columns but one. If a row
has k near misses in a column, and its own value there has the odds q, then chance gives it about
kq equal rows. Copies come with no near misses, or with too few to explain them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.labels import class_members
from fewfit.compute.duplicates import distinct_rows, first_with_key

_MOST_COLUMNS = 32  # more are taken several together
_FEW_VALUES = 20
_MARGIN = 2  # times as many repeated rows as chance explains are no chance


def copies_of(X: Matrix, y: NDArray[Any] | None = None, columns: Indices | None = None) -> Indices:
    """For each row, the first row that it is a copy of, or else itself.

    Copies are equal in their features, scaled or not, and in `y`. `columns` has the column that
    each feature comes from, so that a category counts once.
    """
    n_rows = X.shape[0]
    labels = np.zeros(n_rows, np.int64) if y is None else np.unique(y, return_inverse=True)[1]
    firsts, sets = distinct_rows(X, labels)
    if len(firsts) == n_rows or len(firsts) ** 2 < n_rows:  # no repeats, or a few kinds of row
        return np.arange(n_rows)
    # Chance gives many sets no common size: such a table was repeated as a whole.
    sizes = np.bincount(sets)
    factor = int(np.gcd.reduce(sizes)) if len(sizes) >= _FEW_VALUES else 1
    lengths = np.full(len(sizes), factor)
    if (is_repeated := sizes > factor).any():
        X, labels = X[firsts], labels[firsts]
        points = distinct_rows(X, np.zeros(len(firsts), np.int64))[1]
        # A label that follows from the features is no further coincidence.
        of_table, of_row = _chances(X, labels * (points.max() + 1 < len(points)), columns)
        if is_repeated.mean() > _MARGIN * of_table:
            # Features that come with each of two common labels repeatedly were drawn again.
            is_common = np.bincount(labels)[labels] > _FEW_VALUES
            is_drawn_anew = np.bincount(points, is_repeated & is_common)[points] > 1
            lengths = np.where((of_row < 1 / _MARGIN) & ~is_drawn_anew, sizes, factor)
    order, copies = np.argsort(sets, kind="stable"), np.empty(n_rows, np.int64)
    within = np.arange(n_rows) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    copies[order] = order[np.arange(n_rows) - within % lengths[sets[order]]]
    return copies


def _chances(X: Matrix, labels: Indices, columns: Indices | None) -> tuple[float, Floats]:
    """The chance that one of these distinct rows is drawn again: on average, and for each.

    A column that follows from the others has no near misses, so the average is the most that any
    column gives. One row's near misses are few, so its own chance is the mean over the columns.
    """
    n_rows, blank = len(labels), np.zeros(len(labels), np.int64)
    columns = np.arange(X.shape[1]) if columns is None else columns
    columns = np.unique(columns, return_inverse=True)[1] % _MOST_COLUMNS
    coded = []
    for features in class_members(columns, columns.max() + 1):
        first = X[:1_000, features[:1]]
        values = np.unique(first.toarray() if sparse.issparse(first) else first)
        coded.append((distinct_rows(X[:, features], blank)[1].astype(np.int32), len(values)))
    coded.append((labels.astype(np.int32), labels.max() + 1))
    coded = [(codes, n_values) for codes, n_values in coded if codes.any()]
    keys = sum(_keys(codes, place) for place, (codes, _) in enumerate(coded))
    of_table, of_row = 0.0, np.zeros(n_rows)
    for place, (codes, n_values) in enumerate(coded):
        rest = first_with_key(keys - _keys(codes, place))
        alike = np.bincount(codes)[codes]
        # Among many values, one that a single row has is no sign that it will come again.
        odds = (alike - (n_values > _FEW_VALUES)) / (n_rows - alike)
        equals = (np.bincount(rest)[rest] - 1) * odds
        of_table = max(of_table, (equals.sum() - equals.max()) / (n_rows - 1))
        of_row += np.minimum(equals, 1) / len(coded)
    return of_table, of_row


def _keys(codes: Indices, column: int) -> Any:
    """A random key for each value, so that a row's keys add up to a hash of it."""
    random = np.random.default_rng(column)
    return random.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes]
