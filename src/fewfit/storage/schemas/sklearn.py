"""What a model file holds of scikit-learn."""

from fewfit.storage.kinds import ANYTHING, list_of
from fewfit.storage.schema import Field, Schema

SCHEMAS = (
    Schema(
        "pipeline",
        "sklearn.pipeline:Pipeline",
        parameters=(
            Field("steps", "steps", list_of(list_of(ANYTHING))),
            Field("transform_input", "transform_input"),
            Field("memory", "memory", fit_only=True),
            Field("verbose", "verbose"),
        ),
        consistent=lambda pipeline: all(
            isinstance(name, str) and (step in (None, "passthrough") or hasattr(step, "fit"))
            for name, step in pipeline.steps
        ),
    ),
)
