"""Arrow columns: their types made plain, and their cells as text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Arrow spells a float from here on with an exponent. Whole ones are exact up to the second.
_LONG_DIGITS, _EXACT = 1e10, 2.0**53
_FEW_CELLS = 16
_SPELLED = ["string", "large_string", "floating", "integer", "boolean", "decimal", "null"]
_SPELLED += ["date", "time", "timestamp", "duration", "dictionary"]


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_opaque(cells: pa.ChunkedArray) -> bool:
    """Whether the cells are lists, bytes or anything else that Arrow cannot spell."""
    return not any(getattr(pa.types, f"is_{kind}")(cells.type) for kind in _SPELLED)


def plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The same cells, in a type that Arrow's functions take."""
    kind = cells.type
    if pa.types.is_primitive(kind) or is_text(cells):
        return cells
    if isinstance(kind, pa.FixedShapeTensorType | pa.ExtensionType):  # the latter from pandas
        return pa.chunked_array([chunk.storage for chunk in cells.chunks], kind.storage_type)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(cells))
    if pa.types.is_dictionary(kind):
        values = plain(pa.chunked_array([], kind.value_type))
        is_plain = values.type == kind.value_type and not is_opaque(values)
        if is_plain and pa.types.is_signed_integer(kind.index_type):
            return cells
        chunks = [
            plain(pa.chunked_array([chunk.dictionary])).combine_chunks().take(chunk.indices)
            for chunk in cells.chunks
        ]
        decoded = pa.chunked_array(chunks, values.type)
        return decoded if is_opaque(decoded) else decoded.dictionary_encode()
    if pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        return pa.chunked_array([cells.to_pylist()], pa.list_(kind.value_type))
    simpler = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
    return next((cells.cast(to) for view, to in simpler.items() if kind == view), cells)


def stored_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells in Arrow's own spelling, with null for a gap. Label stores hold digests of this."""
    if is_text(cells):
        return cells
    if is_opaque(cells):
        brief = [None if cell is None else str(cell)[:200] for cell in cells.to_pylist()]
        return pa.chunked_array([brief], pa.string())
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    return cells.cast(pa.string())


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells as people would write them, with null for a gap. A whole number keeps its digits."""
    text = stored_text(cells)
    if pa.types.is_float64(cells.type):
        size = pc.abs(cells)
        is_long = pc.and_(pc.greater_equal(size, _LONG_DIGITS), pc.less_equal(size, _EXACT))
        if pc.any(is_long).as_py():
            is_whole = pc.and_(is_long, pc.equal(pc.trunc(cells), cells))
            digits = pc.if_else(is_whole, cells, None).cast(pa.int64()).cast(pa.string())
            return pc.coalesce(digits, text)
    return text


def distinct(cells: pa.ChunkedArray) -> tuple[pa.Array, Any]:
    """The different texts of a column (an empty cell is ""), and each row's position in them."""
    coded = as_text(cells).fill_null("").dictionary_encode().combine_chunks()
    return coded.dictionary, coded.indices.to_numpy()


def listed(cells: pa.ChunkedArray) -> tuple[list[str], Any]:
    """`distinct` with a list of texts. So few cells that merging would not pay stay as they are."""
    if len(cells) <= _FEW_CELLS:
        return [text or "" for text in as_text(cells).to_pylist()], np.arange(len(cells))
    texts, positions = distinct(cells)
    return texts.to_pylist(), positions
