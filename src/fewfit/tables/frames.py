"""Files to pandas frames, typed as the commands would read them."""

import json
import os
from datetime import timedelta, timezone
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from fewfit.common.checks import check_choice
from fewfit.tables.cells import is_text
from fewfit.tables.columns import announce
from fewfit.tables.dates import DAY_SECONDS
from fewfit.tables.inference import convincing_reading
from fewfit.tables.numbers import DURATION
from fewfit.tables.options import ReadOptions
from fewfit.tables.reading import open_table
from fewfit.tables.spelling import Reading, Style, has_codes
from fewfit.tables.table import STYLES, Table, unnamed

_FIRST_ROWS, _FEW_VALUES = 1_000, 50


def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    decimal: Literal[".", ","] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
) -> pd.DataFrame:
    """Read a file as the commands read it.

    Parameters
    ----------
    path : a CSV, Parquet, JSON Lines, workbook, ARFF, LIBSVM or .npy file.
    header : whether the first row names the columns.
    separator : the character between cells, or "tab".
    sheet : the name of a workbook's sheet.
    encoding : that of a text file.
    decimal : the decimal mark, where 1,234 leaves it open.
    dates : how to read 03/04/2024.

    Returns
    -------
    DataFrame
        A column whose cells are all numbers, or all dates, is typed by the file's spelling. Any
        other stays as written, and so do codes such as 007. An empty cell or ? is missing.
        `attrs` notes the spelling, so that a model fitted on the frame reads such files too.
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if dates is not None:
        check_choice("dates", dates, ("day-first", "month-first"))
    day_first = None if dates is None else dates == "day-first"
    options = ReadOptions(header, separator, sheet, encoding, decimal, day_first)
    table = open_table(Path(path).expanduser(), options)
    columns = {name: _series(table, name) for name in table.columns}
    frame = pd.DataFrame({name: series for name, (series, _) in columns.items()})
    if table.matrix is not None:
        return pd.concat([_matrix_frame(table.matrix), frame], axis=1)
    if index := [name for name in table.index_columns if name in columns]:
        frame = frame.set_index(index)
    # One text, since pandas copies `attrs` in depth at every step.
    frame.attrs[STYLES] = json.dumps({name: s for name, (_, s) in columns.items() if s is not None})
    return frame


def _series(table: Table, name: str) -> tuple[Any, Style | None]:
    """A column for pandas, and the style in which the file writes it, if it is numbers or dates."""
    cells = table.spelled(name)
    if not is_text(cells):
        return cells.to_pandas(date_as_object=False), None
    found = convincing_reading(table, name)
    if found is not None and (typed := _typed(cells, *found)) is not None:
        announce(table, name, found[1], found[0])
        return typed, found[1].style
    is_blank = pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(["", "?"]))
    return pc.if_else(is_blank, None, cells).to_pandas(), found and found[1].style


def _typed(cells: pa.ChunkedArray, kind: str, reading: Reading) -> Any:
    """The reading as numbers or times, or None if that would lose something of the text."""
    values = reading.values
    if kind == "boolean" or len(reading.unread) or not reading.n_read:
        return None
    if kind == "date":
        return _times(reading)
    if has_codes(cells) or reading.style.unit == DURATION or _has_versions(cells, values):
        return None
    is_whole = not np.any(values % 1) and np.abs(values).max() < 2**53
    return values.astype(np.int64 if is_whole else np.float64)


def _has_versions(cells: pa.ChunkedArray, values: Any) -> bool:
    """Whether a few texts include two, such as 3.1 and 3.10, that are one fraction."""
    fractions = cells.filter(values % 1 > 0)
    if len(pd.unique(values[:_FIRST_ROWS])) > _FEW_VALUES or not len(fractions):
        return False
    return len(pc.utf8_trim_whitespace(fractions).unique()) > len(np.unique(values[values % 1 > 0]))


def _times(reading: Reading) -> Any:
    """Times to the millisecond, in their one zone. None if they are in several."""
    offsets = np.unique(np.round((reading.local - reading.values) * DAY_SECONDS))
    offset, *others = offsets[~np.isnan(offsets)]
    if others:
        return None
    times = pd.Series(np.round(reading.local * DAY_SECONDS * 1e3).astype("M8[ms]"))
    return times.dt.tz_localize(timezone(timedelta(seconds=offset))) if offset else times


def _matrix_frame(matrix: Any) -> pd.DataFrame:
    """The features of a .npy or LIBSVM file, each column named by its index in the file."""
    names = [unnamed(position) for position in range(matrix.shape[1])]
    if not sparse.issparse(matrix):
        return pd.DataFrame(np.array(matrix), columns=names)
    by_column = sparse.csc_array(matrix)
    first = 0 if by_column[:, [0]].nnz else 1
    column = pd.arrays.SparseArray.from_spmatrix
    return pd.DataFrame({names[at]: column(by_column[:, [at]]) for at in range(first, len(names))})
