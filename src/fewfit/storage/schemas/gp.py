"""What a model file holds of `fewfit.gp`."""

from typing import Any

from fewfit.storage.kinds import NUMBER, floats, integers, matrix, part
from fewfit.storage.schema import CLASSES, INPUT, N_JOBS, RANDOM_STATE, Field, Schema

_PARAMETERS = (Field("time_limit", "time_limit"), N_JOBS, RANDOM_STATE)
_FITTED = (
    *INPUT,
    Field("ramps", "ramps_", part("ramps")),
    Field("posterior", "posterior_", part("posterior")),
)


def _leads_to(model: Any, n_outputs: int) -> bool:
    """Whether the features lead through the ramps and the posterior to this many outputs."""
    ramps, posterior = model.ramps_, model.posterior_
    return bool(
        0 <= ramps.features.min() <= ramps.features.max() < model.n_features_in_
        and posterior.centres.shape[1] == len(ramps.origin)
        and len(posterior.intercepts) == n_outputs
    )


SCHEMAS = (
    Schema(
        "gp_classifier",
        "fewfit.gp:GPClassifier",
        parameters=_PARAMETERS,
        fitted=(*_FITTED, CLASSES),
        consistent=lambda model: _leads_to(model, k if (k := len(model.classes_)) > 2 else 1),
    ),
    Schema(
        "gp_regressor",
        "fewfit.gp:GPRegressor",
        parameters=_PARAMETERS,
        fitted=(
            *_FITTED,
            Field("warp", "warp_", part("warp")),
            Field("shift", "shift_", NUMBER),
            Field("noise", "noise_", NUMBER),
            Field("widths", "widths_", floats("levels")),
        ),
        consistent=lambda model: _leads_to(model, 1),
    ),
    Schema(
        "ramps",
        "fewfit.gp.ramps:Ramps",
        parameters=(
            Field("features", "features", integers("ramps")),
            Field("lows", "lows", floats("ramps")),
            Field("highs", "highs", floats("ramps")),
            Field("projection", "projection", matrix("coordinates", "ramps")),
            Field("origin", "origin", floats("coordinates")),
        ),
    ),
    Schema(
        "posterior",
        "fewfit.gp.posterior:Posterior",
        parameters=(
            Field("centres", "centres", floats("centres", "coordinates")),
            Field("gammas", "gammas", floats("gammas")),
            Field("coefficients", "coefficients", floats("gammas", "centres", "outputs")),
            Field("intercepts", "intercepts", floats("outputs")),
            Field("amplitudes", "amplitudes", floats("gammas")),
            Field("bias", "bias", NUMBER),
            Field("precisions", "precisions", floats("observed centres", "outputs")),
        ),
        consistent=lambda posterior: len(posterior.precisions) <= len(posterior.centres),
    ),
    Schema(
        "warp",
        "fewfit.gp.amounts:Warp",
        parameters=(
            Field("offset", "offset", NUMBER),
            Field("scale", "scale", NUMBER),
            Field("bend", "bend", NUMBER),
            Field("low", "low", NUMBER),
            Field("high", "high", NUMBER),
        ),
    ),
)
