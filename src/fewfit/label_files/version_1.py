"""A file's cells as fewfit 0.1.0 read them, for the row digests in a store of version 1.

This is part of that format, so it does not follow the readers.
"""

import io
from pathlib import Path

import pyarrow as pa

from fewfit.tables import Table


def cells_as_first_read(path: Path) -> Table | None:
    """None for a format whose cells are read as they always were."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    read = {".parquet": _parquet, ".pq": _parquet, ".arff": _arff}.get(suffix)
    if read is None or (columns := read(path)) is None:
        return None
    return Table(pa.table(columns, names=[str(position) for position in range(len(columns))]))


def _parquet(path: Path) -> list[pa.ChunkedArray]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        cells = file.read()
    while any(pa.types.is_struct(kind) for kind in cells.schema.types):
        cells = cells.flatten()
    named = zip(cells.column_names, cells.columns, strict=True)
    return [column for name, column in named if not name.startswith("__index_")]


def _arff(path: Path) -> list[pa.Array] | None:
    from scipy.io import arff

    # Only ASCII cells were accepted, so any encoding that keeps ASCII will do.
    with pa.input_stream(path) as stream:
        text = stream.read().decode("utf-8-sig", "replace")
    try:
        records, header = arff.loadarff(io.StringIO(text, newline=None))
    except (OSError, ValueError, NotImplementedError, StopIteration, IndexError):
        return None
    columns = []
    for values in map(records.__getitem__, header.names()):
        if values.dtype.kind == "S":
            columns.append(pa.array(values.astype(str), mask=values == b"?"))
        else:
            columns.append(pa.array(values.astype("M8[s]") if values.dtype.kind == "M" else values))
    return columns
