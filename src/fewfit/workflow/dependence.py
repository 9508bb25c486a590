"""Partial dependence: how a model's mean answer moves with one column, in that column's terms."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin

from fewfit.common.arrays import Floats, Indices
from fewfit.features import ColumnUse, Features
from fewfit.models import AutoClassifier, AutoModel
from fewfit.models.inspection import swapped
from fewfit.tables import Column
from fewfit.tables.columns import category_of, read_cells

_AVERAGED_ROWS, _MOST_CATEGORIES = 200, 8
_QUANTILES = np.linspace(0.02, 0.98, 13)
_COMMON_GAPS = 0.02


class Dependence(NamedTuple):
    """The mean answer if every row had each of `values`: numbers, dates or categories."""

    column: str
    values: NDArray[Any]
    means: Floats
    of_class: str | None  # whose probability the means are
    if_missing: float | None

    @property
    def has_categories(self) -> bool:
        return self.values.dtype == object


def dependence(
    model: AutoModel, rows: Features, column: ColumnUse, sought: str | None
) -> Dependence | None:
    """For the class `sought`, or else the one that moves most. None for a text or a vector."""
    from sklearn.inspection import partial_dependence

    if column.kind not in ("number", "date", "boolean", "category"):
        return None
    own = np.flatnonzero(rows.transform.feature_columns == model.columns_.index(column))
    values, donors = _grid(rows, column, own)
    if len(donors) < 2:
        return None
    averaged = np.arange(min(len(rows), _AVERAGED_ROWS))
    pairs = np.column_stack([averaged, averaged % len(donors)])
    swapping = _Swapping(model, rows, own, donors)
    found = partial_dependence(swapping, pairs.astype(float), [1], categorical_features=[1])
    means, name = found["average"][0], None
    if isinstance(model, AutoClassifier):
        widest = model.classes[np.ptp(found["average"], axis=1).argmax()]
        means = found["average"][model.classes.index(name := sought or widest)]
    if len(donors) > len(values):
        return Dependence(column.name, values, means[:-1], name, float(means[-1]))
    return Dependence(column.name, values, means, name, None)


def _grid(rows: Features, column: ColumnUse, own: Indices) -> tuple[NDArray[Any], Indices]:
    """Typical values, and a row that has each. A last row may have a gap, which is no value."""
    encoders, name = rows.transform.encoders_, rows.find(column.name)
    trained = [c for each in encoders for c in each.columns_ if c.name == column.name]
    if name and column.kind in ("boolean", "category"):
        texts = pd.Series(rows.text(name).fill_null("").to_pylist())
        keys = texts.map(category_of)
        commonest = keys.value_counts().index[:_MOST_CATEGORIES]
        donors = np.array([(keys == key).argmax() for key in commonest])
        return texts.where(keys != "", "(no value)").to_numpy(object)[donors], donors
    if name and trained and isinstance(trained[0], Column):
        numbers = read_cells(rows, name, column.kind, trained[0]).values
    else:
        numbers = rows.matrix[:, own[:1]] @ np.ones(1)
    known, gaps = np.flatnonzero(~np.isnan(numbers)), np.flatnonzero(np.isnan(numbers))
    if not len(known):
        return numbers[known], known
    order = known[np.argsort(numbers[known], kind="stable")]
    donors = order[(_QUANTILES * len(order)).astype(int)]
    values, firsts = np.unique(numbers[donors], return_index=True)
    if column.kind == "date":
        values = (values * 86_400).astype("M8[s]")
    return values, np.append(donors[firsts], gaps[: int(len(gaps) > _COMMON_GAPS * len(rows))])


class _Swapping(RegressorMixin, BaseEstimator):
    """A model of two numbers: a row, and the donor from which it takes a column's features."""

    def __init__(self, model: Any, rows: Features, features: Indices, donors: Indices) -> None:
        self.model, self.rows, self.features, self.donors = model, rows, features, donors

    def fit(self) -> None:
        """scikit-learn asks that there be one."""

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, pairs: Floats) -> Floats:
        places, turns = pairs.astype(np.int64).T
        rows, given = self.rows.take(places), self.rows.matrix[self.donors[turns]]
        rows = replace(rows, matrix=swapped(rows.matrix, given, [self.features] * len(places)))
        return getattr(self.model, "predict_proba", self.model.predict)(rows)
