"""The rough kernel exp(-‖z - z′‖), summed from differences.

Norms and a dot product would cancel for close rows, where the square root magnifies the error.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.compute.jit import inner, leaf
from fewfit.compute.simd import (
    REGISTER_BYTES,
    exp2_negative,
    fma,
    load,
    minimum,
    repeat,
    splat,
    square_root,
    store,
    total,
)

_PANEL = REGISTER_BYTES  # rows: four registers of float32


class Panels(NamedTuple):
    """`n` rows as panels × coordinates × `_PANEL` rows, so that a panel stays in the L1 cache."""

    values: Floats
    n: int

    @classmethod
    def of(cls, Z: Floats) -> "Panels":
        panels = _padded(Z).reshape(-1, _PANEL, Z.shape[1])
        return cls(np.ascontiguousarray(panels.transpose(0, 2, 1)), len(Z))

    def lower_triangle(self, Z: Floats) -> Floats:
        """The matrix of the rows Z, which are these. What lies above its diagonal is not set."""
        out = np.empty((self.n, len(self.values) * _PANEL), np.float32)
        _fill_lower(Z, self.values, out)
        return out[:, : self.n]

    def product(self, Z: Floats, coefficients: Floats) -> Floats:
        """The kernel of Z with these rows, times their coefficients. No row affects another."""
        out = np.zeros((len(Z), coefficients.shape[1]))
        _add_products(Z, self.values, np.ascontiguousarray(_padded(coefficients).T), out)
        return out


def _padded(rows: Floats) -> Floats:
    filling = np.zeros((-len(rows) % _PANEL, rows.shape[1]), np.float32)
    return np.concatenate([rows, filling], dtype=np.float32)


@inner
def _two_lines(Z: Floats, first: int, second: int, panel: Floats) -> tuple[Any, Any]:
    """The kernel values of two rows of Z with a panel. Two sums hide each other's latency."""
    width = Z.shape[1]
    a = b = splat(0, load(panel, 0, 4))
    for at in range(width):
        values = load(panel, at * _PANEL, 4)
        apart = values - repeat(Z, first * width + at, values)
        a = fma(apart, apart, a)
        apart = values - repeat(Z, second * width + at, values)
        b = fma(apart, apart, b)
    factor = splat(-1 / math.log(2), a)
    return exp2_negative(square_root(a) * factor), exp2_negative(square_root(b) * factor)


@leaf
def _fill_lower(Z: Floats, panels: Floats, out: Floats) -> None:
    for number in range(len(panels)):
        for first in range(number * _PANEL, len(Z), 2):
            second = minimum(first + 1, len(Z) - 1)
            a, b = _two_lines(Z, first, second, panels[number])
            store(out, first * out.shape[1] + number * _PANEL, a)
            store(out, second * out.shape[1] + number * _PANEL, b)


@leaf
def _add_products(Z: Floats, panels: Floats, coefficients: Floats, out: Floats) -> None:
    for number in range(len(panels)):
        for first in range(0, len(Z), 2):
            second = minimum(first + 1, len(Z) - 1)
            a, b = _two_lines(Z, first, second, panels[number])
            for output in range(len(coefficients)):
                own = load(coefficients, output * coefficients.shape[1] + number * _PANEL, 4)
                out[first, output] += total(a * own)
                if second > first:
                    out[second, output] += total(b * own)
