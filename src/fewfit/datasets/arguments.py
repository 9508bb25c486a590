"""A Python user's X, y and sample_weight as a data set."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array, column_or_1d

from fewfit.common.arrays import Indices
from fewfit.common.labels import UNLABELLED, check_weights, encode_labels
from fewfit.common.messages import InputError
from fewfit.datasets.dataset import Dataset
from fewfit.datasets.guesses import ONE_MACHINE, Guesses
from fewfit.datasets.kinds import check_classes
from fewfit.datasets.protocol import LabelledData
from fewfit.datasets.target import Amounts, Classes, Task, class_names
from fewfit.datasets.units import Units
from fewfit.features import table_of
from fewfit.tables import Table


def dataset_of(
    X: Any, y: Any, task: Task, sample_weight: Any = None, guesses: Any = None
) -> LabelledData:
    """X with the labels y, in which None, NaN or "" marks a row with none.

    The commands pass their own `LabelledData` as X, and no y. With `guesses`, no row need have a
    label.
    """
    if isinstance(X, LabelledData):
        return with_guesses(X, guesses)
    if y is None and guesses is None:
        raise InputError("This model requires y to be passed, but the target y is None.")
    table, name = table_of(X), getattr(y, "name", None)
    name = name if isinstance(name, str) and name else "label"
    values = np.full(len(table), None) if y is None else column_or_1d(_as_array(y), warn=True)
    if len(values) != len(table):
        raise InputError(f"X has {len(table):,} rows and y has {len(values):,}; they must agree.")
    is_blank = pd.Series(values).isin([""]).to_numpy() if values.dtype.kind in "OU" else False
    guesses = None if guesses is None else Guesses.of(guesses, table)
    if len(rows := np.flatnonzero(~(pd.isna(values) | is_blank))):
        labels = values[rows]
        if labels.dtype == object and not isinstance(labels[0], str):
            labels = np.asarray(pd.Series(labels).infer_objects())  # numbers that stood beside None
        target = (_amounts if task == "regression" else _classes)(name, labels, rows, table)
    elif guesses is None:
        raise InputError("No row has a label: y holds only None and NaN.")
    else:
        target = guesses.unlabelled(name, task)
    weights = None if sample_weight is None else check_weights(sample_weight, target.strata)
    none, units = np.zeros(len(table), bool), Units(np.arange(len(table)))
    return Dataset(table, table, target, none, none, units, weights=weights, guesses=guesses)


def with_guesses(data: LabelledData, guesses: Any) -> LabelledData:
    """The data with a model's `guesses`, unless it has its own."""
    if guesses is None or getattr(data, "guesses", None):
        return data
    if not isinstance(data, Dataset):
        raise InputError(ONE_MACHINE)
    return replace(data, guesses=Guesses.of(guesses, data.table))


def _as_array(y: Any) -> NDArray[Any]:
    """Values stay as they are: NumPy would make floats of integers beside a gap, or "1" of 1."""
    array = np.asarray(y)
    if isinstance(y, list | tuple) or (hasattr(y, "to_list") and pd.isna(array).any()):
        objects = np.array(list(y), object)
        is_mixed = pd.api.types.infer_dtype(objects).startswith("mixed-integer")
        return objects if is_mixed or pd.isna(objects).any() else array
    return array


def _amounts(name: str, labels: NDArray[Any], rows: Indices, table: Table) -> Amounts:
    """A duration is in seconds, as it is in a file."""
    if pd.api.types.infer_dtype(labels).startswith("date"):
        raise InputError("y holds dates; subtract a start from them, to predict a duration.")
    y = np.full(len(table), np.nan)
    try:
        amounts = labels / np.timedelta64(1, "s") if labels.dtype.kind == "m" else labels
        y[rows] = check_array(amounts, ensure_2d=False, dtype=np.float64, input_name="y")
    except (ValueError, TypeError) as error:
        raise InputError(f"y must hold amounts; for classes, use AutoClassifier. {error}") from None
    return Amounts(name, y)


def _classes(name: str, labels: NDArray[Any], rows: Indices, table: Table) -> Classes:
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise InputError("Input y contains infinity, which is no class.")
    y = np.full(len(table), UNLABELLED, np.int32)
    # One class is enough to score on; training refuses it.
    classes, y[rows] = (labels[:1], 0) if (labels == labels[0]).all() else encode_labels(labels)
    check_classes(target := Classes(name, y, class_names(classes), classes), table)
    return target
