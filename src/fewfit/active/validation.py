"""Checks of the rows, labels and estimators that a learner is given."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewfit.common.arrays import Indices


def column_names(X: Any) -> list[Any]:
    return list(getattr(X, "columns", []))


def check_estimator(estimator: Any) -> None:
    """Refuse anything but None or a classifier that gives scores."""
    scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    is_instance = hasattr(estimator, "fit") and not isinstance(estimator, type)
    if estimator is not None and not (scores and is_instance):
        raise ValueError(
            "estimator must be a scikit-learn classifier with predict_proba or decision_function, "
            f"such as RandomForestClassifier(), got {estimator!r}."
        )


def checked_rows(rows: ArrayLike, n: int) -> Indices:
    """`rows` as positions in a pool of `n`."""
    positions = np.atleast_1d(np.asarray(rows))
    if positions.ndim != 1 or (len(positions) and positions.dtype.kind not in "iu"):
        raise ValueError(
            f"rows must be a list of integer positions, got {positions.dtype} values of shape "
            f"{positions.shape}. For a mask, pass np.flatnonzero(mask)."
        )
    if len(outside := positions[(positions < 0) | (positions >= n)]):
        raise ValueError(
            f"There is no row {outside[0]}: rows are positions from 0 to {n - 1}, not index labels."
        )
    return positions.astype(np.int64)


def checked_labels(labels: ArrayLike, count: int, classes: list[Any]) -> list[Any]:
    """The labels as Python values, which may join the known `classes`."""
    array = np.atleast_1d(np.asarray(labels, dtype=object))
    if array.shape not in ((count,), (count, 1)):
        raise ValueError(f"Each row needs one label: got {count} rows and labels of {array.shape}.")
    values = [value.item() if isinstance(value, np.generic) else value for value in array.flat]
    for value in values:
        if not isinstance(value, str | int | float) or value != value or value in (math.inf, ""):
            raise ValueError(
                f"A label must be text, a whole number or a boolean, got {value!r}. "
                "For a row without a label, call skip."
            )
        if isinstance(value, float) and not value.is_integer():
            raise ValueError(f"Labels must be classes, but {value!r} looks continuous; bin them.")
    if len({isinstance(value, str) for value in [*classes[:1], *values]}) > 1:
        raise ValueError("Labels mix text and numbers; give them all as one or the other.")
    return values
