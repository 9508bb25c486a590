"""Tries the parts of a model on a few rows, so that a file which cannot predict does not load."""

import warnings
from typing import Any

import numpy as np

from fewfit.common.arrays import Matrix
from fewfit.common.messages import InputError

_METHODS = {
    "apply": (),
    "decision_function": (),
    "kneighbors": (1,),
    "predict": (),
    "predict_interval": (0.9,),
    "predict_proba": (),
}


def tried(part: Any) -> Any:
    """`part`, once each of its methods that take a matrix has answered with finite numbers."""
    if "n_features_in_" not in getattr(part, "__dict__", ()):
        return part
    with warnings.catch_warnings(action="ignore"):
        for method, arguments in _METHODS.items():
            if hasattr(part, method):
                answer = np.asarray(getattr(part, method)(_rows_for(part), *arguments))
                if answer.dtype.kind == "f" and not np.isfinite(answer).all():
                    raise InputError(f"its {type(part).__name__} gives no finite answer")
    return part


def _rows_for(part: Any) -> Matrix:
    """Rows that a sound part takes at any scale of the features: some of its own, or zeros."""
    own = getattr(part, "support_vectors_", np.empty(0))
    return own[:: 1 + own.shape[0] // 32] if own.size else np.zeros((1, part.n_features_in_))
