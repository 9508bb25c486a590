"""The one way from a table's cells to scaled features."""

from fewfit.features.arrays import ArrayEncoder, MatrixEncoder
from fewfit.features.choices import ColumnChoices
from fewfit.features.embedded import EmbeddedImages, EmbeddingEncoder
from fewfit.features.encoders import ColumnUse, Encoder
from fewfit.features.encoding import encode
from fewfit.features.inputs import ArrayTable, table_of
from fewfit.features.ngrams import NGRAM_RULE, NgramEncoder
from fewfit.features.transform import Features, Transform

__all__ = [
    "NGRAM_RULE",
    "ArrayEncoder",
    "ArrayTable",
    "ColumnChoices",
    "ColumnUse",
    "EmbeddedImages",
    "EmbeddingEncoder",
    "Encoder",
    "Features",
    "MatrixEncoder",
    "NgramEncoder",
    "Transform",
    "encode",
    "table_of",
]
