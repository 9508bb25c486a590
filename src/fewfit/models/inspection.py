"""Which columns matter, to a model and to one prediction, for any method alike.

Both answers come from predicting again with one column's cells swapped for those of training rows.
"""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import check_count
from fewfit.common.labels import UNLABELLED, class_members
from fewfit.common.messages import InputError
from fewfit.datasets.protocol import reference_rows
from fewfit.features import Transform

# Enough rows to rank the leading columns alike from seed to seed; fewer where columns are many.
_MOST_SHUFFLED_ROWS, _FEWEST_SHUFFLED_ROWS, _SHUFFLED_CELLS = 256, 32, 1 << 14
_BUNDLES, _SINGLE_VALUES = 32, 1 << 18  # columns × features up to which each is shuffled alone
_TYPICAL_CELLS = 4  # of a column, that stand in for a row's own
_CANDIDATE_COLUMNS = 24  # the most important ones, which alone are tried for a row
_VALUES_A_CALL, _ROWS_A_CALL = 1 << 22, 32
_LEAST_PROBABILITY = 1e-6


class Inspected(NamedTuple):
    """A model as a function of scaled features, with some of its training rows."""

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


def importances(model: Inspected, deadline: float = math.inf) -> Floats:
    """Each column's share of the mean change in the outputs when its cells are shuffled.

    Many columns are first shuffled in random bundles, of which the weaker half keeps that rough
    measure, until few are left. At the deadline, the measures so far stand.
    """
    random, by_column = np.random.default_rng(0), model.features_by_column()
    count = np.clip(_SHUFFLED_CELLS // len(by_column), _FEWEST_SHUFFLED_ROWS, _MOST_SHUFFLED_ROWS)
    order = random.permutation(model.reference.shape[0])[:count]
    rows, donors = model.reference[order], model.reference[np.roll(order, 1)]
    left = np.unique(model.transform.feature_columns[(rows != donors).nonzero()[1]])
    effects = np.zeros(len(by_column))
    while len(left):
        is_last = len(left) <= max(2 * _BUNDLES, _SINGLE_VALUES / rows.shape[1])
        bundles = np.array_split(random.permutation(left), len(left) if is_last else _BUNDLES)
        features = [np.concatenate([by_column[column] for column in own]) for own in bundles]
        changes = _changes(model, rows, donors, features, deadline)
        for own, change in zip(bundles, changes, strict=True):
            effects[own] = change / np.sqrt(len(own))  # independent changes add in squares
        if is_last or time.monotonic() > deadline:
            break
        left = np.concatenate([bundles[at] for at in np.argsort(changes)[_BUNDLES // 2 :]])
    return effects / (effects.sum() or 1)


def _changes(
    model: Inspected, rows: Matrix, donors: Matrix, features: list[Indices], deadline: float
) -> Floats:
    """The mean change in a row's outputs when each set of features is taken from its donor."""
    before, changes = model.outputs(rows), []
    step = int(np.clip(_VALUES_A_CALL * len(before) / (rows.size * len(features)), 1, _ROWS_A_CALL))
    for start in range(0, len(before), step):
        own = np.arange(start, min(start + step, len(before)))
        at = np.repeat(own, len(features))
        after = model.outputs(swapped(rows[at], donors[at], features * len(own)))
        changes.append(np.abs(after - before[at]).sum(axis=1).reshape(len(own), -1))
        if time.monotonic() > deadline:
            break
    return np.concatenate(changes).mean(axis=0)


def explanations(
    model: Inspected, scaled: Matrix, n_columns: int, codes: Indices | None = None
) -> pd.DataFrame:
    """The `n_columns` columns that add most to each row's prediction, and what each adds.

    A class, the predicted one or that in `codes`, is explained by the columns that raise its
    log-odds. An amount is explained by those that move it most, either way. Where fewer do, the
    name is "" and the effect NaN, as for a row whose code is `UNLABELLED`.
    """
    check_count("n_columns", n_columns)
    shares, by_column = importances(model), model.features_by_column()
    candidates = np.argsort(-shares, kind="stable")[: min(_CANDIDATE_COLUMNS, (shares > 0).sum())]
    value = _explained_value(model, scaled, codes)
    own, effects = value(scaled), np.zeros((scaled.shape[0], len(candidates) + n_columns))
    for place, column in enumerate(candidates):
        features = [by_column[column]] * scaled.shape[0]
        typical = [
            value(swapped(scaled, model.reference[np.full(scaled.shape[0], donor)], features))
            for donor in _typical_donors(model.reference, by_column[column])
        ]
        effects[:, place] = own - np.mean(typical, axis=0)
    if codes is not None:
        effects[codes == UNLABELLED] = 0
    strengths = effects if model.decide else np.abs(effects)
    names = np.array([*(model.transform.columns_[c].name for c in candidates), *[""] * n_columns])
    table, rows = {}, np.arange(scaled.shape[0])
    for rank, places in enumerate(np.argsort(-strengths, axis=1, kind="stable").T[:n_columns], 1):
        matters = strengths[rows, places] > 1e-4 * np.abs(effects).max(axis=1)
        table[f"column_{rank}"] = np.where(matters, names[places], "")
        table[f"effect_{rank}"] = np.where(matters, effects[rows, places], np.nan)
    return pd.DataFrame(table)


def _explained_value(
    model: Inspected, scaled: Matrix, codes: Indices | None
) -> Callable[[Matrix], Floats]:
    """For variants of these rows: the amount, or the log-odds of the class explained for each."""
    if model.decide is None:
        return lambda rows: model.outputs(rows)[:, 0]
    chosen = np.arange(scaled.shape[0]), model.decide(scaled) if codes is None else codes
    bounds = _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY
    return lambda rows: special.logit(model.outputs(rows)[chosen].clip(*bounds))


def _typical_donors(reference: Matrix, features: Indices) -> Indices:
    """Rows at evenly spaced quantiles of a column, whose features are sorted by in turn."""
    keys = reference[:, features[:_CANDIDATE_COLUMNS]]
    order = np.lexsort((keys.toarray() if sparse.issparse(keys) else keys).T[::-1])
    return order[((np.arange(_TYPICAL_CELLS) + 0.5) / _TYPICAL_CELLS * len(order)).astype(int)]


def swapped(rows: Matrix, donors: Matrix, features: list[Indices]) -> Matrix:
    """Row i with its `features[i]` taken from donor i."""
    cells = np.repeat(np.arange(len(features)), list(map(len, features))), np.concatenate(features)
    if sparse.issparse(rows):
        mask = sparse.csr_array((np.ones(len(cells[0])), cells), shape=rows.shape)
        return sparse.csr_array(rows - mask.multiply(rows) + mask.multiply(donors))
    mixed = np.array(rows)
    mixed[cells] = (donors.toarray() if sparse.issparse(donors) else donors)[cells]
    return mixed
