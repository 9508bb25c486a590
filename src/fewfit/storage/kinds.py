"""What a field of a schema may hold.

A kind is a test of a value. Compiled code checks no bounds, so a file whose arrays do not fit
together must be stopped here.
"""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fewfit.storage.values import NewerFileError


class Context(NamedTuple):
    """What the fields of one part are tested with."""

    sizes: dict[str, int]  # seen so far: fields that name the same size must agree on it
    name_of: Callable[[Any], str | None]  # the stored name of a value that is a fitted part


ValueKind = Callable[[Any, Context], bool]


def _instance(*types: Any) -> ValueKind:
    return lambda value, context: isinstance(value, types)


ANYTHING = _instance(object)
TEXT = _instance(str)
FLAG = _instance(bool, np.bool_)
INTEGER = _instance(int, Integral)  # a plain type is much quicker to test for


def _is_finite(value: Any, context: Context) -> bool:
    return isinstance(value, (float, Real)) and math.isfinite(value)


NUMBER = _is_finite


def between(least: int, most: int) -> ValueKind:
    """An integer in this range."""
    return lambda value, context: (
        type(value) is not bool and INTEGER(value, context) and least <= value <= most
    )


def size(name: str) -> ValueKind:
    """A count, which is the size `name`."""
    return lambda value, context: INTEGER(value, context) and _agrees(value, name, context)


def floats(*shape: str) -> ValueKind:
    """A finite array of float32 or float64, with a name for each axis's size."""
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

    def test(value: Any, context: Context) -> bool:
        is_alike = isinstance(value, type(choices[0]))
        if is_alike and value not in choices:
            raise NewerFileError(repr(value))
        return is_alike

    return test


def record(**kinds: ValueKind) -> ValueKind:
    """A dictionary with just these keys, or an empty one."""

    def test(value: Any, context: Context) -> bool:
        if not isinstance(value, dict):
            return False
        if unknown := [key for key in value if key not in kinds]:
            raise NewerFileError(f"a setting {unknown[0]!r}")
        return not value or all(kind(value.get(key), context) for key, kind in kinds.items())

    return test


def optional(kind: ValueKind) -> ValueKind:
    """None, or a value of `kind`."""
    return lambda value, context: value is None or kind(value, context)


def list_of(kind: ValueKind) -> ValueKind:
    """A list or tuple of values of `kind`."""
    return lambda value, context: (
        isinstance(value, list | tuple) and all(kind(item, context) for item in value)
    )


def part(*names: str) -> ValueKind:
    """A fitted part with one of these stored names."""
    return lambda value, context: context.name_of(value) in names


def _array(dtype_kinds: str, shape: tuple[str, ...], may_be_sparse: bool = False) -> ValueKind:
    def test(value: Any, context: Context) -> bool:
        return (
            (isinstance(value, np.ndarray) or (may_be_sparse and sparse.issparse(value)))
            and value.dtype.kind in dtype_kinds
            and (dtype_kinds != "f" or _holds_finite_floats(value))
            and value.ndim == len(shape)
            and all(_agrees(n, name, context) for n, name in zip(value.shape, shape, strict=True))
        )

    return test


def _holds_finite_floats(array: Any) -> bool:
    values = array.data if sparse.issparse(array) else array
    return array.dtype in (np.float32, np.float64) and bool(np.isfinite(values).all())


def _agrees(count: int, name: str, context: Context) -> bool:
    return count >= 0 and context.sizes.setdefault(name, count) == count
