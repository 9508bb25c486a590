"""From cells to the kernel's space: encoders side by side, and then one scaler.

Fitting, picking, saving and exports all ask this class, so none holds a step of its own.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Indices, Matrix
from fewfit.common.labels import UNLABELLED
from fewfit.common.messages import InputError, listing, parameter
from fewfit.compute.blocks import NO_BLOCK
from fewfit.compute.scaling import Scale, Scaler
from fewfit.embedding import find_model
from fewfit.features.arrays import ArrayEncoder
from fewfit.features.embedded import EmbeddedImages, EmbeddingEncoder
from fewfit.features.inputs import TEXT_COLUMN, ArrayTable, Encoded, TextList, table_of
from fewfit.tables import MatrixEncoder, NoFeatures, Table, TableEncoder
from fewfit.tables.table import as_table, unnamed

Encoder = TableEncoder | EmbeddingEncoder | MatrixEncoder | ArrayEncoder

_USUAL_LABELS = 200  # what to encode for while there are fewer, since more will come
_SCALED_ROWS = 4_096  # at a time, in place: few enough to stay in cache


class ColumnUse(str):
    """A column's `name`, with the `kind` that it was read as, a `note`, and its `n_features`."""

    name: str
    kind: str
    note: str
    n_features: int

    @classmethod
    def of(cls, name: str, kind: str, note: str = "", n_features: int = 0) -> Self:
        use = cls(name)
        use.name, use.kind, use.note, use.n_features = name, kind, note, n_features
        return use


