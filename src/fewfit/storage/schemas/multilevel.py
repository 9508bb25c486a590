"""What a model file holds of `fewfit.multilevel`."""

from fewfit.storage.kinds import NUMBER, part
from fewfit.storage.schema import CLASSES, INPUT, N_JOBS, RANDOM_STATE, Field, Schema

SCHEMAS = (
    Schema(
        "multilevel_svc",
        "fewfit.multilevel:MultilevelSVC",
        parameters=(
            Field("effort", "effort"),
            Field("scoring", "scoring", fit_only=True),
            Field("class_weight", "class_weight"),
            Field("coarsening", "coarsening"),
            Field("refinement", "refinement"),
            Field("scale", "scale"),
            Field("time_limit", "time_limit"),
            N_JOBS,
            RANDOM_STATE,
            Field("verbose", "verbose"),
        ),
        fitted=(
            *INPUT,
            CLASSES,
            Field("scaler", "scaler_", part("scaler")),
            Field("levels", "levels_"),
            Field("C", "C_", NUMBER),
            Field("gamma", "gamma_", NUMBER),
            Field("class_weight", "class_weight_"),
            Field("svc", "svc_", part("svc")),
        ),
        consistent=lambda model: (
            model.n_features_in_ == model.scaler_.n_features_in_ == model.svc_.n_features_in_
            and model.classes_.tolist() == model.svc_.classes_.tolist()
        ),
    ),
)
