"""The encoder of a model that was trained on texts or images."""

import os
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin

from fewfit.common.messages import listing
from fewfit.embedding import ImageFolder, Kind, Pretrained, embed_images, embed_texts, find_again
from fewfit.tables import MatrixEncoder
from fewfit.tables.table import Table, as_table


class EmbeddingEncoder(TransformerMixin, BaseEstimator):
    """Remembers a pretrained model, and for texts the column that it reads.

    A `Table` that brings its own matrix has been embedded already.
    """

    def __init__(self, kind: Kind, name: str, revision: str, column: str | None = None) -> None:
        self.kind, self.name, self.revision, self.column = kind, name, revision, column

    @classmethod
    def of(cls, model: Pretrained, column: str | None = None) -> Self:
        return cls(model.kind, model.name, model.revision, column)

    @property
    def pretrained(self) -> Pretrained:
        return Pretrained(self.kind, self.name, self.revision)

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        vectors = self._embedded(X)
        self.matrix_ = MatrixEncoder().fit(vectors)
        return self.matrix_.transform(vectors)

    def transform(self, X: Any) -> Any:
        """The vectors of a table or a list of texts, or of the readable images in a folder."""
        return self.matrix_.transform(self._embedded(X))

    def _embedded(self, X: Any) -> Table:
        if isinstance(X, Table) and X.matrix is not None:
            return X
        if self.kind == "text":
            vectors = embed_texts(self._texts(X), find_again(self.pretrained))
        elif isinstance(X, str | os.PathLike):
            vectors = embed_images(ImageFolder(Path(X)), find_again(self.pretrained))
        else:
            raise ValueError("The model was trained on images; give it a folder of them.")
        return Table(pa.table({}), "the embedding", vectors)

    def _texts(self, X: Any) -> Any:
        if isinstance(X, str):
            raise ValueError("The model takes a list of texts, or a DataFrame.")
        if not isinstance(X, Table) and np.ndim(np.asarray(X[:1], object)) == 1:
            return X
        table = as_table(X)
        if (column := table.find(str(self.column))) is None:
            raise ValueError(
                f"The model reads column {self.column!r}, and {table.name} has none; "
                f"give --text one of: {listing(table.columns)}."
            )
        return table.text(column).to_pylist()
