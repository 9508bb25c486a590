"""What a model file holds of `fewfit.tables`."""

from fewfit.storage.kinds import FLAG, NUMBER, TEXT, list_of, one_of, optional, part, size
from fewfit.storage.schema import INPUT, Field, Schema

SCHEMAS = (
    Schema(
        "table_encoder",
        "fewfit.tables:TableEncoder",
        parameters=(Field("keep", "keep"), Field("types", "types", default=None)),
        fitted=(*INPUT, Field("columns", "columns_", list_of(part("column")))),
        consistent=lambda encoder: any(column.features for column in encoder.columns_),
    ),
    Schema(
        "column",
        "fewfit.tables:Column",
        parameters=(
            Field("name", "name", TEXT),
            Field(
                "kind",
                "kind",
                one_of("number", "boolean", "date", "category", "vector", "left out"),
            ),
            Field("note", "note", TEXT),
            Field("fill", "fill", NUMBER),
            Field("offset", "offset", NUMBER),
            Field("marks_missing", "marks_missing", FLAG),
            Field("day_first", "day_first", optional(FLAG)),
            Field("categories", "categories", list_of(TEXT)),
            Field("length", "length", size("length")),
        ),
    ),
    Schema(
        "matrix_encoder",
        "fewfit.tables:MatrixEncoder",
        fitted=(*INPUT, Field("first_index", "first_index_", size("skipped indices"))),
    ),
)
