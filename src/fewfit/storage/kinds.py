"""What a field of a schema may hold.

A kind is a test of a value. Its second argument holds the sizes seen so far in the same part, by
name: fields that name the same size must agree on it. Compiled code checks no bounds, so a file
whose arrays do not fit together must be stopped here.
"""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from fewfit.storage.values import NewerFileError

Sizes = dict[str, int]
ValueKind = Callable[[Any, Sizes], bool]


def _instance(*types: Any) -> ValueKind:
    return lambda value, sizes: isinstance(value, types)


ANYTHING = _instance(object)
TEXT = _instance(str)
FLAG = _instance(bool, np.bool_)
NUMBER = _instance(Real)
INTEGER = _instance(Integral)


def between(least: int, most: int) -> ValueKind:
    """An integer in this range."""
    return lambda value, sizes: (
        type(value) is not bool and INTEGER(value, sizes) and least <= value <= most
    )


def size(name: str) -> ValueKind:
    """A count, which is the size `name`."""
    return lambda value, sizes: INTEGER(value, sizes) and _agrees(value, name, sizes)


def floats(*shape: str) -> ValueKind:
    """An array of float32 or float64, with a name for each axis's size."""
    return _array("f", shape)


def integers(*shape: str) -> ValueKind:
    return _array("iu", shape)


def labels(*shape: str) -> ValueKind:
    """An array of numbers, texts or whatever else can name a class or a column."""
    return _array("biufUSOMm", shape)


def matrix(rows: str, columns: str) -> ValueKind:
    """A dense or sparse matrix of floats."""
    return _array("f", (rows, columns), may_be_sparse=True)


def one_of(*choices: str | int) -> ValueKind:
    """One of `choices`. Any other value of their type is taken for the work of a newer fewfit."""

    def test(value: Any, sizes: Sizes) -> bool:
        is_alike = isinstance(value, type(choices[0]))
        if is_alike and value not in choices:
            raise NewerFileError(repr(value))
        return is_alike

    return test


def record(**kinds: ValueKind) -> ValueKind:
    """A dictionary with just these keys, or an empty one."""

    def test(value: Any, sizes: Sizes) -> bool:
        if not isinstance(value, dict):
            return False
        if unknown := [key for key in value if key not in kinds]:
            raise NewerFileError(f"a setting {unknown[0]!r}")
        return not value or all(kind(value.get(key), sizes) for key, kind in kinds.items())

    return test


def optional(kind: ValueKind) -> ValueKind:
    """None, or a value of `kind`."""
    return lambda value, sizes: value is None or kind(value, sizes)


def list_of(kind: ValueKind) -> ValueKind:
    """A list or tuple of values of `kind`."""
    return lambda value, sizes: (
        isinstance(value, list | tuple) and all(kind(item, sizes) for item in value)
    )


def part(*names: str) -> ValueKind:
    """A fitted part with one of these stored names."""

    def test(value: Any, sizes: Sizes) -> bool:
        from fewfit.storage.parts import schema_of

        schema = schema_of(value)
        return schema is not None and schema.name in names and schema.is_fitted(value)

    return test


def _array(dtype_kinds: str, shape: tuple[str, ...], may_be_sparse: bool = False) -> ValueKind:
    def test(value: Any, sizes: Sizes) -> bool:
        return (
            (isinstance(value, np.ndarray) or (may_be_sparse and sparse.issparse(value)))
            and value.dtype.kind in dtype_kinds
            and (dtype_kinds != "f" or value.dtype in (np.float32, np.float64))
            and value.ndim == len(shape)
            and all(_agrees(n, name, sizes) for n, name in zip(value.shape, shape, strict=True))
        )

    return test


def _agrees(count: int, name: str, sizes: Sizes) -> bool:
    return count >= 0 and sizes.setdefault(name, count) == count
