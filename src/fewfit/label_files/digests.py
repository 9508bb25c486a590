"""A 64-bit digest of each row, by which a store recognises its data.

The hash is FNV-1a over each cell's bytes and length. It is part of the store's format.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from fewfit.compute.jit import kernel
from fewfit.label_files.store import Digests
from fewfit.tables import Table

_BASIS, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_BLOCK_CELLS = 1 << 22


def row_digests(table: Table) -> Digests:
    digests = np.full(len(table), _BASIS)
    for column in table.columns:
        text = table.text(column).fill_null("").cast(pa.large_string()).combine_chunks()
        _, offsets, data = text.buffers()
        _mix(digests, np.frombuffer(offsets, np.int64)[text.offset :], data or b"")
    matrix = table.matrix
    if sparse.issparse(matrix):
        for values in matrix.indices.astype("<i8"), matrix.data.astype("<f8"):
            _mix(digests, 8 * matrix.indptr.astype(np.int64), values)
    elif matrix is not None:
        step = max(1, _BLOCK_CELLS // matrix.shape[1])
        for start in range(0, len(matrix), step):
            block = np.ascontiguousarray(matrix[start : start + step], "<f4")
            _mix(digests[start : start + step], block[0].nbytes * np.arange(len(block) + 1), block)
    return digests


def _mix(digests: Digests, offsets: Any, data: Any) -> None:
    # Read-only views give the kernel one signature, whoever owns the memory.
    views = np.frombuffer(offsets, np.int64), np.frombuffer(data, np.uint8)
    for view in views:
        view.flags.writeable = False
    _mix_bytes(digests, *views)


@kernel
def _mix_bytes(digests: Digests, offsets: Any, data: Any) -> None:
    for row in range(len(digests)):
        digest = digests[row]
        for byte in data[offsets[row] : offsets[row + 1]]:
            digest = (digest ^ np.uint64(byte)) * _PRIME
        digests[row] = (digest ^ np.uint64(offsets[row + 1] - offsets[row])) * _PRIME
