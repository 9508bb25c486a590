"""What a model file holds of `fewfit.features`."""

from typing import Any

from fewfit.storage.kinds import TEXT, floats, list_of, one_of, optional, part, size
from fewfit.storage.schema import Field, Schema

COLUMN_CHOICES = (
    Field("text", "text", default=()),
    Field("ignore", "ignore", default=()),
    Field("keep", "keep", default=()),
    Field("types", "types", default=None),
    Field("embedding", "embedding", default=None),
)
_ENCODER = part("table_encoder", "matrix_encoder", "array_encoder", "embedding_encoder")


def _width(encoder: Any) -> int:
    """How many features an encoder gives."""
    if hasattr(encoder, "columns_"):
        return sum(len(column.features) for column in encoder.columns_)
    if hasattr(encoder, "n_features"):
        return encoder.n_features
    return getattr(encoder, "matrix_", encoder).n_features_in_


SCHEMAS = (
    Schema(
        "transform",
        "fewfit.features:Transform",
        parameters=(
            *COLUMN_CHOICES,
            Field("scale", "scale", default="auto"),
        ),
        fitted=(
            Field("encoders", "encoders_", list_of(_ENCODER)),
            Field("scaler", "scaler_", part("scaler")),
            Field("names", "names_", list_of(TEXT)),
        ),
        consistent=lambda transform: (
            sum(map(_width, transform.encoders_)) == transform.scaler_.n_features_in_ > 0
        ),
    ),
    Schema(
        "array_encoder",
        "fewfit.features:ArrayEncoder",
        parameters=(
            Field("n_features", "n_features", size("features")),
            Field("names", "names", optional(list_of(TEXT))),
            Field("fill", "fill", optional(floats("features"))),
        ),
    ),
    Schema(
        "embedding_encoder",
        "fewfit.features:EmbeddingEncoder",
        parameters=(
            Field("kind", "kind", one_of("text", "image")),
            Field("name", "name", TEXT),
            Field("revision", "revision", TEXT),
            Field("column", "column", optional(TEXT)),
            Field("prefix", "prefix", TEXT, default=""),
        ),
        fitted=(Field("matrix", "matrix_", part("matrix_encoder")),),
    ),
)
