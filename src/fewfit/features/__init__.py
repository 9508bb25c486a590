"""The one transform from a table's cells to the kernel's space."""

from fewfit.features.arrays import ArrayEncoder
from fewfit.features.embedded import EmbeddedImages, EmbeddingEncoder
from fewfit.features.inputs import ArrayTable, Encoded, table_of
from fewfit.features.transform import ColumnUse, Transform

__all__ = [
    "ArrayEncoder",
    "ArrayTable",
    "ColumnUse",
    "EmbeddedImages",
    "EmbeddingEncoder",
    "Encoded",
    "Transform",
    "table_of",
]
