"""Python values as JSON and arrays, and back. Nothing here knows a class of fewfit's."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from fewfit.common.messages import InputError


@dataclass
class Stored:
    """An estimator, or a part of one, under the names that it has in a file."""

    name: str
    parameters: dict[str, Any] = field(default_factory=dict)
    fitted: dict[str, Any] = field(default_factory=dict)


class NewerFileError(Exception):
    """The file holds something that this fewfit does not know. The message says what."""


def with_parts_mapped(value: Any, function: Callable[[Stored], Any]) -> Any:
    """`value`, with `function(part)` in the place of each part in it, the innermost first."""
    match value:
        case Stored(name, parameters, fitted):
            return function(Stored(name, *with_parts_mapped([parameters, fitted], function)))
        case list() | tuple():
            return type(value)(with_parts_mapped(item, function) for item in value)
        case dict():
            return {key: with_parts_mapped(item, function) for key, item in value.items()}
    return value


class JsonWriter:
    """Describes values, and collects the arrays that the descriptions refer to by position.

    `store` turns any other object into a `Stored`, or raises.
    """

    def __init__(self, store: Callable[[Any], Stored]) -> None:
        self.arrays: list[Any] = []
        self._store = store
        self._positions: dict[int, int] = {}

    def describe(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if isinstance(value, int | float | str):
            return value
        if isinstance(value, list):
            return [self.describe(item) for item in value]
        if kind is tuple:
            return {"tuple": self.describe(list(value))}
        if isinstance(value, dict):
            return {"dict": [self.describe(list(pair)) for pair in value.items()]}
        if isinstance(value, np.ndarray):
            return self._array(value)
        if sparse.issparse(value):
            matrix = sparse.csr_array(value)
            parts = [self._array(part) for part in (matrix.data, matrix.indices, matrix.indptr)]
            name = "csr_array" if isinstance(value, sparse.sparray) else "csr_matrix"
            return {name: parts, "shape": self.describe(list(matrix.shape))}
        part = self._store(value)
        return {
            "class": part.name,
            "parameters": {key: self.describe(item) for key, item in part.parameters.items()},
            "fitted": {key: self.describe(item) for key, item in part.fitted.items()},
        }

    def _array(self, array: Any) -> Any:
        if array.dtype == object:
            return {"objects": self.describe(array.ravel().tolist()), "shape": list(array.shape)}
        if id(array) not in self._positions:
            self._positions[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"array": self._positions[id(array)]}


def read_value(description: Any, array: Callable[[int], Any]) -> Any:
    """The inverse of `JsonWriter.describe`, with each part left as a `Stored`."""
    match description:
        case list():
            return [read_value(item, array) for item in description]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(read_value(items, array))
        case {"dict": list(pairs)}:
            return dict(read_value(pairs, array))
        case {"array": int(position)}:
            return array(position)
        case {"objects": list(items), "shape": list(shape)}:
            return np.fromiter(read_value(items, array), object, len(items)).reshape(shape)
        case {"csr_array": list(parts)} | {"csr_matrix": list(parts)}:
            kind = sparse.csr_array if "csr_array" in description else sparse.csr_matrix
            return _sparse_matrix(kind, read_value(parts, array), tuple(description["shape"]))
        case {"class": str(name), "parameters": dict(parameters), "fitted": dict(fitted)}:
            return Stored(
                name,
                {key: read_value(item, array) for key, item in parameters.items()},
                {key: read_value(item, array) for key, item in fitted.items()},
            )
        case dict():
            raise InputError("it holds a value of an unknown kind")
    return description


def _sparse_matrix(kind: Any, parts: list[Any], shape: tuple[int, ...]) -> Any:
    data, indices, starts = parts
    # SciPy's own check passes over a matrix whose last row seems to end at or before 0.
    if np.any(starts[1:] < starts[:-1]) or {indices.dtype.kind, starts.dtype.kind} != {"i"}:
        raise InputError("a sparse matrix has rows that end before they start")
    matrix = kind((data, indices, starts), shape=shape)
    matrix.check_format(full_check=True)
    return matrix
