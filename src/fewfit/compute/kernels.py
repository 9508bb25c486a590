"""Kernel blocks, and their products with weights, formed a tile at a time."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import helper, leaf
from fewfit.compute.rows import Rows
from fewfit.compute.simd import (
    REGISTER_BYTES,
    exp2_negative,
    fma,
    lanes,
    load,
    minimum,
    repeat,
    splat,
    store,
    transpose,
)
from fewfit.compute.threads import ThreadPool
from fewfit.compute.tiles import NARROW, Panel, layout_of, multiply, new_panel, pack

KINDS = ("rbf", "linear", "poly", "sigmoid")
RBF, LINEAR, POLY, SIGMOID = range(4)

PADDING = 2 * REGISTER_BYTES  # elements: a multiple of every panel's width
LINE_GROUP = REGISTER_BYTES // 2  # elements: a multiple of two registers' worth
_TWO_OVER_LN_2 = 2 / math.log(2)  # exp(-γ d²) = 2^(γ · this · -½ d²)
_VALUE_COST = 10  # one kernel value, beyond its dot product, in multiply-adds
# A long product is cut finely, so that a thread that comes late still gets its share.
_BRIEF_TASK, _MOST_TASKS_A_THREAD = 1e8, 16


class Kernel(NamedTuple):
    """exp(-γ‖x - z‖²), x·z, (γ x·z + coef0)^degree or tanh(γ x·z + coef0)."""

    kind: int
    gamma: float
    coef0: float = 0.0
    degree: int = 3


def new_lines(n_lines: int, n: int, dtype: DTypeLike, used: Floats | None = None) -> Floats:
    """Room for `fill_lines` to write so many lines of `n` values. Untouched lines cost nothing.

    It takes the memory of `used` lines if that will do, since the system must clear new memory.
    """
    # An odd number of cache lines apart, the lines of a square do not evict one another.
    stride, itemsize = (n + LINE_GROUP - 1) // LINE_GROUP * LINE_GROUP, np.dtype(dtype).itemsize
    stride += LINE_GROUP * (stride // LINE_GROUP % 2 == 0)
    size = (n_lines + LINE_GROUP) * stride
    space: Any = None if used is None else used.base
    if space is None or space.dtype != dtype or len(space) < size + LINE_GROUP:
        space = np.empty((size + LINE_GROUP) * (1 if used is None else 2), dtype)
    first = -space.ctypes.data // itemsize % LINE_GROUP
    return space[first : first + size].reshape(-1, stride)


def fill_lines(
    function: Kernel, rows: Rows, positions: Indices, out: Floats, threads: ThreadPool
) -> None:
    """Put K(the row at positions[k], all rows) in line k of `out`, which is from `new_lines`.

    The lines' ends become zero, and the next few lines may be overwritten.
    """

    def span(start: int, stop: int) -> None:
        panel = new_panel(rows, positions)
        write_lines(function, panel, rows, positions, start, stop, out, 0, False, layout_of(rows))

    threads.spans(
        span, rows.n, threads.step(rows.n, len(positions) * value_cost(rows) + 1, PADDING)
    )
    out[: len(positions), rows.n :] = 0


def block(function: Kernel, rows: Rows, threads: ThreadPool) -> Floats:
    """The kernel matrix of `rows`, laid out as by `fill_lines`, in half the time."""
    out = new_lines(rows.n, rows.n, rows.values.dtype)

    def span(start: int, stop: int) -> None:
        own = np.arange(start, stop)
        panel = new_panel(rows, own)
        write_lines(function, panel, rows, own, start, rows.n, out, 0, True, layout_of(rows))

    # The first lines are the longest, so several tasks for each thread even them out.
    step = threads.step(rows.n, rows.n * value_cost(rows) + 1, PADDING, tasks_a_thread=4)
    threads.spans(span, rows.n, step)
    out[:, rows.n :] = 0
    return out[: rows.n]


def times_vector(
    function: Kernel,
    rows: Rows,
    positions: Indices,
    centres: Rows,
    weights: Floats,
    threads: ThreadPool,
) -> Floats:
    """Σⱼ K(x, centreⱼ) · weightⱼ for each x at `positions`, in float64."""
    out = np.zeros(len(positions))
    weights = weights.astype(rows.values.dtype)

    def span(start: int, stop: int) -> None:
        own = positions[start:stop]
        panel = new_panel(rows, own)
        _times_vector(
            function, panel, rows, own, centres, weights, out[start:stop], layout_of(rows)
        )

    threads.spans(span, len(out), _step(len(out), centres, threads))
    return out


def times_matrix(
    function: Kernel,
    rows: Rows,
    positions: Indices,
    centres: Rows,
    weights: Matrix,
    threads: ThreadPool,
) -> Floats:
    """`times_vector` for each column of a CSR matrix of weights, sharing the kernel values."""
    if weights.shape[1] == 1:
        column = weights.toarray()[:, 0]
        return times_vector(function, rows, positions, centres, column, threads)[:, None]
    out = np.empty((len(positions), weights.shape[1]))
    csr = (
        weights.data.astype(rows.values.dtype),
        weights.indices.astype(np.int64),
        weights.indptr.astype(np.int64),
    )

    def span(start: int, stop: int) -> None:
        own = positions[start:stop]
        panel = new_panel(rows, own)
        sums = np.zeros((out.shape[1], panel.width), rows.values.dtype)
        _times_matrix(
            function, panel, rows, own, centres, csr, sums, out[start:stop], layout_of(rows)
        )

    threads.spans(span, len(out), _step(len(out), centres, threads))
    return out


def value_cost(rows: Rows) -> float:
    """The multiply-adds that one kernel value of these rows is worth."""
    return rows.cost * (1.5 if rows.is_sparse else 1) + _VALUE_COST


def _step(n: int, centres: Rows, threads: ThreadPool) -> int:
    cost = max(centres.n, 16) * value_cost(centres)
    tasks_a_thread = min(1 + int(n * cost / _BRIEF_TASK / threads.size), _MOST_TASKS_A_THREAD)
    return threads.step(n, cost, PADDING, tasks_a_thread)


@helper
def _fill_tile(
    function: Kernel, panel: Panel, centres: Rows, start: int, stop: int, layout: bool | None
) -> None:
    """Kernel values of the panel's rows with centres `start` to `stop`."""
    multiply(panel, centres, start, stop, layout)
    tile, size = panel.tile, (stop - start) * panel.width
    like = load(tile, 0, 4)  # four registers at a time hide the latency of a polynomial
    if function.kind == RBF:
        factor = splat(function.gamma * _TWO_OVER_LN_2, like)
        for at in range(0, size, lanes(tile, 4)):
            store(tile, at, exp2_negative(load(tile, at, 4) * factor))
    elif function.kind == POLY:
        for at in range(0, size, lanes(tile, 4)):
            base = fma(load(tile, at, 4), splat(function.gamma, like), splat(function.coef0, like))
            power = splat(1, like)
            for _ in range(function.degree):
                power = power * base
            store(tile, at, power)
    elif function.kind == SIGMOID:
        for at in range(np.uint64(size)):
            tile[at] = math.tanh(function.gamma * tile[at] + function.coef0)


