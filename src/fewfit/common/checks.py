"""Checks of the arguments that the public classes share."""

import datetime
import itertools
import numbers
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fewfit.common.messages import InputError

FLOAT_MATRIX: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
_CHECKED_ROWS = 1_000


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, got {value!r}.")


def check_fitted(estimator: Any, attribute: str) -> None:
    """scikit-learn's check, without the time that it spends on the tags of a fitted estimator."""
    if not hasattr(estimator, attribute):
        check_is_fitted(estimator, attribute)


@contextmanager
def unchanged_on_failure(estimator: Any) -> Iterator[None]:
    """Around a fit: after an error or Ctrl-C, the estimator is as it was before."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def draw_seed(random_state: Any) -> int:
    """One integer from which all of an object's randomness follows."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def new_rows(estimator: Any, X: Any) -> Any:
    """X as a float matrix that suits the fitted estimator."""
    is_plain = type(X) is np.ndarray and X.dtype in FLOAT_MATRIX["dtype"] and X.size
    if is_plain and X.shape[1:] == (estimator.n_features_in_,) and np.isfinite(X.sum()):
        return X  # scikit-learn's checks take longer than one row's answer
    return validate_data(estimator, X, reset=False, **FLOAT_MATRIX)


def validate_numbers(estimator: Any, X: Any, *y: Any, **options: Any) -> Any:
    """scikit-learn's `validate_data`, with a refusal of texts that says what does read them."""
    try:
        return validate_data(estimator, X, *y, **options)
    except (ValueError, TypeError):
        if (column := _column_of_words(X)) is None:
            raise
    raise InputError(
        f"{type(estimator).__name__} takes numbers, and column {column!r} holds text or dates; "
        "use fewfit.AutoClassifier or AutoRegressor, or put a TableEncoder before it in a pipeline."
    )


def _column_of_words(X: Any) -> Any:
    """The name or position of the first column with a date, or with a text that is no number."""
    if hasattr(X, "columns"):
        names, head = X.columns, X.head(_CHECKED_ROWS).to_numpy()
    elif isinstance(X, np.ndarray | list | tuple) and np.iterable(X):
        names, head = itertools.count(), X[:_CHECKED_ROWS]
    else:
        return None
    for name, column in zip(names, np.atleast_2d(np.asarray(head, object).T), strict=False):
        try:
            np.array([cell for cell in column if isinstance(cell, str | datetime.date)], float)
        except (ValueError, TypeError):
            return name
    return None
