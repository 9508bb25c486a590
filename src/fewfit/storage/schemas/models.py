"""What a model file holds of `fewfit.models`, and of the data set that a model was fitted to."""

from typing import Any

import numpy as np
from scipy import sparse

from fewfit.storage.kinds import (
    NUMBER,
    TEXT,
    floats,
    integers,
    matrix,
    one_of,
    optional,
    part,
    size,
)
from fewfit.storage.schema import CLASSES, N_JOBS, RANDOM_STATE, Field, Schema

_PARAMETERS = (
    Field("method", "method", TEXT),
    Field("text", "text", default=()),
    Field("ignore", "ignore", default=()),
    Field("keep", "keep", default=()),
    Field("types", "types", default=None),
    Field("embedding", "embedding", default=None),
    Field("guesses", "guesses", default=None, fit_only=True),
    Field("effort", "effort", TEXT, default="auto"),
    Field("time_limit", "time_limit", default=None),
    N_JOBS,
    RANDOM_STATE,
)
_FITTED = (
    Field("transform", "transform_", part("transform")),
    Field("method", "method_", one_of("ensemble", "gp", "svm", "knn")),
    Field("reason", "reason_", TEXT, default=""),
    Field("trust", "trust_", optional(NUMBER), default=None),
    Field("target", "target_", TEXT),
    Field("id_column", "id_column_", optional(TEXT)),
    Field("reference", "reference_", optional(matrix("reference", "features")), default=None),
    Field("repeats", "repeats_", optional(part("repeats")), default=None),
    Field("trained_on", "trained_on_", part("fingerprints")),
)


def _widths_agree(model: Any) -> bool:
    width = model.transform_.scaler_.n_features_in_
    has_width = model.reference_ is None or model.reference_.shape[1] == width
    if repeats := model.repeats_:
        n_outputs = len(getattr(model, "classes_", [0]))
        has_width &= (len(repeats.axes), repeats.answers.shape[1]) == (width, n_outputs)
    return bool(has_width and model.estimator_.n_features_in_ == width)


def _codes_are_classes(model: Any) -> bool:
    codes = model.estimator_.classes_
    if not np.array_equal(np.sort(model.places_), _in_order(model)):
        return False
    return codes.dtype.kind in "iu" and 0 <= codes.min() <= codes.max() < len(model.classes_)


def _in_order(model: Any) -> Any:
    return np.arange(len(model.classes_))


def _second_of_two(model: Any) -> str | None:
    return model.classes[1] if len(model.classes_) == 2 else None


def _positives_are_classes(model: Any) -> bool:
    return {model.positive_, model.singled_out_} <= {None, *model.classes}


SCHEMAS = (
    Schema(
        "auto_classifier",
        "fewfit.models:AutoClassifier",
        parameters=(
            *_PARAMETERS,
            Field("scoring", "scoring", default="accuracy", fit_only=True),
            Field("positive", "positive"),
            Field("C", "C", default=None),
            Field("gamma", "gamma", default=None),
            Field("kernel", "kernel", optional(TEXT), default=None),
        ),
        fitted=(
            *_FITTED,
            CLASSES,
            Field(
                "estimator",
                "estimator_",
                part(
                    "ensemble_classifier",
                    "gp_classifier",
                    "multilevel_svc",
                    "svc",
                    "knn_classifier",
                ),
            ),
            Field("places", "places_", integers("classes"), default=_in_order),
            Field("positive", "singled_out_", optional(TEXT)),
            Field("positive_class", "positive_", optional(TEXT), default=_second_of_two),
            Field(
                "decision_weights", "decision_weights_", optional(floats("classes")), default=None
            ),
        ),
        consistent=lambda model: (
            _widths_agree(model) and _codes_are_classes(model) and _positives_are_classes(model)
        ),
    ),
    Schema(
        "auto_regressor",
        "fewfit.models:AutoRegressor",
        parameters=_PARAMETERS,
        fitted=(
            *_FITTED,
            Field("estimator", "estimator_", part("ensemble_regressor", "gp_regressor")),
        ),
        consistent=_widths_agree,
    ),
    Schema(
        "repeats",
        "fewfit.models.repeats:Repeats",
        parameters=(
            Field("axes", "axes", floats("features", "axes")),
            Field("keys", "keys", floats("keys", "axes")),
            Field("answers", "answers", matrix("keys", "outputs")),
            Field("trust", "trust", NUMBER),
        ),
        consistent=lambda repeats: (
            sparse.issparse(repeats.answers)
            and repeats.keys.size
            and max(np.abs(own).max() for own in (repeats.axes, repeats.keys)) < 1e9
        ),
    ),
    Schema(
        "fingerprints",
        "fewfit.datasets:Fingerprints",
        parameters=(
            Field("hashes", "hashes", integers("hashes")),
            Field("ceiling", "ceiling", size("ceiling")),
            Field("repeated", "repeated", NUMBER),
        ),
    ),
)
