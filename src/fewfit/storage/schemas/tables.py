"""What a model file holds of `fewfit.tables`."""

from dataclasses import replace

from fewfit.storage.kinds import (
    FLAG,
    NUMBER,
    TEXT,
    ValueKind,
    between,
    list_of,
    one_of,
    optional,
    part,
)
from fewfit.storage.schema import INPUT, Field, Schema
from fewfit.tables.limits import MAX_SPARSE_INDEX


def _numbers_by(key: ValueKind) -> ValueKind:
    return lambda value, sizes: (
        isinstance(value, dict)
        and all(key(name, sizes) and NUMBER(number, sizes) for name, number in value.items())
    )


_CALENDAR = _numbers_by(one_of("weekday", "weekend", "month", "hour"))
_COUNTS = _numbers_by(TEXT)
_COLUMN = Schema(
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
        Field("first_year", "first_year", between(1900, 1970), default=1970),
        Field("categories", "categories", list_of(TEXT)),
        Field("length", "length", between(0, MAX_SPARSE_INDEX)),
        Field("calendar", "calendar", _CALENDAR, default={}),
        Field("counts", "counts", _COUNTS, default={}),
        Field("scale", "scale", NUMBER, default=1.0),
        Field("decimal", "decimal", optional(one_of(".", ",")), default=None),
        Field("grouped", "grouped", FLAG, default=False),
        Field("unit", "unit", optional(TEXT), default=None),
        Field("had_odd_cells", "had_odd_cells", FLAG, default=False),
        Field("limits", "limits", list_of(NUMBER), default=[]),
        Field("unseen_share", "unseen_share", NUMBER, default=0.0),
    ),
    consistent=lambda column: len(column.limits) in (0, 2) and column.scale > 0,
)

SCHEMAS = (
    Schema(
        "table_encoder",
        "fewfit.tables:TableEncoder",
        parameters=(
            Field("keep", "keep"),
            Field("types", "types", default=None),
            Field("n_labelled", "n_labelled", default=None),
        ),
        fitted=(*INPUT, Field("columns", "columns_", list_of(part("column", "version_1_column")))),
        consistent=lambda encoder: any(column.features for column in encoder.columns_),
    ),
    _COLUMN,
    replace(_COLUMN, name="version_1_column", home="fewfit.tables.version_1:Version1Column"),
)
