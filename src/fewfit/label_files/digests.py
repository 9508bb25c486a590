"""Digests of a table's rows and columns, by which a store recognises its data.

They are part of the store's format. A row's is the 64-bit FNV-1a hash of each cell's bytes and
length; a column's is BLAKE2b of its cells' lengths and then their bytes.
"""

import hashlib
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from fewfit.compute.jit import compiled
from fewfit.tables import Table, stored_text

_BASIS, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_BLOCK_CELLS = 1 << 22  # of a memory-mapped matrix, copied at a time

Digests = NDArray[np.uint64]


class DataDigest(NamedTuple):
    rows: Digests
    columns: dict[str, str] | None
    """By name, in the table's order. None in a store of version 1, which did not keep them."""
    contents: Digests | None = None
    """Of each row without the columns that only name it. None in a store before version 3."""
    files: list[str] | None = None
    """A folder's images, for messages to name. None in a store before version 4."""


def digest_of(table: Table) -> DataDigest:
    rows, columns = np.full(len(table), _BASIS), {}
    for name in table.columns:
        text = stored_text(table.cells[name]).fill_null("")
        text = text.cast(pa.large_string()).combine_chunks()
        _, offsets, data = text.buffers()
        offsets = np.frombuffer(offsets, np.int64)[text.offset :][: len(text) + 1]
        _mix(rows, offsets, data or b"")
        column = hashlib.blake2b(np.diff(offsets).astype("<i8").data, digest_size=8)
        column.update(memoryview(data or b"")[offsets[0] : offsets[-1]])
        columns[name] = column.hexdigest()
    matrix = table.matrix
    if sparse.issparse(matrix):
        for values in matrix.indices.astype("<i8"), matrix.data.astype("<f8"):
            _mix(rows, 8 * matrix.indptr.astype(np.int64), values)
    elif matrix is not None:
        step = max(1, _BLOCK_CELLS // matrix.shape[1])
        for start in range(0, len(matrix), step):
            block = np.ascontiguousarray(matrix[start : start + step], "<f4")
            _mix(rows[start : start + step], block[0].nbytes * np.arange(len(block) + 1), block)
    return DataDigest(rows, columns)


def _mix(digests: Digests, offsets: Any, data: Any) -> None:
    # Read-only views give the compiled function one signature, whoever owns the memory.
    views = np.frombuffer(offsets, np.int64), np.frombuffer(data, np.uint8)
    for view in views:
        view.flags.writeable = False
    _mix_bytes(digests, *views)


@compiled
def _mix_bytes(digests: Digests, offsets: Any, data: Any) -> None:
    for row in range(len(digests)):
        digest = digests[row]
        for byte in data[offsets[row] : offsets[row + 1]]:
            digest = (digest ^ np.uint64(byte)) * _PRIME
        digests[row] = (digest ^ np.uint64(offsets[row + 1] - offsets[row])) * _PRIME
