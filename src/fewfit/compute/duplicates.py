"""Finding rows that are equal, so that one weighted row can stand for them."""

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Indices, Matrix
from fewfit.compute.jit import kernel
from fewfit.compute.rows import as_rows

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def distinct_rows(X: Matrix, codes: Indices) -> tuple[Indices, Indices]:
    """The first of each set of rows equal in features and in `codes`, and each row's set."""
    rows = as_rows(X, X.dtype, distances=False)
    starts = rows.starts * (X.dtype.itemsize // 4)
    return _group(rows.values.view(np.uint32), starts, rows.columns, rows.starts, codes)


@kernel
def _group(
    words: NDArray[np.uint32],
    starts: Indices,
    columns: NDArray[np.int32],
    column_starts: Indices,
    codes: Indices,
) -> tuple[Indices, Indices]:
    """An open-addressing hash table of the rows' bits."""
    n, bits = len(codes), 4
    while 1 << bits < 2 * n:
        bits += 1
    table = np.full(1 << bits, -1, np.int32)
    keys, firsts, groups = np.empty(n, np.uint64), np.empty(n, np.int64), np.empty(n, np.int64)
    count = 0
    for row in range(n):
        key = np.uint64(codes[row])
        own = words[starts[row] : starts[row + 1]]
        own_columns = columns[column_starts[row] : column_starts[row + 1]]
        for at in range(len(own)):
            # The terms are independent, so this loop vectorises.
            term = (own[at] ^ np.uint64(at) * _MIXER) * _MIXER
            key += (term ^ term >> np.uint64(29)) * _MIXER
        for column in own_columns:
            key = (key ^ np.uint64(column)) * _MIXER
        slot = np.int64(key * _MIXER >> np.uint64(64 - bits))
        while table[slot] >= 0:
            group = table[slot]
            other = firsts[group]
            same = keys[group] == key and codes[other] == codes[row]
            same = same and starts[other + 1] - starts[other] == len(own)
            for at in range(len(own) if same else 0):
                same &= own[at] == words[starts[other] + at]
            for at in range(len(own_columns) if same else 0):
                same &= own_columns[at] == columns[column_starts[other] + at]
            if same:
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = count
            keys[count], firsts[count] = key, row
            count += 1
        groups[row] = table[slot]
    return firsts[:count], groups
