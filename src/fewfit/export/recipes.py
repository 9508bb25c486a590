"""How to compute a model's features without fewfit, as the export's notes say it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.features import NGRAM_RULE, EmbeddingEncoder
from fewfit.tables import FEATURE_RULES, Column
from fewfit.tables.spelling import MISSING, TRUTH

Json = dict[str, Any]

_RULES = FEATURE_RULES | {
    "embedding": "The number at this position of the vector that `fewfit embed` gives the cell.",
    "ngrams": NGRAM_RULE,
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
    columns = [column for encoder in encoders for column in encoder.columns_ if column.features]
    cells = [column for column in columns if isinstance(column, Column)]
    is_one_matrix = len(encoders) == 1 and not cells and columns[0].kind != "short text"
    features = [] if is_one_matrix else [each for column in columns for each in column.recipes()]
    offsets, scales = (
        np.array([each.pop(term, default) for each in features] or [default] * width)
        for term, default in (("offset", 0.0), ("scale", 1.0))
    )
    embeddings = [encoder for encoder in encoders if hasattr(encoder, "pretrained")]
    return Recipes(features, offsets, scales, cells, embeddings)


def _style(column: Column) -> Json:
    style = {"decimal": column.decimal, "unit": column.unit, "day_first": column.day_first}
    return {name: value for name, value in style.items() if value is not None}
