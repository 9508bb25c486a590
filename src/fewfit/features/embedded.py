"""The encoder of a column of texts, or of images."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa

from fewfit.common.arrays import Matrix
from fewfit.common.messages import InputError, listing, parameter
from fewfit.embedding import ImageFolder, Kind, Pretrained, embed_images, embed_texts, find_again
from fewfit.features.arrays import MatrixEncoder
from fewfit.features.encoders import Vectors
from fewfit.features.inputs import TEXT_COLUMN, TextList
from fewfit.tables import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class EmbeddedImages(Table):
    """Images by file name, whose `matrix` the `pretrained` model made."""

    pretrained: Pretrained


class EmbeddingEncoder:
    """Remembers a pretrained model, and for texts the column that it reads.

    A `Table` that brings its own matrix has been embedded already.
    """

    def __init__(
        self, kind: Kind, name: str, revision: str, column: str | None = None, prefix: str = ""
    ) -> None:
        self.kind, self.name, self.revision, self.prefix = kind, name, revision, prefix
        self.column = column

    @classmethod
    def of(cls, model: Pretrained, column: str | None = None) -> Self:
        return cls(model.kind, model.name, model.revision, column, model.prefix)

    @property
    def pretrained(self) -> Pretrained:
        return Pretrained(self.kind, self.name, self.revision, self.prefix)

    @property
    def columns_(self) -> list[Vectors]:
        width = self.matrix_.n_features_in_
        return [Vectors(self.column or "(image)", self.kind, width, self.name)]

    def fit_transform(self, table: Table) -> Matrix:
        """The vectors of the table's rows, whose width is kept."""
        vectors = self._embedded(table)
        self.matrix_ = MatrixEncoder().fit(vectors)
        return self.matrix_.transform(vectors)

    def transform(self, table: Table) -> Matrix:
        """The vectors of the table's rows."""
        return self.matrix_.transform(self._embedded(table))

    def images(self, folder: Path) -> Table:
        """The readable images in a folder, embedded."""
        vectors = embed_images(ImageFolder(folder), find_again(self.pretrained))
        return Table(pa.table({}), folder.name, vectors)

    def _embedded(self, table: Table) -> Table:
        if table.matrix is not None:
            return table
        if self.kind == "image":
            raise InputError("The model was trained on images; give it a folder of them.")
        column = TEXT_COLUMN if isinstance(table, TextList) else table.find(str(self.column))
        if column is None:
            raise InputError(
                f"The model reads column {self.column!r}, and {table.name} has none; "
                f"rename it, or give {parameter('text')} one of: {listing(table.columns)}."
            )
        vectors = embed_texts(table.text(column).to_pylist(), find_again(self.pretrained))
        return Table(pa.table({}), "the embedding", vectors)
