"""Finding rows that are equal, so that one weighted row can stand for them."""

from itertools import count

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Indices, Matrix
from fewfit.compute.jit import leaf
from fewfit.compute.rows import as_rows

Words = NDArray[np.uint32]
Keys = NDArray[np.uint64]

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


def distinct_rows(X: Matrix, codes: Indices) -> tuple[Indices, Indices]:
    """The first of each set of rows equal in features and in `codes`, and each row's set.

    Rows are grouped by a hash of their bits, and then compared with the first of their group.
    """
    rows, n = as_rows(X, X.dtype, distances=False), len(codes)
    parts = [(rows.values.view(np.uint32), rows.starts * (X.dtype.itemsize // 4))]
    if rows.is_sparse:
        parts.append((rows.columns.view(np.uint32), rows.starts))
    for seed in count(1):  # a second round is needed only if two 64-bit hashes collide
        keys = codes.astype(np.uint64)
        for words, starts in parts:
            _hash(words, starts, np.uint64(seed), keys)
        twins = first_with_key(keys)
        if all(_all_equal(*part, twins) for part in parts) and (codes[twins] == codes).all():
            break
    is_first = twins == np.arange(n)
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[twins]


def first_with_key(keys: Keys) -> Indices:
    """For each of these well-mixed keys, the first position that has it."""
    twins = np.empty(len(keys), np.int64)
    _first_with_key(keys, np.full(2 << len(keys).bit_length(), -1, np.int32), twins)
    return twins


@leaf
def _hash(words: Words, starts: Indices, seed: np.uint64, keys: Keys) -> None:
    """Mix each row's words into its key."""
    for row in range(len(keys)):
        key, first = keys[row] * _MIXER, np.uint64(starts[row])
        for at in range(np.uint64(starts[row + 1]) - first):
            # The terms are independent, so the processor overlaps them.
            term = (words[first + at] ^ (at + seed) * _MIXER) * _MIXER
            key += (term ^ term >> np.uint64(29)) * _MIXER
        keys[row] = key


@leaf
def _first_with_key(keys: Keys, table: NDArray[np.int32], twins: Indices) -> None:
    """For each row, the first with its key. `table` is an open-addressing table of rows."""
    mask = np.uint64(len(table) - 1)
    for row in range(len(keys)):
        slot = keys[row] >> np.uint64(32) & mask
        while table[slot] >= 0 and keys[table[slot]] != keys[row]:
            slot = slot + np.uint64(1) & mask
        twins[row] = table[slot] = row if table[slot] < 0 else table[slot]


@leaf
def _all_equal(words: Words, starts: Indices, twins: Indices) -> bool:
    """Whether each row has the words of its twin."""
    same = True
    for row in range(len(twins)):
        first, other, length = starts[row], starts[twins[row]], starts[row + 1] - starts[row]
        if starts[twins[row] + 1] - other != length:
            return False
        for at in range(np.uint64(length * (first != other))):
            same &= words[np.uint64(first) + at] == words[np.uint64(other) + at]
    return same
