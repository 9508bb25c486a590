"""From cells to scaled features: encoders side by side, and then one scaler.

Fitting, picking, saving and exports all ask a `Transform`, so none holds a step of its own.
"""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import config_context

from fewfit.common.arrays import Indices, Matrix
from fewfit.common.caching import OnlyFieldsPickled
from fewfit.common.messages import InputError, listing, parameter
from fewfit.compute.partitions import RowSource
from fewfit.compute.scaling import Scaler, sampled_rows
from fewfit.features.embedded import EmbeddingEncoder
from fewfit.features.encoders import ColumnUse, Encoder
from fewfit.features.inputs import TextList, table_of
from fewfit.tables import RecordEncoder, TableEncoder
from fewfit.tables.table import Table, as_table, unnamed

_SCALED_ROWS = 4_096  # at a time, in place: few enough to stay in cache


@dataclass(frozen=True, eq=False)
class Transform(OnlyFieldsPickled):
    """What `encode` fitted, which turns new rows into scaled features."""

    encoders_: list[Encoder]  # whose features lie side by side in this order
    scaler_: Scaler
    names_: list[str]  # the table's columns, the ignored ones too; none for a bare matrix

    def encode(self, X: Any) -> "Features":
        """The unscaled features, of which each row's follow from that row alone."""
        if isinstance(X, Features):
            if X.transform.encoders_ is not self.encoders_:
                raise ValueError("These features were made by other encoders.")
            return X
        table = self._table(X)
        with config_context(transform_output="default"):
            parts = [encoder.transform(self._read_by(encoder, table)) for encoder in self.encoders_]
        return Features.of(table, side_by_side(parts), self)

    def transform(self, X: Any) -> Matrix:
        """The scaled features."""
        row = self._records.features(X) if self._records else None
        return self.scaler_.apply(self.encode(X).matrix if row is None else row)

    def scale_in_place(self, features: Matrix) -> Matrix:
        """`scaler_.apply` without a second copy, for features that nothing else refers to."""
        if sparse.issparse(features) or self.scaler_.is_identity:
            return self.scaler_.apply(features)
        for start in range(0, len(features), _SCALED_ROWS):
            rows = features[start : start + _SCALED_ROWS]
            rows[:] = self.scaler_.apply(rows)
        return features

    def embeddings(self, *kinds: str) -> list[EmbeddingEncoder]:
        """The encoders that are pretrained models, or those of these kinds."""
        encoders: list[Any] = [each for each in self.encoders_ if hasattr(each, "pretrained")]
        return [encoder for encoder in encoders if not kinds or encoder.kind in kinds]

    @property
    def steps(self) -> list[Any]:
        """For exports: the list of encoders, and then each later step in order."""
        return [self.encoders_, self.scaler_]

    @property
    def has_names(self) -> bool:
        """Whether the columns came with names, and not with numbers."""
        return not all(name.removeprefix("column").isdecimal() for name in self.names_)

    @property
    def columns_(self) -> list[ColumnUse]:
        """What became of each column, in the table's order. A matrix's columns are its features."""
        return list(self._columns)

    @cached_property
    def _columns(self) -> list[ColumnUse]:
        uses: dict[str, ColumnUse] = {}
        for use in self._uses():  # a short text may give categories too
            use.n_features += uses[use].n_features if use in uses else 0
            uses[use.name] = use
        named = [
            uses.pop(name) if name in uses else ColumnUse.of(name, "left out", parameter("ignore"))
            for name in self.names_
        ]
        return [*named, *uses.values()]

    @cached_property
    def feature_columns(self) -> Indices:
        """For each feature, the position in `columns_` of the column that it comes from."""
        position, uses = {name: at for at, name in enumerate(self.columns_)}, self._uses()
        return np.repeat([position[use] for use in uses], [use.n_features for use in uses])

    @cached_property
    def _records(self) -> RecordEncoder | None:
        first, *others = self.encoders_
        if others or not self.has_names or not isinstance(first, TableEncoder):
            return None
        return RecordEncoder(first.columns_)

    def _uses(self) -> list[ColumnUse]:
        """The columns that the encoders read, in the order of their features."""
        columns = [column for encoder in self.encoders_ for column in encoder.columns_]
        if not self.names_ and columns[0].kind == "vector":
            return [ColumnUse.of(name, "number", "", 1) for name in _unnamed(columns[0].features)]
        return [ColumnUse.of(c.name, c.kind, c.note, len(c.features)) for c in columns]

    def _table(self, X: Any) -> Table:
        """X as the table that the encoders read. Columns without names take the fitted ones."""
        if isinstance(X, str | os.PathLike):
            if not (encoders := self.embeddings("image")):
                raise InputError("The model takes a frame or a list, not a single text or a path.")
            return encoders[0].images(Path(X))
        table = table_of(X)
        if not self.names_:
            return table
        if not table.columns and isinstance(table.matrix, np.ndarray) and self._reads_cells():
            table = replace(as_table(table.matrix), name=table.name, first_row=table.first_row)
        elif hasattr(X, "columns") and self._finds_by_number(table, isinstance(X, Table)):
            return table
        if not table.columns or table.columns != _unnamed(table.columns):
            return table
        if len(table.columns) == len(self.names_):
            return replace(table, cells=table.cells.rename_columns(self.names_))
        if isinstance(X, Table):  # a file with no header may have its labels in one more column
            return table
        raise InputError(
            f"X has {len(table.columns)} features, but fewfit is expecting "
            f"{len(self.names_)} features as input."
        )

    def _finds_by_number(self, table: Table, is_file: bool) -> bool:
        """Whether the columns' numbers are names. A file's shift when its labels are left out."""
        return set(table.columns) == set(self.names_) or not (is_file or self.has_names)

    def _reads_cells(self) -> bool:
        names = set(self.names_)
        return all(use in names and use.kind != "text" for use in self._uses())

    def _read_by(self, encoder: Encoder, table: Table) -> Table:
        if len(self.encoders_) == 1 or encoder not in self.embeddings("text"):
            return table
        if isinstance(table, TextList):
            raise InputError(f"The model reads {listing(self.names_)}; give it a frame.")
        return replace(table, matrix=None)  # a matrix could stand for only one of the parts


@dataclass(frozen=True, eq=False, kw_only=True)
class Features(Table):
    """Rows whose `matrix` holds their unscaled features. On a cluster, that is a `RowSource`."""

    transform: Transform

    @classmethod
    def of(cls, table: Table, matrix: Matrix | RowSource, transform: Transform) -> Self:
        state = table.spelling, table.first_row, table.styles
        return cls(table.cells, table.name, matrix, *state, transform=transform)

    def __len__(self) -> int:
        rows = self.matrix
        return int(rows.starts[-1] if isinstance(rows, RowSource) else rows.shape[0])

    def sample(self) -> Matrix:
        """A copy of the unscaled rows that a scaler measures."""
        rows = self.matrix
        is_spread = isinstance(rows, RowSource)
        return rows.scaling_sample() if is_spread else rows[sampled_rows(len(self))]


def side_by_side(blocks: list[Matrix]) -> Matrix:
    if len(blocks) == 1:
        return blocks[0]
    return np.hstack(blocks, dtype=np.float32, casting="same_kind")


def _unnamed(columns: Any) -> list[str]:
    return list(map(unnamed, range(len(columns))))
