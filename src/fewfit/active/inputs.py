"""The pool's features, and which of its rows are copies. A large pool is never copied whole."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from fewfit.common.arrays import Indices, Matrix
from fewfit.common.messages import InputError
from fewfit.compute.copies import copies_of
from fewfit.compute.duplicates import distinct_rows
from fewfit.compute.partitions import is_distributed
from fewfit.compute.scaling import Scale, sampled_rows
from fewfit.datasets import Guesses, LabelledData, with_guesses
from fewfit.datasets.guesses import ONE_MACHINE
from fewfit.features import ColumnChoices, Features, encode, table_of
from fewfit.tables import Table

_FIRST_FEATURES = 4  # where these tell all rows apart, the others need no reading
_SUMS, _SUMMED_VALUES = 32, 1 << 22


def pool_features(X: Any, choices: ColumnChoices, scale: Scale) -> Features:
    """`encode`, except that an array of integers stays as it is, where a model takes floats."""
    if isinstance(X, LabelledData):
        return X.features(choices, scale)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biu" and not choices.name_columns:
        return replace(encode(X[sampled_rows(len(X))], choices, scale=scale), matrix=X)
    return encode(X, choices, scale=scale)


def pool_guesses(
    X: Any, given: Any, choices: ColumnChoices
) -> tuple[Guesses | None, ColumnChoices]:
    """The guesses that were given or that the data has, and choices that leave their column out."""
    if isinstance(X, LabelledData):
        return getattr(with_guesses(X, given), "guesses", None), choices
    if given is None:
        return None, choices
    if is_distributed(X):
        raise InputError(ONE_MACHINE)
    # An array is not to be copied, and has no column to name.
    is_matrix = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    table = Table(pa.table({}), "X", X) if is_matrix else table_of(X)
    guesses = Guesses.of(given, table)
    return guesses, guesses.hidden_by(choices, table)


def first_copies(X: Matrix, columns: Indices) -> Indices:
    """For each row, the first row that it is a copy of, or else itself."""
    n, width = X.shape
    if not sparse.issparse(X):
        firsts, _ = distinct_rows(X[:, :_FIRST_FEATURES].astype(float), np.zeros(n, np.int64))
        if len(firsts) == n:
            return firsts
    if X.dtype.kind == "f":
        return copies_of(X, None, columns)
    # A few exact sums with random factors stand for a row of integers.
    factors = np.random.default_rng(0).integers(1, 1 << 20, (width, 1))
    summing = np.eye(min(width, _SUMS))[np.arange(width) % _SUMS] * factors
    parts = np.array_split(X, 1 + X.size // _SUMMED_VALUES)
    return copies_of(np.concatenate([part @ summing for part in parts]))
