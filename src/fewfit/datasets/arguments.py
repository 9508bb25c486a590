"""A Python user's X, y and sample_weight as a data set."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from fewfit.common.labels import UNLABELLED, check_weights, encode_labels
from fewfit.common.messages import InputError
from fewfit.datasets.dataset import Dataset
from fewfit.datasets.joining import amount_labels
from fewfit.datasets.protocol import LabelledData, Task
from fewfit.features import table_of
from fewfit.tables import Labels
from fewfit.tables.labels import warn_of_amounts


def dataset_of(X: Any, y: Any, task: Task, sample_weight: Any = None) -> LabelledData:
    """X with the labels y, in which None, NaN or "" marks a row with none.

    The commands pass their own `LabelledData` as X, and no y.
    """
    if isinstance(X, LabelledData):
        return X
    if y is None:
        raise InputError("This model requires y to be passed, but the target y is None.")
    table, name = table_of(X), getattr(y, "name", None)
    target = name if isinstance(name, str) and name else "label"
    values = column_or_1d(_as_array(y), warn=True)
    if len(values) != len(table):
        raise InputError(f"X has {len(table):,} rows and y has {len(values):,}; they must agree.")
    is_blank = pd.Series(values).isin([""]).to_numpy() if values.dtype.kind in "OU" else False
    if not len(rows := np.flatnonzero(~(pd.isna(values) | is_blank))):
        raise InputError("No row has a label: y holds only None and NaN.")
    amounts = classes = None
    if task == "regression":
        amounts = np.full(len(values), np.nan)
        amounts[rows] = _amounts(values[rows])
        labels = amount_labels(amounts)
    else:
        codes = np.full(len(values), UNLABELLED, np.int32)
        classes, codes[rows] = _classes(values[rows])
        labels = Labels(codes, class_names(classes))
        warn_of_amounts(labels, target)
    none = np.zeros(len(table), bool)
    return Dataset(
        table=table,
        inputs=table,
        labels=labels,
        listed=none,
        is_picked=none,
        target=target,
        amounts=amounts,
        weights=None if sample_weight is None else check_weights(sample_weight, labels.codes),
        class_values=classes,
    )


def class_names(classes: NDArray[Any]) -> list[str]:
    """Classes as a file would spell them. Whole numbers beside NaN become floats, so 1.0 is 1."""
    whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in classes.tolist())
    return list(map(str, whole))


def _as_array(y: Any) -> NDArray[Any]:
    """Values beside gaps stay as they are: NumPy would make floats of integers, or "nan" of NaN."""
    array = np.asarray(y)
    if isinstance(y, list | tuple) or (hasattr(y, "to_list") and pd.isna(array).any()):
        objects = np.array(list(y), object)
        return objects if pd.isna(objects).any() else array
    return array


def _amounts(values: NDArray[Any]) -> NDArray[Any]:
    try:
        return check_array(values, ensure_2d=False, dtype=np.float64, input_name="y")
    except (ValueError, TypeError) as error:
        raise InputError(f"y must hold amounts; for classes, use AutoClassifier. {error}") from None


def _classes(values: NDArray[Any]) -> tuple[NDArray[Any], Any]:
    if values.dtype == object and not isinstance(values[0], str):
        values = np.asarray(pd.Series(values).infer_objects())  # numbers that stood beside None
    if values.dtype.kind == "f":
        check_array(values, ensure_2d=False, input_name="y")
    if (values == values[0]).all():  # enough to score on; training refuses it
        return values[:1], 0
    return encode_labels(values)
