"""What a model file holds of `fewfit.compute`."""

import numpy as np

from fewfit.storage.kinds import floats, integers
from fewfit.storage.schema import INPUT, Field, Schema

SCHEMAS = (
    Schema(
        "scaler",
        "fewfit.compute.scaling:Scaler",
        parameters=(Field("scale", "scale"),),
        fitted=(
            *INPUT,
            Field("offset", "offset_", floats("features")),
            Field("scale", "scale_", floats("features")),
            Field(
                "blocks",
                "blocks_",
                integers("features"),
                default=lambda scaler: np.full(len(scaler.scale_), -1),
            ),
        ),
    ),
)
