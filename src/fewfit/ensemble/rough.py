"""The rough kernel exp(-‖z - z′‖), summed from differences.

Norms and a dot product would cancel for close rows, where the square root magnifies the error.
"""

import math
from typing import Any

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.compute.jit import inner, leaf
from fewfit.compute.panels import PANEL, as_panels, padded
from fewfit.compute.simd import (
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


def lower_triangle(Z: Floats) -> Floats:
    """The kernel matrix of the rows Z. What lies above its diagonal is not set."""
    panels = as_panels(Z)
    out = np.empty((len(Z), len(panels) * PANEL), np.float32)
    _fill_lower(Z, panels, out)
    return out[:, : len(Z)]


def product(Z: Floats, panels: Floats, coefficients: Floats) -> Floats:
    """The kernel of Z with the panels' rows, times their coefficients. No row affects another."""
    out = np.zeros((len(Z), coefficients.shape[1]))
    _add_products(Z, panels, np.ascontiguousarray(padded(coefficients).T), out)
    return out


@inner
def _two_lines(Z: Floats, first: int, second: int, panel: Floats) -> tuple[Any, Any]:
    """The kernel values of two rows of Z with a panel. Two sums hide each other's latency."""
    width = Z.shape[1]
    a = b = splat(0, load(panel, 0, 4))
    for at in range(width):
        values = load(panel, at * PANEL, 4)
        apart = values - repeat(Z, first * width + at, values)
        a = fma(apart, apart, a)
        apart = values - repeat(Z, second * width + at, values)
        b = fma(apart, apart, b)
    factor = splat(-1 / math.log(2), a)
    return exp2_negative(square_root(a) * factor), exp2_negative(square_root(b) * factor)


@leaf
def _fill_lower(Z: Floats, panels: Floats, out: Floats) -> None:
    for number in range(len(panels)):
        for first in range(number * PANEL, len(Z), 2):
            second = minimum(first + 1, len(Z) - 1)
            a, b = _two_lines(Z, first, second, panels[number])
            store(out, first * out.shape[1] + number * PANEL, a)
            store(out, second * out.shape[1] + number * PANEL, b)


@leaf
def _add_products(Z: Floats, panels: Floats, coefficients: Floats, out: Floats) -> None:
    for number in range(len(panels)):
        for first in range(0, len(Z), 2):
            second = minimum(first + 1, len(Z) - 1)
            a, b = _two_lines(Z, first, second, panels[number])
            for output in range(len(coefficients)):
                own = load(coefficients, output * coefficients.shape[1] + number * PANEL, 4)
                out[first, output] += total(a * own)
                if second > first:
                    out[second, output] += total(b * own)
