"""How to compute a model's features without fewfit, as the export's notes say it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.common.messages import InputError
from fewfit.features import ArrayEncoder, EmbeddingEncoder
from fewfit.tables import FEATURE_RULES, Column, MatrixEncoder, TableEncoder
from fewfit.tables.spelling import MISSING, TRUTH

Json = dict[str, Any]

_MATRIX_ENCODERS = ArrayEncoder, EmbeddingEncoder, MatrixEncoder
_RULES = FEATURE_RULES | {
    "embedding": "The number at this position of the vector that `fewfit embed` gives the cell.",
    "matrix": "The number at this position of the row's vector, given beside the table.",
}


@dataclass(frozen=True, eq=False)
class Recipes:
    """A recipe for each feature, or none for a model that is given a matrix."""

    features: list[Json]
    offsets: Floats  # what the encoders take from the recipes' values
    scales: Floats  # and what they then divide by
    columns: list[Column]
    embeddings: list[EmbeddingEncoder]

    @property
    def rules(self) -> dict[str, str]:
        """The rule of each kind in use. A frequency rests on the rule for categories."""
        kinds = {feature["kind"] for feature in self.features}
        kinds |= {"category"} if "frequency" in kinds else set()
        return {kind: rule for kind, rule in _RULES.items() if kind in kinds}

    @property
    def spellings(self) -> Json:
        """The words that cells are read as, in lower case, and each column's own way of writing."""
        styles = {column.name: _style(column) for column in self.columns}
        return {
            "missing": sorted(MISSING),
            "true": [word for word, value in TRUTH.items() if value],
            "false": [word for word, value in TRUTH.items() if not value],
            "columns": {name: style for name, style in styles.items() if style},
        }


def recipes_of(encoders: list[Any], width: int) -> Recipes:
    """The recipes of encoders whose `width` features lie side by side."""
    is_one_matrix = len(encoders) == 1 and isinstance(encoders[0], _MATRIX_ENCODERS)
    features = [] if is_one_matrix else [each for encoder in encoders for each in _recipes(encoder)]
    offsets, scales = (
        np.array([each.pop(term, default) for each in features] or [default] * width)
        for term, default in (("offset", 0.0), ("scale", 1.0))
    )
    tables = [encoder for encoder in encoders if isinstance(encoder, TableEncoder)]
    return Recipes(
        features,
        offsets,
        scales,
        [column for table in tables for column in table.columns_ if column.features],
        [encoder for encoder in encoders if isinstance(encoder, EmbeddingEncoder)],
    )


def _recipes(encoder: Any) -> list[Json]:
    match encoder:
        case TableEncoder():
            return [recipe for column in encoder.columns_ for recipe in column.recipes()]
        case EmbeddingEncoder():
            source: Json = {"column": encoder.column, "kind": "embedding"}
            return [source | {"position": at} for at in range(encoder.matrix_.n_features_in_)]
        case MatrixEncoder(n_features_in_=width) | ArrayEncoder(n_features=width):
            return [{"kind": "matrix", "position": at} for at in range(width)]
    raise InputError(f"An export cannot say how the step {type(encoder).__name__} encodes a row.")


def _style(column: Column) -> Json:
    style = {"decimal": column.decimal, "unit": column.unit, "day_first": column.day_first}
    return {name: value for name, value in style.items() if value is not None}