@leaf
def write_lines(
    function: Kernel,
    panel: Panel,
    rows: Rows,
    positions: Indices,
    first_column: int,
    last_column: int,
    out: Floats,
    origin: int,
    mirror: bool,
    layout: bool | None,
) -> None:
    """Put K(the row at positions[k], row c) at `origin + k · stride + c` in `out`.

    Whole squares are written, so a few more lines and columns may be. With `mirror`, the positions
    are consecutive from `first_column`, and each fills its own line and its own column.
    """
    tile, width, side, stride = panel.tile, panel.width, lanes(panel.tile, 1), out.shape[1]
    for first in range(0, len(positions), width):
        count = pack(panel, rows, positions, first, layout)
        line = first + first_column * mirror
        for start in range(line if mirror else first_column, last_column, panel.height):
            stop = minimum(start + panel.height, last_column)
            _fill_tile(function, panel, rows, start, stop, layout)
            for lane in range(0, count, side):
                for column in range(start, stop, side):
                    square = (column - start) * width + lane
                    to = origin + (line + lane) * stride + column
                    transpose(tile, square, width, out, to, stride)
                for column in range(start, stop * mirror):
                    values = load(tile, (column - start) * width + lane, 1)
                    store(out, column * stride + line + lane, values)


@leaf
def _times_vector(
    function: Kernel,
    panel: Panel,
    rows: Rows,
    positions: Indices,
    centres: Rows,
    weights: Floats,
    out: Floats,
    layout: bool | None,
) -> None:
    tile, width = panel.tile, panel.width
    for first in range(0, len(positions), width):
        count = pack(panel, rows, positions, first, layout)
        for start in range(0, len(weights), panel.height):
            stop = minimum(start + panel.height, len(weights))
            _fill_tile(function, panel, centres, start, stop, layout)
            for lane in range(0, count, lanes(tile, NARROW)):
                a = b = c = d = splat(0, load(tile, 0, NARROW))
                for centre in range(start, stop):
                    values = load(tile, (centre - start) * width + lane, NARROW)
                    a, b, c, d = b, c, d, fma(values, repeat(weights, centre, a), a)
                store(tile, lane, (a + b) + (c + d))
            # Long sums are carried in float64, a tile at a time.
            for lane in range(np.uint64(count)):
                out[np.uint64(first) + lane] += tile[lane]


@leaf
def _times_matrix(
    function: Kernel,
    panel: Panel,
    rows: Rows,
    positions: Indices,
    centres: Rows,
    csr: Any,
    sums: Floats,
    out: Floats,
    layout: bool | None,
) -> None:
    weights, outputs, starts = csr
    tile, width, n = panel.tile, panel.width, len(centres.offsets)
    for first in range(0, len(positions), width):
        count = pack(panel, rows, positions, first, layout)
        for start in range(0, n, panel.height):
            stop = minimum(start + panel.height, n)
            _fill_tile(function, panel, centres, start, stop, layout)
            for centre in range(start, stop):
                for lane in range(0, count, lanes(tile, NARROW)):
                    values = load(tile, (centre - start) * width + lane, NARROW)
                    for entry in range(np.uint64(starts[centre]), np.uint64(starts[centre + 1])):
                        at, weight = outputs[entry] * width + lane, repeat(weights, entry, values)
                        store(sums, at, fma(values, weight, load(sums, at, NARROW)))
        for lane in range(np.uint64(count)):
            for output in range(np.uint64(out.shape[1])):
                out[np.uint64(first) + lane, output], sums[output, lane] = sums[output, lane], 0
