"""What a transform, a report and an export ask of an encoder."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

from fewfit.common.arrays import Matrix
from fewfit.features.ngrams import NgramEncoder
from fewfit.tables import Column, Table


class Vectors(NamedTuple):
    """A column whose features come ready-made: an embedding, or a part of a matrix."""

    name: str
    kind: str  # "text", "image", "vector" or "number"
    width: int
    note: str = ""

    @property
    def features(self) -> range:
        return range(self.width)

    def recipes(self) -> list[dict[str, Any]]:
        origin: dict[str, Any] = {"kind": "matrix"}
        if self.kind in ("text", "image"):
            origin = {"column": self.name, "kind": "embedding"}
        return [origin | {"position": at} for at in self.features]


class Encoder(Protocol):
    """Reads some columns of a table, each row on its own."""

    @property
    def columns_(self) -> Sequence[Column | Vectors | NgramEncoder]:
        """The columns that it was fitted to, in the order of their features."""

    def transform(self, table: Table, /) -> Matrix: ...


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
