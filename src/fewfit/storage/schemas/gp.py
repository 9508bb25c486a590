"""What a model file holds of `fewfit.gp`."""

from typing import Any

import numpy as np

from fewfit.storage.kinds import NUMBER, floats, integers, list_of, matrix, part
from fewfit.storage.schema import CLASSES, INPUT, N_JOBS, RANDOM_STATE, Field, Schema

_PARAMETERS = (Field("time_limit", "time_limit"), N_JOBS, RANDOM_STATE)
_FITTED = (*INPUT, Field("posterior", "posterior_", part("posterior")))


def _leads_to(model: Any, n_outputs: int) -> bool:
    """Whether the features lead through each term of the posterior to this many outputs."""
    posterior = model.posterior_
    parts = posterior.prior.terms, posterior.centres, posterior.coefficients
    try:
        for term, centres, coefficients in zip(*parts, strict=True):
            Z = term.coordinates(np.zeros((1, model.n_features_in_)))
            if Z.shape[1:] != centres.shape[1:] or len(centres) < len(posterior.precisions):
                return False
            if coefficients.shape[-2:] != (term.design(Z, centres).shape[1], n_outputs):
                return False
    except (IndexError, ValueError):
        return False
    return len(posterior.intercepts) == n_outputs


def _is_floats(value: Any, _sizes: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in (np.float32, np.float64)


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
            Field("prior", "prior", part("covariance")),
            Field("centres", "centres", list_of(_is_floats)),
            Field("coefficients", "coefficients", list_of(_is_floats)),
            Field("intercepts", "intercepts", floats("outputs")),
            Field("precisions", "precisions", floats("observed centres", "outputs")),
        ),
    ),
    Schema(
        "covariance",
        "fewfit.gp.covariance:Covariance",
        parameters=(
            Field("terms", "terms", list_of(part("radial"))),
            Field("bias", "bias", NUMBER),
        ),
    ),
    Schema(
        "radial",
        "fewfit.gp.radial:Radial",
        parameters=(
            Field("ramps", "ramps", part("ramps")),
            Field("amplitudes", "amplitudes", floats("gammas")),
            Field("gammas", "gammas", floats("gammas")),
        ),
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
