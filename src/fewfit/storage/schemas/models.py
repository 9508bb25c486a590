"""What a model file holds of `fewfit.models`."""

from fewfit.storage.kinds import NUMBER, TEXT, integers, list_of, one_of, optional, part, size
from fewfit.storage.schema import Field, Schema

SCHEMAS = (
    Schema(
        "table_model",
        "fewfit.models.model:TableModel",
        parameters=(
            Field(
                "encoder", "encoder", part("table_encoder", "matrix_encoder", "embedding_encoder")
            ),
            Field("scaler", "scaler", part("scaler")),
            Field("classifier", "classifier", part("multilevel_svc", "knn_classifier")),
            Field("classes", "classes", list_of(TEXT)),
            Field("target", "target", TEXT),
            Field("id_column", "id_column", optional(TEXT)),
            Field("positive", "positive", optional(TEXT)),
            Field("trained_on", "trained_on", part("fingerprints")),
        ),
    ),
    Schema(
        "embedding_encoder",
        "fewfit.models.embedded:EmbeddingEncoder",
        parameters=(
            Field("kind", "kind", one_of("text", "image")),
            Field("name", "name", TEXT),
            Field("revision", "revision", TEXT),
            Field("column", "column", optional(TEXT)),
        ),
        fitted=(Field("matrix", "matrix_", part("matrix_encoder")),),
    ),
    Schema(
        "fingerprints",
        "fewfit.models.fingerprints:Fingerprints",
        parameters=(
            Field("hashes", "hashes", integers("hashes")),
            Field("ceiling", "ceiling", size("ceiling")),
            Field("repeated", "repeated", NUMBER),
        ),
    ),
)
