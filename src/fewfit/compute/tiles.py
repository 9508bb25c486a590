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
from fewfit.compute.jit import kernel, leaf
from fewfit.compute.rows import Rows
from fewfit.compute.simd import fma, lanes, load, splat, store

NARROW = 2  # registers across a dense panel; every panel's width is a multiple of this
_WIDE = 8  # registers across a sparse panel
_DEPTH = 6  # rows that meet a dense panel at once
_TILE_BYTES = 16 * 1024  # half of the smallest L1 cache in use


class Panel(NamedTuple):
    """Scratch space for one thread: up to `width` rows transposed, and a tile of products."""

    lines: Floats  # (features or slots, width), flat
    offsets: Floats  # (width,)
    slots: NDArray[np.uint32]  # sparse: where each column's line starts; line 0 is all zeros
    used: NDArray[np.int32]  # sparse: the columns that have a line, ended by -1
    tile: Floats  # (height, width), flat
    width: int
    height: int


@kernel
def new_panel(rows: Rows, positions: Indices) -> Panel:
    """A panel with room for any of the rows at `positions`."""
    dtype = rows.values.dtype
    width, n_lines, n_slots = lanes(rows.values, NARROW), rows.n_features, 0
    if rows.is_sparse:
        longest = 0
        for row in positions:
            longest = max(longest, rows.starts[row + 1] - rows.starts[row])
        width, n_slots = lanes(rows.values, _WIDE), rows.n_features
        n_lines = 1 + min(rows.n_features, width * longest)
    height = _TILE_BYTES // (width * rows.values.itemsize)
    height -= 0 if rows.is_sparse else height % _DEPTH
    used = np.empty(n_lines + 1, np.int32)
    used[0] = -1
    lines, tile = np.zeros(n_lines * width, dtype), np.empty(height * width, dtype)
    return Panel(
        lines, np.zeros(width, dtype), np.zeros(n_slots, np.uint32), used, tile, width, height
    )


@leaf
def pack(panel: Panel, rows: Rows, positions: Indices) -> None:
    """Put the rows at up to `panel.width` positions into the panel's first lanes."""
    lines, slots, used, values = panel.lines, panel.slots, panel.used, rows.values
    width = np.uint64(panel.width)
    count = 0
    while used[count] >= 0:
        store(lines, slots[used[count]], splat(0, load(lines, 0, _WIDE)))
        slots[used[count]] = 0
        count += 1
    count = 0
    for lane in range(np.uint64(len(positions))):
        row = positions[lane]
        panel.offsets[lane] = rows.offsets[row]
        first, last = np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])
        if not rows.is_sparse:
            for feature in range(last - first):
                lines[feature * width + lane] = values[first + feature]
            continue
        for entry in range(first, last):
            column = np.uint64(rows.columns[entry])
            if slots[column] == 0:
                used[count] = column
                count += 1
                slots[column] = count * panel.width
            lines[slots[column] + lane] = values[entry]
    used[count] = -1


@leaf
def multiply(panel: Panel, rows: Rows, start: int, stop: int) -> None:
    """Fill the tile for up to `panel.height` rows.

    `tile[(row - start) * width + lane]` becomes the dot product of that row and that lane, plus
    both their offsets. Lanes that were not packed hold finite values of no meaning.
    """
    lines, tile, values, offsets = panel.lines, panel.tile, rows.values, rows.offsets
    if rows.is_sparse:
        slots, starts, columns = panel.slots, rows.starts, rows.columns
        for row in range(start, stop):
            sums = load(panel.offsets, 0, _WIDE)
            sums = sums + splat(offsets[row], sums)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                line = load(lines, slots[np.uint32(columns[entry])], _WIDE)
                sums = fma(splat(values[entry], line), line, sums)
            store(tile, (row - start) * panel.width, sums)
        return
    base, width = load(panel.offsets, 0, NARROW), lanes(values, NARROW)
    n_features = np.uint64(rows.n_features)
    last = np.uint64(stop - 1)
    for row in range(np.uint64(start), np.uint64(stop), np.uint64(_DEPTH)):
        # Past the end the last row is done again: the tile's height is a multiple of the depth.
        a, b, c = row, min(row + np.uint64(1), last), min(row + np.uint64(2), last)
        d, e = min(row + np.uint64(3), last), min(row + np.uint64(4), last)
        f = min(row + np.uint64(5), last)
        sum_a, sum_b = base + splat(offsets[a], base), base + splat(offsets[b], base)
        sum_c, sum_d = base + splat(offsets[c], base), base + splat(offsets[d], base)
        sum_e, sum_f = base + splat(offsets[e], base), base + splat(offsets[f], base)
        for column in range(n_features):
            narrow = load(lines, np.int64(column) * width, NARROW)
            sum_a = fma(splat(values[a * n_features + column], base), narrow, sum_a)
            sum_b = fma(splat(values[b * n_features + column], base), narrow, sum_b)
            sum_c = fma(splat(values[c * n_features + column], base), narrow, sum_c)
            sum_d = fma(splat(values[d * n_features + column], base), narrow, sum_d)
            sum_e = fma(splat(values[e * n_features + column], base), narrow, sum_e)
            sum_f = fma(splat(values[f * n_features + column], base), narrow, sum_f)
        at = (np.int64(row) - start) * width
        store(tile, at, sum_a)
        store(tile, at + width, sum_b)
        store(tile, at + 2 * width, sum_c)
        store(tile, at + 3 * width, sum_d)
        store(tile, at + 4 * width, sum_e)
        store(tile, at + 5 * width, sum_f)
