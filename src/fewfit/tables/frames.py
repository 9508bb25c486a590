"""Files to pandas frames, typed as the commands would read them."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from fewfit.common.checks import check_choice
from fewfit.tables.columns import typed_cells
from fewfit.tables.options import ReadOptions
from fewfit.tables.reading import open_table
from fewfit.tables.table import Table, is_text, unnamed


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
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if dates is not None:
        check_choice("dates", dates, ("day-first", "month-first"))
    day_first = None if dates is None else dates == "day-first"
    options = ReadOptions(header, separator, sheet, encoding, decimal, day_first)
    table = open_table(Path(path).expanduser(), options)
    frame = pd.DataFrame({name: _series(table, name) for name in table.columns})
    if table.matrix is not None:
        return pd.concat([_matrix_frame(table.matrix), frame], axis=1)
    return frame


def _series(table: Table, name: str) -> Any:
    cells = table.cells[name]
    if not is_text(cells):
        return cells.to_pandas()
    if (typed := typed_cells(table, name)) is not None:
        return typed
    is_blank = pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(["", "?"]))
    return pc.if_else(is_blank, None, cells).to_pandas()


def _matrix_frame(matrix: Any) -> pd.DataFrame:
    """The features of a .npy or LIBSVM file, each column named by its index in the file."""
    names = [unnamed(position) for position in range(matrix.shape[1])]
    if not sparse.issparse(matrix):
        return pd.DataFrame(np.array(matrix), columns=names)
    by_column = sparse.csc_array(matrix)
    first = 0 if by_column[:, [0]].nnz else 1
    column = pd.arrays.SparseArray.from_spmatrix
    return pd.DataFrame({names[at]: column(by_column[:, [at]]) for at in range(first, len(names))})
