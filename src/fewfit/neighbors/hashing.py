"""p-stable hashing: h(x) = ⌊(a·x + b) / r⌋ with a ~ N(0, I) and b ~ U[0, r).

A table's key is several such values, mixed into one number. A row's *sketch* keeps some of the same
projections more finely, a byte each, and gives a cheap estimate of distances between near rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Matrix
from fewfit.compute.jit import compiled
from fewfit.compute.rows import RowFormat, Rows
from fewfit.compute.tiles import Panel, layout_of, multiply, new_panel

Keys = NDArray[np.uint32]
Sketches = NDArray[np.int8]

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_SPARSE_LINES = 4096  # further columns of sparse data reuse these weights, which bounds memory
_SKETCH_BITS = 6  # a bucket is 2⁶ steps wide, so a byte wraps around after four buckets
_FARTHEST_STEP = np.float32(2**30)


class Hashing(NamedTuple):
    """The settings of an index. With its rows, they determine its tables."""

    width: float  # r
    key_length: int
    n_tables: int
    n_candidates: int  # rows that a query considers
    sketch_length: int
    n_tuned: int  # the leading rows from which all this was chosen
    seed: int

    @property
    def sketch_step(self) -> float:
        return self.width / (1 << _SKETCH_BITS)


class Hashed(NamedTuple):
    keys: Keys  # a line for each row, a column for each table
    sketches: Sketches


class Hasher:
    """The hash functions of every table."""

    def __init__(self, X: Matrix, hashing: Hashing) -> None:
        self._hashing = hashing
        self._layout = RowFormat.of(X[: hashing.n_tuned])._replace(distances=False)
        panel = new_panel(self._layout.rows(X[:1], np.float32), np.arange(1))
        n_lines = min(X.shape[1], _SPARSE_LINES) if self._layout.is_sparse else X.shape[1]
        slots = np.arange(len(panel.slots)) % n_lines * panel.width
        self._panel = panel._replace(slots=slots.astype(np.uint32))

        # RandomState's stream is frozen, so a saved index hashes alike under any NumPy or CPU.
        random = np.random.RandomState(hashing.seed)
        n_hashes = hashing.key_length * hashing.n_tables
        n_panels = math.ceil(n_hashes / panel.width)
        shifts = np.resize(random.uniform(0, 1 << _SKETCH_BITS, n_hashes), (n_panels, panel.width))
        weights = random.standard_normal((n_hashes, n_lines)) / hashing.sketch_step
        weights = np.resize(weights, (n_panels, panel.width, n_lines)).transpose(0, 2, 1)
        self._shifts = shifts.astype(np.float32)
        self._weights = np.ascontiguousarray(weights, np.float32).reshape(n_panels, -1)

    def hash(self, X: Matrix) -> Hashed:
        rows, hashing = self._layout.rows(X, np.float32), self._hashing
        out = Hashed(
            np.empty((rows.n, hashing.n_tables), np.uint32),
            np.empty((rows.n, hashing.sketch_length), np.int8),
        )
        layout = layout_of(rows)
        _hash(rows, self._panel, self._weights, self._shifts, hashing.key_length, out, layout)
        return out


@compiled
def _hash(
    rows: Rows,
    like: Panel,
    weights: Floats,
    shifts: Floats,
    key_length: int,
    out: Hashed,
    layout: bool | None,
) -> None:
    """The weights are the panels here, so that a lone query still fills every lane."""
    width, height, tile, (keys, sketches) = like.width, like.height, np.empty_like(like.tile), out
    steps = np.empty((min(height, len(keys)), shifts.size), np.int32)
    for start in range(0, len(keys), height):
        count = min(height, len(keys) - start)
        for part in range(len(weights)):
            panel = Panel(weights[part], shifts[part], like.slots, like.used, tile, width, height)
            multiply(panel, rows, start, start + count, layout)
            for row in range(count):
                for lane in range(np.uint64(width)):
                    value = tile[np.uint64(row * width) + lane]
                    value = value if abs(value) < _FARTHEST_STEP else _FARTHEST_STEP
                    steps[row, np.uint64(part * width) + lane] = np.int32(np.floor(value))
        for row in range(count):
            for at in range(sketches.shape[1]):
                sketches[start + row, at] = np.int8(steps[row, at])
            for table in range(keys.shape[1]):
                key = np.uint64(0)
                for at in range(np.uint64(table * key_length), np.uint64((table + 1) * key_length)):
                    key = (key + np.uint64(steps[row, at] >> _SKETCH_BITS)) * _MIXER
                keys[start + row, table] = key >> np.uint64(32)
