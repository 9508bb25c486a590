"""Checks of the rows, labels and settings that a learner is given."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewfit.common.arrays import Indices
from fewfit.common.checks import check_choice
from fewfit.common.messages import InputError, parameter
from fewfit.datasets import Task
from fewfit.datasets.kinds import are_amounts
from fewfit.datasets.target import KINDS


def check_estimator(estimator: Any) -> None:
    """Refuse anything but None or a classifier that gives scores."""
    scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    is_instance = hasattr(estimator, "fit") and not isinstance(estimator, type)
    if estimator is not None and not (scores and is_instance):
        raise InputError(
            "estimator must be a scikit-learn classifier with predict_proba or decision_function, "
            f"such as RandomForestClassifier(), got {estimator!r}."
        )


def checked_rows(rows: ArrayLike, n: int) -> Indices:
    """`rows` as positions in a pool of `n`."""
    positions = np.atleast_1d(np.asarray(rows))
    if positions.ndim != 1 or (len(positions) and positions.dtype.kind not in "iu"):
        raise InputError(
            f"rows must be a list of integer positions, got {positions.dtype} values of shape "
            f"{positions.shape}. For a mask, pass np.flatnonzero(mask)."
        )
    if len(outside := positions[(positions < 0) | (positions >= n)]):
        raise InputError(
            f"There is no row {outside[0]}: rows are positions from 0 to {n - 1}, not index labels."
        )
    return positions.astype(np.int64)


def checked_labels(labels: ArrayLike, count: int, classes: list[Any]) -> list[Any]:
    """The labels as Python values, which may join the known `classes`."""
    array = np.atleast_1d(np.asarray(labels, dtype=object))
    if array.shape not in ((count,), (count, 1)):
        raise InputError(f"Each row needs one label: got {count} rows and labels of {array.shape}.")
    values = [value.item() if isinstance(value, np.generic) else value for value in array.flat]
    for value in values:
        is_gap = value == "" if isinstance(value, str) else not _is_finite_number(value)
        if is_gap:
            raise InputError(
                f"A label must be text, a number or a boolean, got {value!r}. "
                "For a row without a label, call skip."
            )
    if len({isinstance(value, str) for value in [*classes[:1], *values]}) > 1:
        raise InputError("Labels mix text and numbers; give them all as one or the other.")
    return values


def check_kind(labels: list[Any], task: Task | None, needs_classes: bool) -> None:
    """Refuse text as amounts, fractions where classes are needed, and what could be either."""
    if task == "regression" and labels and isinstance(labels[0], str):
        raise InputError(f"Amounts must be numbers, got {labels[0]!r}.")
    fractions = [label for label in labels if isinstance(label, float) and label % 1]
    if fractions and needs_classes:
        raise InputError(
            f"Labels must be classes, but {fractions[0]!r} looks continuous; bin them, or use "
            f"{parameter('strategy', 'auto')} without an estimator."
        )
    has_integers = any(isinstance(label, int) for label in labels)
    if fractions and has_integers and task is None and not are_amounts(labels):
        raise InputError(
            f"Among integers that could be classes, {fractions[0]!r} looks continuous; "
            f"for amounts, pass {parameter('task', 'regression')}."
        )


def check_task(task: Any, needs_classes: bool) -> None:
    """Refuse an unknown task, and amounts for a strategy or an estimator that needs classes."""
    if task is not None:
        check_choice("task", task, KINDS)
    if task == "regression" and needs_classes:
        raise InputError(
            f"That way of picking needs classes; for amounts, use {parameter('strategy', 'auto')}."
        )


def check_find(find: Any, strategy: str, task: Task | None, labels: list[Any]) -> None:
    """Refuse a class to find that these settings, or the `labels` so far, rule out."""
    if find is None:
        return
    if not isinstance(find, str | np.bool_) and not _is_finite_number(find):
        raise InputError(f"{parameter('find')} must be one class, got {find!r}.")
    if strategy != "auto":
        raise InputError(
            f"{parameter('find')} ranks rows by a model of its own, so it goes with no other "
            "strategy and no estimator; leave one out."
        )
    if task == "regression":
        raise InputError(
            f"{parameter('find')} looks for a class, and these labels are amounts; "
            f"leave it out, or pass {parameter('task', 'classification')}."
        )
    if labels and isinstance(find, str) != isinstance(labels[0], str):
        raise InputError(
            f"No label can equal {find!r}; give {parameter('find')} a class such as {labels[0]!r}."
        )


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and (isinstance(value, int) or math.isfinite(value))
