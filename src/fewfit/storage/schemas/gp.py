"""What a model file holds of `fewfit.gp`."""

import sys
from typing import Any

import numpy as np

from fewfit.storage.kinds import NUMBER, floats, integers, list_of, matrix, optional, part
from fewfit.storage.schema import CLASSES, INPUT, N_JOBS, RANDOM_STATE, Field, Schema

_UNBOUNDED = -sys.float_info.max, sys.float_info.max
_PARAMETERS = (Field("time_limit", "time_limit"), N_JOBS, RANDOM_STATE)
_FITTED = (*INPUT, Field("posterior", "posterior_", part("posterior")))


def _leads_to(posterior: Any, n_features: int, n_outputs: int) -> bool:
    """Whether the features lead through each term of the posterior to this many outputs."""
    if posterior.base is not None and not _leads_to(posterior.base, n_features, n_outputs):
        return False
    parts = posterior.prior.terms, posterior.centres, posterior.coefficients
    try:
        points = posterior.prior.points(np.zeros((1, n_features)))
        for term, centres, coefficients, Z in zip(*parts, points, strict=True):
            if Z.shape[1:] != centres.shape[1:] or centres.dtype != Z.dtype:
                return False
            if len(centres) < len(posterior.precisions):
                return False
            shape = term.design(Z, centres).shape[1], n_outputs
            if coefficients.shape not in (shape, (len(getattr(term, "gammas", ())), *shape)):
                return False
    except (IndexError, ValueError):
        return False
    return bool(len(posterior.intercepts) == n_outputs and posterior.precisions.min() >= 0)


def are_ends(ends: Any, total: int, least: int) -> bool:
    """Whether `ends` cut so many items into runs, of which none is shorter than `least`."""
    return bool(len(ends) and ends[-1] == total and np.diff(ends, prepend=0).min() >= least)


def any_floats(value: Any, context: Any) -> bool:
    """An array of floats of any shape."""
    return isinstance(value, np.ndarray) and floats(*(f"{n} long" for n in value.shape))(
        value, context
    )


CLASSIFIER = Schema(
    "gp_classifier",
    "fewfit.gp:GPClassifier",
    parameters=_PARAMETERS,
    fitted=(*_FITTED, CLASSES),
    consistent=lambda model: _leads_to(
        model.posterior_, model.n_features_in_, k if (k := len(model.classes_)) > 2 else 1
    ),
)
REGRESSOR = Schema(
    "gp_regressor",
    "fewfit.gp:GPRegressor",
    parameters=_PARAMETERS,
    fitted=(
        *_FITTED,
        Field("warp", "warp_", part("warp")),
        Field("shift", "shift_", NUMBER),
        Field("noise", "noise_", NUMBER),
        Field("intervals", "intervals_", part("intervals")),
        Field("extent", "extent_", optional(part("extent")), default=None),
        Field("bounds", "bounds_", list_of(NUMBER), default=_UNBOUNDED),
        Field("tame", "tame_", list_of(NUMBER), default=_UNBOUNDED),
    ),
    consistent=lambda model: _leads_to(model.posterior_, model.n_features_in_, 1),
)

SCHEMAS = (
    CLASSIFIER,
    REGRESSOR,
    Schema(
        "intervals",
        "fewfit.gp.intervals:Intervals",
        parameters=(
            Field("noise", "noise", NUMBER),
            Field("offset", "offset", NUMBER),
            Field("knots", "knots", floats("knots")),
            Field("log_sizes", "log_sizes", floats("knots")),
            Field("sizes", "sizes", optional(part("ramps"))),
            Field("widths", "widths", floats("knots", "sides", "levels")),
        ),
        consistent=lambda intervals: intervals.widths.shape[1] == 2,
    ),
    Schema(
        "extent",
        "fewfit.gp.extent:Extent",
        parameters=tuple(
            Field(name, name, floats("features")) for name in ("lows", "highs", "drifts")
        ),
    ),
    Schema(
        "linear",
        "fewfit.gp.linear:Linear",
        parameters=(
            Field("features", "features", integers("lines")),
            *(Field(name, name, floats("lines")) for name in ("lows", "highs", "centre")),
            Field("projection", "projection", floats("lines", "coordinates")),
        ),
    ),
    Schema(
        "effects",
        "fewfit.gp.effects:Effects",
        parameters=(
            Field("categories", "categories", part("categories")),
            Field("variances", "variances", floats("features")),
        ),
    ),
    Schema(
        "categories",
        "fewfit.gp.effects:Categories",
        parameters=(
            Field("features", "features", integers("features")),
            Field("values", "values", floats("values")),
            Field("ends", "ends", integers("features")),
            Field("tolerances", "tolerances", floats("features")),
        ),
        consistent=lambda own: are_ends(own.ends, len(own.values), least=2),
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
            Field("centres", "centres", list_of(any_floats)),
            Field("coefficients", "coefficients", list_of(any_floats)),
            Field("intercepts", "intercepts", floats("outputs")),
            Field("precisions", "precisions", floats("observed centres", "outputs")),
            Field("base", "base", optional(part("posterior")), default=None),
        ),
    ),
    Schema(
        "covariance",
        "fewfit.gp.covariance:Covariance",
        parameters=(
            Field("terms", "terms", list_of(part("radial", "linear", "effects"))),
            Field("bias", "bias", NUMBER),
            Field("contrasts", "contrasts", optional(part("contrasts")), default=None),
        ),
    ),
    Schema(
        "contrasts",
        "fewfit.gp.contrasts:Contrasts",
        parameters=(
            *(Field(name, name, integers("contrasts")) for name in ("features", "references")),
            Field("slopes", "slopes", floats("contrasts")),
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