class Transform:
    """Turns a table into scaled features. The parameters are those of `AutoClassifier`.

    After `fit_encode`:

    encoders_ : the encoders, whose features lie side by side in this order
    scaler_ : maps those features to the kernel's space
    names_ : the table's columns, the ignored ones too; none for a bare matrix
    """

    encoders_: list[Encoder]
    scaler_: Scaler
    names_: list[str]

    def __init__(
        self,
        text: str | Sequence[str] = (),
        ignore: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        types: Mapping[str, str] | None = None,
        embedding: str | Path | None = None,
        scale: Scale = "auto",
    ) -> None:
        self.text, self.ignore, self.keep = _names(text), _names(ignore), _names(keep)
        self.types, self.embedding, self.scale = types, embedding, scale

    @classmethod
    def of(cls, encoders: list[Encoder], scaler: Scaler, names: list[str]) -> Self:
        """A transform made of fitted parts."""
        transform = cls()
        transform.encoders_, transform.scaler_, transform.names_ = encoders, scaler, names
        return transform

    def fit_encode(
        self, X: Any, y: NDArray[Any] | None = None, measured: Indices | None = None
    ) -> Matrix:
        """Fit to all rows of X, or the scaler only to those `measured`. Returns `encode(X)`.

        `y` has each row's class code or -1, or else as floats its amount or NaN.
        """
        table = self._cells_if_needed(table_of(X))
        fitted = self._fit_encoders(table, _labels_expected(y))
        self.encoders_, self.names_ = [encoder for encoder, _ in fitted], table.columns
        features = _side_by_side([features for _, features in fitted])
        sample = features if measured is None else features[measured]
        y = y if y is None or measured is None else y[measured]
        self.scaler_ = Scaler(self.scale).fit(sample, y, blocks=self._known_blocks())
        return features

    def encode(self, X: Any) -> Matrix:
        """The unscaled features, of which each row's follow from that row alone."""
        if isinstance(X, Encoded):
            return X.features
        if isinstance(self.encoders_[0], MatrixEncoder) and not isinstance(X, Table):
            return self.encoders_[0].transform(X)  # a frame of numbers counts as a matrix
        table = self.table(X)
        return _side_by_side([self._encode_with(encoder, table) for encoder in self.encoders_])

    def transform(self, X: Any) -> Matrix:
        """The features in the kernel's space."""
        return self.scaler_.apply(self.encode(X))

    def scale_in_place(self, features: Matrix) -> Matrix:
        """`scaler_.apply` without a second copy, for features that nothing else refers to."""
        if sparse.issparse(features) or self.scaler_.is_identity:
            return self.scaler_.apply(features)
        for start in range(0, len(features), _SCALED_ROWS):
            rows = features[start : start + _SCALED_ROWS]
            rows[:] = self.scaler_.apply(rows)
        return features

    def table(self, X: Any) -> Table:
        """X as the table that the encoders read. An array's columns take the fitted names."""
        if isinstance(X, str | os.PathLike):
            if not (encoders := self.embeddings("image")):
                raise InputError("The model takes a frame or a list, not a single text or a path.")
            return encoders[0].images(Path(X))
        table = table_of(X)
        reads_cells = all(isinstance(encoder, TableEncoder) for encoder in self.encoders_)
        if reads_cells and not table.columns and isinstance(table.matrix, np.ndarray):
            table = replace(as_table(table.matrix), name=table.name, first_row=table.first_row)
        if not self.names_ or not table.columns or table.columns != _unnamed(len(table.columns)):
            return table
        if len(table.columns) == len(self.names_):
            return replace(table, cells=table.cells.rename_columns(self.names_))
        if isinstance(X, Table):  # a file with no header may have its labels in one more column
            return table
        raise InputError(
            f"X has {len(table.columns)} features, but fewfit is expecting "
            f"{len(self.names_)} features as input."
        )

    def embeddings(self, *kinds: str) -> list[EmbeddingEncoder]:
        """The encoders that are pretrained models, or those of these kinds."""
        encoders = [encoder for encoder in self.encoders_ if isinstance(encoder, EmbeddingEncoder)]
        return [encoder for encoder in encoders if not kinds or encoder.kind in kinds]

    def settled_choices(self) -> dict[str, Any]:
        """`ignore`, `keep` and `types` under which other rows get the columns that these got."""
        columns = [c for e in self.encoders_ if isinstance(e, TableEncoder) for c in e.columns_]
        if not columns:
            return {}
        used = [column.name for column in columns if column.kind != "left out"]
        texts = [encoder.column for encoder in self.embeddings()]
        unused = [name for name in self.names_ if name not in (*used, *texts)]
        typed = {name: kind for name, kind in (self.types or {}).items() if name not in unused}
        return {"ignore": unused, "keep": used, "types": typed}

    @property
    def steps(self) -> list[Any]:
        """For exports: the list of encoders, and then each later step in order."""
        return [self.encoders_, self.scaler_]

    @property
    def has_names(self) -> bool:
        """Whether the columns came with names."""
        return bool(self.names_) and self.names_ != _unnamed(len(self.names_))

    @property
    def columns_(self) -> list[ColumnUse]:
        """What became of each column, in the table's order. A matrix's columns are its features."""
        uses = {use.name: use for use in self._uses()}
        named = [
            uses.pop(name) if name in uses else ColumnUse.of(name, "left out", parameter("ignore"))
            for name in self.names_
        ]
        return [*named, *uses.values()]

    @property
    def feature_columns(self) -> Indices:
        """For each feature, the position in `columns_` of the column that it comes from."""
        position, uses = {name: at for at, name in enumerate(self.columns_)}, self._uses()
        return np.repeat([position[use] for use in uses], [use.n_features for use in uses])

    def _uses(self) -> list[ColumnUse]:
        """The columns that the encoders read, in the order of their features."""
        is_alone = not self.names_
        return [use for encoder in self.encoders_ for use in _uses_of(encoder, is_alone)]

    def _cells_if_needed(self, table: Table) -> Table:
        """An array is read as a table if it has gaps, or if the user chose among its columns."""
        if not isinstance(table, ArrayTable):
            return table
        has_choices = bool(self.text or self.ignore or self.keep or self.types)
        if sparse.issparse(table.matrix):
            if has_choices:
                raise InputError(
                    "A sparse matrix is used whole: text, ignore, keep and types do not apply."
                )
            return table
        return (
            table if np.isfinite(table.matrix).all() and not has_choices else as_table(table.matrix)
        )

    def _fit_encoders(self, table: Table, n_labelled: int | None) -> list[tuple[Encoder, Matrix]]:
        """Encoders with their features: of the other cells, of each text, and of the matrix."""
        names = [TEXT_COLUMN] if isinstance(table, TextList) else self.text
        texts = list(dict.fromkeys(table.require(name, parameter("text")) for name in names))
        ignored = [table.require(name, parameter("ignore")) for name in self.ignore]
        self._refuse_contradictions(table, texts, ignored)
        fitted = [] if table.matrix is None else [_fit_matrix(table)]
        cells = replace(table, matrix=None)
        if texts:
            pretrained = find_model("text", self.embedding)
            encoders = [EmbeddingEncoder.of(pretrained, name) for name in texts]
            fitted[:0] = [(encoder, encoder.fit_transform(cells)) for encoder in encoders]
        elif self.embedding and not isinstance(table, EmbeddedImages):
            raise InputError(
                f"{parameter('embedding')} has nothing to embed; give {parameter('text')}."
            )
        others = cells.without([*texts, *ignored])
        if others.columns:
            encoder = TableEncoder(self.keep, self.types, n_labelled)
            try:
                fitted.insert(0, (encoder, encoder.fit_transform(others)))
            except NoFeatures:
                if not fitted:
                    raise
        if not fitted:
            raise InputError(f"No column of {table.name} is left to learn from.")
        return fitted

    def _refuse_contradictions(self, table: Table, texts: list[str], ignored: list[str]) -> None:
        typed = list(self.types) if isinstance(self.types, Mapping) else []
        choices = {"text": texts, "ignore": ignored, "keep": self.keep, "types": typed}
        chosen: dict[str, str] = {}
        for option, names in choices.items():
            for name in (table.require(name, parameter(option)) for name in names):
                if (other := chosen.setdefault(name, option)) not in (option, "keep"):
                    raise InputError(
                        f"Column {name!r} is given to both {parameter(other)} and "
                        f"{parameter(option)}; choose one."
                    )

    def _encode_with(self, encoder: Encoder, table: Table) -> Matrix:
        if isinstance(encoder, MatrixEncoder) and isinstance(table, ArrayTable):
            return encoder.transform(table.matrix)
        if len(self.encoders_) > 1 and encoder in self.embeddings("text"):
            if isinstance(table, TextList):
                raise InputError(f"The model reads {listing(self.names_)}; give it a frame.")
            table = replace(table, matrix=None)  # a matrix could stand for only one of the parts
        return encoder.transform(table)

    def _known_blocks(self) -> Indices | None:
        """A block for each embedding, if any. Other vectors may mix units: the scaler judges."""
        if not self.names_:
            return None
        uses = self._uses()
        is_block = np.array([use.kind in ("text", "image") for use in uses])
        numbers = np.where(is_block, np.cumsum(is_block) - 1, NO_BLOCK)
        return np.repeat(numbers, [use.n_features for use in uses]) if is_block.any() else None


