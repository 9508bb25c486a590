"""Dot products of many rows with a few, held in registers: the inner loop of all of fewfit.

The few rows are transposed into a *panel*, one row a SIMD lane. Each value of the many is then
broadcast and multiplied with a whole line of the panel, so no sum ever crosses lanes, a zero of
a sparse row costs nothing, and a row's result does not depend on its neighbours in the batch.
Eight registers of sums just hide the latency of two FMA units; the dense tile has room for twelve.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import helper, leaf
from fewfit.compute.rows import Rows
from fewfit.compute.simd import (
    REGISTER_BYTES,
    fma,
    lanes,
    load,
    minimum,
    prefetch,
    repeat,
    splat,
    store,
)

NARROW = 2  # registers across a dense panel; every panel's width is a multiple of this
_WIDE = 8  # registers across a sparse panel
_DEPTH = 6  # rows that meet a dense panel at once
_TILE_BYTES = 16 * 1024  # half of the smallest L1 cache in use
_CACHE_LINE = 64  # bytes


class Panel(NamedTuple):
    """Scratch space for one thread: up to `width` rows transposed, and a tile of products."""

    lines: Floats  # (features or slots, width), flat
    offsets: Floats  # (width,)
    slots: NDArray[np.uint32]  # sparse: where each column's line starts; line 0 is all zeros
    used: NDArray[np.int32]  # sparse: the columns that have a line, ended by -1
    tile: Floats  # (height, width), flat
    width: int
    height: int


def new_panel(rows: Rows, positions: Indices) -> Panel:
    """A panel with room for any of the rows at `positions`."""
    dtype, itemsize = rows.values.dtype, rows.values.itemsize
    width, n_lines, n_slots = NARROW * REGISTER_BYTES // itemsize, rows.n_features, 0
    if rows.is_sparse:
        lengths = rows.starts[1:][positions] - rows.starts[positions]
        width, n_slots = _WIDE * REGISTER_BYTES // itemsize, rows.n_features
        n_lines = 1 + min(rows.n_features, width * (lengths.max() if len(lengths) else 0))
    # A whole number of dense depths and of squares to transpose.
    unit = REGISTER_BYTES // itemsize * (1 if rows.is_sparse else _DEPTH)
    height = max(1, _TILE_BYTES // (width * itemsize * unit)) * unit
    used = np.full(n_lines + 1, -1, np.int32)
    # One allocation, cut so that no vector straddles two cache lines.
    space = np.zeros((n_lines + height + 2) * width + _CACHE_LINE // itemsize, dtype)
    space = space[-np.int64(space.ctypes.data) % _CACHE_LINE // itemsize :]
    offsets, lines = space[:width], space[width : (n_lines + 1) * width]
    tile = space[(n_lines + 1) * width : (n_lines + 1 + height) * width]
    return Panel(lines, offsets, np.zeros(n_slots, np.uint32), used, tile, width, height)


def layout_of(rows: Rows) -> bool | None:
    """True for sparse rows. For dense ones None, which Numba sees, and skips the sparse code."""
    return rows.is_sparse or None


@helper
def pack(panel: Panel, rows: Rows, positions: Indices, first: int, layout: bool | None) -> int:
    """Put the rows at the positions from `first` on into the panel, as many as fit; count them."""
    count = minimum(panel.width, len(positions) - first)
    if layout is None:
        _pack_dense(panel, rows, positions, first, count)
    else:
        _pack_sparse(panel, rows, positions, first, count)
    return count


@helper
def multiply(panel: Panel, rows: Rows, start: int, stop: int, layout: bool | None) -> None:
    """Fill the tile for up to `panel.height` rows.

    `tile[(row - start) * width + lane]` becomes the dot product of that row and that lane, plus
    both their offsets. Lanes that were not packed hold finite values of no meaning.
    """
    if layout is None:
        _multiply_dense(panel, rows, start, stop)
    else:
        _multiply_sparse(panel, rows, start, stop)


@helper
def _pack_dense(panel: Panel, rows: Rows, positions: Indices, first: int, count: int) -> None:
    """`pack`, for `count` positions from `first` on."""
    lines, values, width = panel.lines, rows.values, np.uint64(panel.width)
    for lane in range(np.uint64(count)):
        row = np.uint64(positions[np.uint64(first) + lane])
        panel.offsets[lane], start = rows.offsets[row], row * np.uint64(rows.n_features)
        for feature in range(np.uint64(rows.n_features)):
            lines[feature * width + lane] = values[start + feature]


@helper
def _pack_sparse(panel: Panel, rows: Rows, positions: Indices, first: int, count: int) -> None:
    """As `_pack_dense`. Only the columns that these rows use get a line."""
    lines, slots, used, n_used = panel.lines, panel.slots, panel.used, 0
    while used[n_used] >= 0:
        store(lines, slots[used[n_used]], splat(0, load(lines, 0, _WIDE)))
        slots[used[n_used]] = 0
        n_used += 1
    n_used = 0
    for lane in range(np.uint64(count)):
        row = np.uint64(positions[np.uint64(first) + lane])
        panel.offsets[lane] = rows.offsets[row]
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + np.uint64(1)])):
            column = np.uint32(rows.columns[entry])
            if slots[column] == 0:
                used[n_used] = column
                n_used += 1
                slots[column] = n_used * panel.width
            lines[slots[column] + lane] = rows.values[entry]
    used[n_used] = -1


@helper
def _multiply_sparse(panel: Panel, rows: Rows, start: int, stop: int) -> None:
    """`multiply`, one row at a time."""
    lines, slots, starts, columns = panel.lines, panel.slots, rows.starts, rows.columns
    for row in range(np.uint64(start), np.uint64(stop)):
        sums = load(panel.offsets, 0, _WIDE)
        sums = sums + splat(rows.offsets[row], sums)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
            line = load(lines, slots[np.uint32(columns[entry])], _WIDE)
            sums = fma(splat(rows.values[entry], line), line, sums)
        store(panel.tile, (np.int64(row) - start) * lanes(lines, _WIDE), sums)


@helper
def _multiply_dense(panel: Panel, rows: Rows, start: int, stop: int) -> None:
    """`multiply`, `_DEPTH` rows at a time."""
    lines, tile, values, offsets = panel.lines, panel.tile, rows.values, rows.offsets
    base, width, n_features = load(panel.offsets, 0, NARROW), lanes(values, NARROW), rows.n_features
    for a in range(start, stop, _DEPTH):
        # Past the end the last row is done again: the tile's height is a multiple of the depth.
        b, c, d = minimum(a + 1, stop - 1), minimum(a + 2, stop - 1), minimum(a + 3, stop - 1)
        e, f = minimum(a + 4, stop - 1), minimum(a + 5, stop - 1)
        sum_a, sum_b = base + repeat(offsets, a, base), base + repeat(offsets, b, base)
        sum_c, sum_d = base + repeat(offsets, c, base), base + repeat(offsets, d, base)
        sum_e, sum_f = base + repeat(offsets, e, base), base + repeat(offsets, f, base)
        for column in range(n_features):
            # The processor does not foresee six short streams, so fetch the next six as one.
            prefetch(values, (a + _DEPTH) * n_features + _DEPTH * column)
            line = load(lines, column * width, NARROW)
            sum_a = fma(repeat(values, a * n_features + column, base), line, sum_a)
            sum_b = fma(repeat(values, b * n_features + column, base), line, sum_b)
            sum_c = fma(repeat(values, c * n_features + column, base), line, sum_c)
            sum_d = fma(repeat(values, d * n_features + column, base), line, sum_d)
            sum_e = fma(repeat(values, e * n_features + column, base), line, sum_e)
            sum_f = fma(repeat(values, f * n_features + column, base), line, sum_f)
        at = (a - start) * width
        store(tile, at, sum_a)
        store(tile, at + width, sum_b)
        store(tile, at + 2 * width, sum_c)
        store(tile, at + 3 * width, sum_d)
        store(tile, at + 4 * width, sum_e)
        store(tile, at + 5 * width, sum_f)


def fill_products(rows: Rows, first: int, last: int, others: Rows, out: Floats) -> None:
    """Put the tile value of each row from `first` to `last` and each other at `out[row, other]`."""
    positions = np.arange(others.n)
    panel = new_panel(others, positions)
    _fill_products(panel, others, positions, rows, first, last, out, layout_of(others))


@leaf
def _fill_products(
    panel: Panel,
    others: Rows,
    positions: Indices,
    rows: Rows,
    first: int,
    last: int,
    out: Floats,
    layout: bool | None,
) -> None:
    tile, width = panel.tile, panel.width
    for base in range(0, len(positions), width):
        pack(panel, others, positions, base, layout)
        for start in range(first, last, panel.height):
            stop = min(start + panel.height, last)
            multiply(panel, rows, start, stop, layout)
            for row in range(start, stop):
                if base + width > len(positions):
                    for lane in range(len(positions) - base):
                        out[row, base + lane] = tile[(row - start) * width + lane]
                    continue
                for lane in range(0, width, lanes(tile, NARROW)):
                    values = load(tile, (row - start) * width + lane, NARROW)
                    store(out, row * out.shape[1] + base + lane, values)
