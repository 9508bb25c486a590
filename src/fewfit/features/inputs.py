"""Whatever a Python user passes as X, as a `Table`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_array

from fewfit.common.checks import FLOAT_MATRIX
from fewfit.compute.partitions import refuse_lazy
from fewfit.tables.table import Table, as_table

TEXT_COLUMN = "text"


@dataclass(frozen=True, eq=False)
class ArrayTable(Table):
    """A matrix from Python. Unlike a LIBSVM file's, its features are counted from 0."""


@dataclass(frozen=True, eq=False)
class TextList(Table):
    """Bare texts, in a column that the user did not name."""


def table_of(X: Any) -> Table:
    """A frame, records or an array with words as cells; numbers as a matrix; or a list of texts."""
    if isinstance(X, Table):
        return X
    refuse_lazy(X, "This model")
    if _is_texts(X):
        texts = [text if isinstance(text, str) else None for text in X]
        return TextList(pa.table({TEXT_COLUMN: pa.array(texts, pa.string())}), "X")
    if _has_named_columns(X):
        return as_table(X)
    if not sparse.issparse(X) and (array := np.asarray(X)).ndim == 2 and array.dtype.kind in "OUSM":
        return as_table(X if isinstance(X, list | tuple) else array)
    matrix = check_array(X, ensure_all_finite=sparse.issparse(X), input_name="X", **FLOAT_MATRIX)
    return ArrayTable(pa.table({}), "X", matrix)


def _has_named_columns(X: Any) -> bool:
    if sparse.issparse(X):  # of which one format is a dict
        return False
    if isinstance(X, pd.Series):
        return X.index.inferred_type == "string"
    first = X[0] if isinstance(X, list | tuple) and X else X
    return isinstance(first, Mapping | pd.Series) or hasattr(X, "columns")


def _is_texts(X: Any) -> bool:
    """Whether X is a flat sequence of strings and gaps. A Series indexed by names is a record."""
    is_flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    if not is_flat or _has_named_columns(X):
        return False
    return pd.api.types.infer_dtype(list(X)) == "string"