def _names(names: Any) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in ([names] if isinstance(names, str | int) else names)]


def _labels_expected(y: NDArray[Any] | None) -> int | None:
    if y is None:
        return None
    labelled = ~np.isnan(y) if y.dtype.kind == "f" else y != UNLABELLED
    return max(int(labelled.sum()), _USUAL_LABELS)


def _unnamed(width: int) -> list[str]:
    return list(map(unnamed, range(width)))


def _fit_matrix(table: Table) -> tuple[Encoder, Matrix]:
    if isinstance(table, ArrayTable):
        return ArrayEncoder.of(table.matrix), table.matrix
    if isinstance(table, EmbeddedImages):
        images = EmbeddingEncoder.of(table.pretrained)
        return images, images.fit_transform(table)
    encoder = MatrixEncoder().fit(table)
    return encoder, encoder.transform(table)


def _uses_of(encoder: Encoder, is_alone: bool) -> list[ColumnUse]:
    """The columns that an encoder reads. Beside other columns, a matrix counts as one."""
    if isinstance(encoder, TableEncoder):
        return [ColumnUse.of(c.name, c.kind, c.note, len(c.features)) for c in encoder.columns_]
    if isinstance(encoder, EmbeddingEncoder):
        width = encoder.matrix_.n_features_in_
        return [ColumnUse.of(encoder.column or "(image)", encoder.kind, encoder.name, width)]
    if isinstance(encoder, ArrayEncoder):
        names = encoder.names or _unnamed(encoder.n_features)
    elif is_alone:
        names = _unnamed(encoder.n_features_in_)
    else:
        return [ColumnUse.of("(vectors)", "vector", "", encoder.n_features_in_)]
    return [ColumnUse.of(name, "number", "", 1) for name in names]


def _side_by_side(blocks: list[Matrix]) -> Matrix:
    if len(blocks) == 1:
        return blocks[0]
    return np.hstack(blocks, dtype=np.float32, casting="same_kind")
