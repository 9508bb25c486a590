"""Which columns matter, to a model and to one prediction, for any method alike.

Both answers come from predicting again with one column's cells swapped for those of training rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import check_count
from fewfit.common.labels import class_members
from fewfit.common.messages import InputError
from fewfit.datasets.protocol import reference_rows
from fewfit.features import Transform

# Enough rows to rank the leading columns alike from seed to seed; fewer where columns are many.
_MOST_SHUFFLED_ROWS, _FEWEST_SHUFFLED_ROWS, _SHUFFLED_CELLS = 256, 32, 1 << 14
_TYPICAL_CELLS = 4  # of a column, that stand in for a row's own
_CANDIDATE_COLUMNS = 24  # the most important ones, which alone are tried for a row
_VALUES_A_CALL = 1 << 22
_LEAST_PROBABILITY = 1e-6


class Inspected(NamedTuple):
    """A model as a function on the kernel's space, with some of its training rows."""

    transform: Transform
    reference: Matrix
    outputs: Callable[[Matrix], Floats]  # a column for each class's probability, or the amount
    decide: Callable[[Matrix], Indices] | None = None  # None for amounts

    def features_by_column(self) -> list[Indices]:
        return class_members(self.transform.feature_columns, len(self.transform.columns_))


def stored_rows(estimator: Any) -> Matrix:
    """Some of the training rows that an SVM or a k-NN classifier holds, as it takes them."""
    inner = getattr(estimator, "svc_", estimator)
    rows = getattr(inner, "support_vectors_", getattr(inner, "rows_", None))
    scaler = getattr(estimator, "scaler_", None)
    if rows is None or not rows.shape[0] or not (scaler is None or scaler.is_identity):
        raise InputError("This model keeps no training rows to compare with; use AutoClassifier.")
    return rows[reference_rows(rows.shape[0], rows.size / rows.shape[0])]


def importances(model: Inspected) -> Floats:
    """Each column's share of the mean change in the outputs when its cells are shuffled."""
    n_rows = model.reference.shape[0]
    affordable = _SHUFFLED_CELLS // len(by_column := model.features_by_column())
    count = np.clip(affordable, _FEWEST_SHUFFLED_ROWS, _MOST_SHUFFLED_ROWS)
    order = np.random.default_rng(0).permutation(n_rows)[:count]
    rows, donors = model.reference[order], model.reference[np.roll(order, 1)]
    before = model.outputs(rows)
    # Only the rows in which a column differs from the donor's are predicted again.
    changed, features = (rows != donors).nonzero()
    columns, changed = np.unique([model.transform.feature_columns[features], changed], axis=1)
    effects, step = np.zeros(len(by_column)), _rows_a_call(rows)
    for start in range(0, len(columns), step):
        own, at = columns[start : start + step], changed[start : start + step]
        swapped = _swapped(rows[at], donors[at], [by_column[column] for column in own])
        np.add.at(effects, own, np.abs(model.outputs(swapped) - before[at]).sum(axis=1))
    return effects / (effects.sum() or 1)


def explanations(model: Inspected, space: Matrix, n_columns: int) -> pd.DataFrame:
    """The `n_columns` columns that add most to each row's prediction, and what each adds.

    A class is explained by the columns that raise its log-odds. An amount is explained by those
    that move it most, either way. Where fewer do, the name is "" and the effect NaN.
    """
    check_count("n_columns", n_columns)
    shares, by_column = importances(model), model.features_by_column()
    candidates = np.argsort(-shares, kind="stable")[: min(_CANDIDATE_COLUMNS, (shares > 0).sum())]
    value = _explained_value(model, space)
    own, effects = value(space), np.zeros((space.shape[0], len(candidates) + n_columns))
    for place, column in enumerate(candidates):
        features = [by_column[column]] * space.shape[0]
        typical = [
            value(_swapped(space, model.reference[np.full(space.shape[0], donor)], features))
            for donor in _typical_donors(model.reference, by_column[column])
        ]
        effects[:, place] = own - np.mean(typical, axis=0)
    strengths = effects if model.decide else np.abs(effects)
    names = np.array([*(model.transform.columns_[c].name for c in candidates), *[""] * n_columns])
    table, rows = {}, np.arange(space.shape[0])
    for rank, places in enumerate(np.argsort(-strengths, axis=1, kind="stable").T[:n_columns], 1):
        matters = strengths[rows, places] > 1e-4 * np.abs(effects).max(axis=1)
        table[f"column_{rank}"] = np.where(matters, names[places], "")
        table[f"effect_{rank}"] = np.where(matters, effects[rows, places], np.nan)
    return pd.DataFrame(table)


def _explained_value(model: Inspected, space: Matrix) -> Callable[[Matrix], Floats]:
    """For variants of these rows: the amount, or the log-odds of the class predicted for each."""
    if model.decide is None:
        return lambda rows: model.outputs(rows)[:, 0]
    chosen = np.arange(space.shape[0]), model.decide(space)
    bounds = _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY
    return lambda rows: special.logit(model.outputs(rows)[chosen].clip(*bounds))


def _typical_donors(reference: Matrix, features: Indices) -> Indices:
    """Rows at evenly spaced quantiles of a column, whose features are sorted by in turn."""
    keys = reference[:, features[:_CANDIDATE_COLUMNS]]
    order = np.lexsort((keys.toarray() if sparse.issparse(keys) else keys).T[::-1])
    return order[((np.arange(_TYPICAL_CELLS) + 0.5) / _TYPICAL_CELLS * len(order)).astype(int)]


def _swapped(rows: Matrix, donors: Matrix, features: list[Indices]) -> Matrix:
    """Row i with its `features[i]` taken from donor i."""
    cells = np.repeat(np.arange(len(features)), list(map(len, features))), np.concatenate(features)
    if sparse.issparse(rows):
        mask = sparse.csr_array((np.ones(len(cells[0])), cells), shape=rows.shape)
        return sparse.csr_array(rows - mask.multiply(rows) + mask.multiply(donors))
    swapped = np.array(rows)
    swapped[cells] = (donors.toarray() if sparse.issparse(donors) else donors)[cells]
    return swapped


def _rows_a_call(rows: Matrix) -> int:
    return max(1, int(_VALUES_A_CALL * rows.shape[0] / max(rows.size, 1)))
