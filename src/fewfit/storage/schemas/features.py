"""What a model file holds of `fewfit.features`."""

from typing import Any

from fewfit.storage.kinds import TEXT, between, floats, list_of, one_of, optional, part, size
from fewfit.storage.schema import INPUT, Field, Schema

_ENCODER = part(
    "table_encoder", "matrix_encoder", "array_encoder", "embedding_encoder", "ngram_encoder"
)


def _width(encoder: Any) -> int:
    return sum(len(column.features) for column in encoder.columns_)


SCHEMAS = (
    Schema(
        "transform",
        "fewfit.features:Transform",
        parameters=(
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
        "ngram_encoder",
        "fewfit.features:NgramEncoder",
        parameters=(
            Field("name", "name", TEXT),
            Field("ngrams", "ngrams", list_of(TEXT)),
            Field("weights", "weights", floats("ngrams", "features")),
        ),
        consistent=lambda encoder: (
            len(set(encoder.ngrams)) == len(encoder.ngrams) == len(encoder.weights) > 0
            and encoder.weights.dtype == "float32"
            and abs(encoder.weights).max() < 1e3  # an IDF times a part of a unit vector
        ),
    ),
    Schema(
        "matrix_encoder",
        "fewfit.features:MatrixEncoder",
        fitted=(*INPUT, Field("first_index", "first_index_", between(0, 1))),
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
