"""Kernel blocks, and their products with weights, formed a tile at a time."""

import math
from typing import Any, NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.jit import kernel, leaf
from fewfit.compute.rows import Rows
from fewfit.compute.simd import REGISTER_BYTES, exp2_negative, fma, lanes, load, splat, store
from fewfit.compute.threads import ThreadPool
from fewfit.compute.tiles import NARROW, Panel, multiply, new_panel, pack

KINDS = ("rbf", "linear", "poly", "sigmoid")
RBF, LINEAR, POLY, SIGMOID = range(4)

PADDING = 2 * REGISTER_BYTES  # elements: a multiple of every panel's width
_VALUE_COST = 10  # one kernel value, beyond its dot product, in multiply-adds


class Kernel(NamedTuple):
    """exp(-γ‖x - z‖²), x·z, (γ x·z + coef0)^degree or tanh(γ x·z + coef0)."""

    kind: int
    gamma: float
    coef0: float = 0.0
    degree: int = 3


def block(function: Kernel, rows: Rows, pool: ThreadPool) -> Floats:
    """The kernel matrix of `rows`, with zeros that pad each line to a multiple of PADDING."""
    out = np.empty((rows.n, rows.n + -rows.n % PADDING), rows.values.dtype)
    # The first columns are the longest, so several tasks for each thread even them out.
    step = pool.step(rows.n, rows.n * value_cost(rows) + 1, PADDING, tasks_a_thread=4)
    pool.spans(lambda start, stop: _block(function, rows, start, stop, out), rows.n, step)
    out[:, rows.n :] = 0
    return out


def times_vector(
    function: Kernel,
    rows: Rows,
    positions: Indices,
    sources: Rows,
    weights: Floats,
    pool: ThreadPool,
) -> Floats:
    """Σⱼ K(x, sourceⱼ) · weightⱼ for each x at `positions`, in float64."""
    out = np.zeros(len(positions))
    weights = weights.astype(rows.values.dtype)

    def span(start: int, stop: int) -> None:
        _times_vector(function, rows, positions[start:stop], sources, weights, out[start:stop])

    pool.spans(span, len(out), _step(len(out), sources, pool))
    return out


def times_matrix(
    function: Kernel,
    rows: Rows,
    positions: Indices,
    sources: Rows,
    weights: Matrix,
    pool: ThreadPool,
) -> Floats:
    """`times_vector` for each column of a CSR matrix of weights, sharing the kernel values."""
    if weights.shape[1] == 1:
        column = weights.toarray()[:, 0]
        return times_vector(function, rows, positions, sources, column, pool)[:, None]
    out = np.empty((len(positions), weights.shape[1]))
    csr = (
        weights.data.astype(rows.values.dtype),
        weights.indices.astype(np.int64),
        weights.indptr.astype(np.int64),
    )

    def span(start: int, stop: int) -> None:
        _times_matrix(function, rows, positions[start:stop], sources, csr, out[start:stop])

    pool.spans(span, len(out), _step(len(out), sources, pool))
    return out


def value_cost(rows: Rows) -> float:
    """The multiply-adds that one kernel value of these rows is worth."""
    return rows.cost * (1.5 if rows.is_sparse else 1) + _VALUE_COST


def _step(n: int, sources: Rows, pool: ThreadPool) -> int:
    return pool.step(n, max(sources.n, 16) * value_cost(sources), PADDING)


@leaf
def _fill_tile(function: Kernel, panel: Panel, sources: Rows, start: int, stop: int) -> None:
    """Kernel values of the panel's rows with sources `start` to `stop`."""
    multiply(panel, sources, start, stop)
    tile, size = panel.tile, (stop - start) * panel.width
    like = load(tile, 0, NARROW)
    if function.kind == RBF:
        # Four registers at a time hide the latency of the polynomial.
        factor = splat(2 * function.gamma / math.log(2), load(tile, 0, 4))
        for at in range(0, size, lanes(tile, 4)):
            store(tile, at, exp2_negative(load(tile, at, 4) * factor))
    elif function.kind == POLY:
        for at in range(0, size, lanes(tile, NARROW)):
            base = fma(
                load(tile, at, NARROW), splat(function.gamma, like), splat(function.coef0, like)
            )
            power = splat(1, like)
            for _ in range(function.degree):
                power = power * base
            store(tile, at, power)
    elif function.kind == SIGMOID:
        for at in range(size):
            tile[at] = math.tanh(function.gamma * tile[at] + function.coef0)


@kernel
def _block(function: Kernel, rows: Rows, first: int, last: int, out: Floats) -> None:
    """Columns `first` to `last` from the diagonal down, and their mirror image."""
    positions = np.arange(first, last)
    panel, n = new_panel(rows, positions), len(rows.offsets)
    tile, width = panel.tile, panel.width
    for column in range(first, last, width):
        pack(panel, rows, positions[column - first : column - first + width])
        for start in range(column, n, panel.height):
            stop = min(start + panel.height, n)
            _fill_tile(function, panel, rows, start, stop)
            for row in range(start, stop):
                for lane in range(0, width, lanes(tile, NARROW)):
                    values = load(tile, (row - start) * width + lane, NARROW)
                    store(out, row * out.shape[1] + column + lane, values)
            for lane in range(min(width, n - column)):
                line = out[column + lane, start:stop]
                for at in range(np.uint64(stop - start)):
                    line[at] = tile[at * np.uint64(width) + np.uint64(lane)]


@kernel
def _times_vector(
    function: Kernel, rows: Rows, positions: Indices, sources: Rows, weights: Floats, out: Floats
) -> None:
    panel = new_panel(rows, positions)
    tile, width = panel.tile, panel.width
    for first in range(0, len(positions), width):
        packed = positions[first : first + width]
        pack(panel, rows, packed)
        for start in range(0, len(weights), panel.height):
            stop = min(start + panel.height, len(weights))
            _fill_tile(function, panel, sources, start, stop)
            for lane in range(0, width, lanes(tile, NARROW)):
                a = b = c = d = splat(0, load(tile, 0, NARROW))
                for source in range(start, stop):
                    values = load(tile, (source - start) * width + lane, NARROW)
                    a, b, c, d = b, c, d, fma(values, splat(weights[np.uint64(source)], a), a)
                store(tile, lane, (a + b) + (c + d))
            # Long sums are carried in float64, a tile at a time.
            for lane in range(np.uint64(len(packed))):
                out[np.uint64(first) + lane] += tile[lane]


@kernel
def _times_matrix(
    function: Kernel, rows: Rows, positions: Indices, sources: Rows, csr: Any, out: Floats
) -> None:
    weights, outputs, starts = csr
    panel, n = new_panel(rows, positions), len(sources.offsets)
    tile, width = panel.tile, panel.width
    for first in range(0, len(positions), width):
        packed = positions[first : first + width]
        pack(panel, rows, packed)
        sums = np.zeros(out.shape[1] * width, tile.dtype)
        for start in range(0, n, panel.height):
            stop = min(start + panel.height, n)
            _fill_tile(function, panel, sources, start, stop)
            for source in range(start, stop):
                for lane in range(0, width, lanes(tile, NARROW)):
                    values = load(tile, (source - start) * width + lane, NARROW)
                    for entry in range(np.uint64(starts[source]), np.uint64(starts[source + 1])):
                        at = outputs[entry] * width + lane
                        weight = splat(weights[entry], values)
                        store(sums, at, fma(values, weight, load(sums, at, NARROW)))
        for lane in range(len(packed)):
            for output in range(out.shape[1]):
                out[first + lane, output] = sums[output * width + lane]
