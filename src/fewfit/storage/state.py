"""Estimators as JSON values and arrays, and back. Only the classes listed here are ever built."""

import inspect
import math
import warnings
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

# The name in a model file, and the module that exports the class today.
_HOMES = {
    "Column": "fewfit.tables",
    "EmbeddingEncoder": "fewfit.models.embedded",
    "Fingerprints": "fewfit.models.fingerprints",
    "KNNClassifier": "fewfit.neighbors",
    "LSHIndex": "fewfit.neighbors",
    "MatrixEncoder": "fewfit.tables",
    "MultilevelSVC": "fewfit.multilevel",
    "Pipeline": "sklearn.pipeline",
    "SVC": "fewfit.svm",
    "Scaler": "fewfit.compute.scaling",
    "TableEncoder": "fewfit.tables",
    "TableModel": "fewfit.models.model",
}
# Parameters that steer only the fit, and may be objects that no file can hold.
_FIT_ONLY = ("random_state", "scoring", "memory")


class Writer:
    """Describes values, and collects the arrays that the descriptions refer to by position."""

    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self._positions: dict[int, int] = {}

    def describe(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.describe(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.describe(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.describe(list(pair)) for pair in value.items()]}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if sparse.issparse(value):
            matrix = sparse.csr_array(value)
            parts = [self._array(part) for part in (matrix.data, matrix.indices, matrix.indptr)]
            kind = "csr_array" if isinstance(value, sparse.sparray) else "csr_matrix"
            return {kind: parts, "shape": self.describe(list(matrix.shape))}
        return self._object(value)

    def _array(self, array: Any) -> Any:
        if array.dtype == object:
            return {"objects": self.describe(array.ravel().tolist()), "shape": list(array.shape)}
        if id(array) not in self._positions:
            self._positions[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"array": self._positions[id(array)]}

    def _object(self, value: Any) -> Any:
        name = type(value).__name__
        if name not in _HOMES or type(value) is not _class(name):
            raise ValueError(
                f"Cannot save a {name}: a model file holds fewfit's estimators and Pipelines "
                "of them. Use joblib for anything else."
            )
        names = inspect.signature(type(value)).parameters
        return {
            "class": name,
            "parameters": {key: self._parameter(key, getattr(value, key)) for key in names},
            "fitted": {k: self.describe(v) for k, v in vars(value).items() if _is_fitted_name(k)},
        }

    def _parameter(self, name: str, value: Any) -> Any:
        try:
            return self.describe(value)
        except ValueError:
            if name not in _FIT_ONLY:
                raise
            warnings.warn(
                f"{name} is saved as None; predictions do not depend on it.", stacklevel=2
            )
            return None


def rebuild(description: Any, array: Any) -> Any:
    """The value that `Writer.describe` was given. `array(position)` reads an array."""
    match description:
        case list():
            return [rebuild(item, array) for item in description]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(rebuild(items, array))
        case {"dict": list(pairs)}:
            return dict(rebuild(pairs, array))
        case {"array": int(position)}:
            return array(position)
        case {"objects": list(items), "shape": list(shape)}:
            return np.fromiter(rebuild(items, array), object, len(items)).reshape(shape)
        case {"csr_array": list(parts)} | {"csr_matrix": list(parts)}:
            kind = sparse.csr_array if "csr_array" in description else sparse.csr_matrix
            matrix = kind(tuple(rebuild(parts, array)), shape=tuple(description["shape"]))
            matrix.check_format(full_check=True)
            return matrix
        case {"class": str(name), "parameters": dict(parameters), "fitted": dict(fitted)}:
            if name not in _HOMES or not all(map(_is_fitted_name, fitted)):
                raise ValueError(f"it holds a {name!r} that fewfit does not write")
            value = _class(name)(**{key: rebuild(item, array) for key, item in parameters.items()})
            vars(value).update({key: rebuild(item, array) for key, item in fitted.items()})
            return value
        case dict():
            raise ValueError("it holds a value of an unknown kind")
    return description


def _class(name: str) -> Any:
    return getattr(import_module(_HOMES[name]), name)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
