"""Checks on the labels and weights that a classifier is given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from fewfit.common.arrays import Floats, Indices
from fewfit.common.messages import InputError, listing

UNLABELLED = -1  # the code of a row that has no label
MAX_CLASSES = 1_000
_MANY_LABELS, _NEARLY_ALL_DISTINCT = 200, 0.8


def encode_labels(y: NDArray[Any], n_rows: int | None = None) -> tuple[NDArray[Any], Indices]:
    """The sorted classes, and each label's position among them. `y` may stand for `n_rows`."""
    n_rows = n_rows or len(y)
    if y.dtype.kind in "OUS":
        distinct = set(y.tolist())
        if 0 < sum(isinstance(label, str) for label in distinct) < len(distinct):
            raise InputError(
                f"The labels ({listing(sorted(distinct, key=str))}) mix text with numbers or "
                "missing values; make them all text."
            )
        check_classification_targets(y[:20])
        classes = np.array(sorted(distinct), dtype=y.dtype)
    else:
        classes = np.unique(y)
        if y.dtype.kind == "f" and (classes % 1).any():
            raise InputError(
                "Unknown label type: continuous. Bin the values, or use AutoRegressor."
            )
    if len(classes) < 2:
        raise InputError(f"Training needs two classes or more, but got one class: {classes[0]}.")
    if len(classes) >= _MANY_LABELS and len(classes) > _NEARLY_ALL_DISTINCT * n_rows:
        raise InputError(
            f"The {n_rows} labels have {len(classes)} distinct values, "
            "so they look like IDs or measurements, not classes."
        )
    return classes, np.searchsorted(classes, y)


def check_weights(sample_weight: Any, codes: Indices) -> Floats:
    """`sample_weight` as an array, or ones."""
    if sample_weight is None:
        return np.ones(len(codes))
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(codes), sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != codes.shape:
        raise InputError(f"sample_weight has shape {weights.shape}, expected {codes.shape}.")
    if weights.min() < 0:
        raise InputError("sample_weight has negative values; weights must be zero or more.")
    if not weights.any():
        raise InputError("Sample weights are all zero; give some rows a positive weight.")
    return weights


def check_weighted_classes(weights: Floats, codes: Indices) -> None:
    """Refuse weights, classes' and rows' multiplied, that leave nothing to tell apart."""
    if not np.isfinite(weights).all() or weights.min() < 0:
        raise InputError("class_weight must be finite and not negative.")
    if np.count_nonzero(np.bincount(codes, weights)) < 2:
        raise InputError("Training needs two classes or more, but at most one class has weight.")


def stratified_folds(codes: Indices, n_folds: int, rng: np.random.Generator) -> Indices:
    """A fold for each row. A class's only row gets -1: it is never held out."""
    order = rng.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    folds = np.empty(len(codes), np.int64)
    folds[order] = np.arange(len(codes)) % n_folds
    folds[np.bincount(codes)[codes] == 1] = -1
    return folds


def class_members(codes: Indices, n_classes: int) -> list[Indices]:
    """The positions of each class."""
    order = np.argsort(codes.astype(np.min_scalar_type(n_classes)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=n_classes))[:-1])
