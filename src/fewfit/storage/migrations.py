"""Brings the parts of an older model file up to the present version, one version at a time.

A step sees stored names and plain values, never a class, so it stays right as the code moves on.
A field that is only added needs no step: its schema gives a default.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fewfit.common.messages import InputError
from fewfit.storage.values import Stored, with_parts_mapped

# Version 1 wrote the names of classes and attributes. For each class: its stored name in version
# 2, and its fitted attributes, which lose their final underscore.
_INPUT = "n_features_in feature_names_in"
_VERSION_1_CLASSES = {
    "Column": ("column", ""),
    "EmbeddingEncoder": ("embedding_encoder", "matrix"),
    "Fingerprints": ("fingerprints", ""),
    "KNNClassifier": ("knn_classifier", f"{_INPUT} classes codes scaler rows hashing index"),
    "LSHIndex": ("lsh_index", f"{_INPUT} rows hashing"),
    "MatrixEncoder": ("matrix_encoder", "n_features_in first_index"),
    "MultilevelSVC": ("multilevel_svc", f"{_INPUT} classes scaler levels C gamma class_weight svc"),
    "Pipeline": ("pipeline", ""),
    "SVC": (
        "svc",
        f"{_INPUT} classes gamma class_weight support support_vectors n_support dual_coef "
        "intercept probA probB kkt_violation fit_status n_iter shape_fit",
    ),
    "Scaler": ("scaler", f"{_INPUT} offset scale"),
    "TableEncoder": ("table_encoder", f"{_INPUT} columns"),
}


def _from_table_model(held: dict[str, Any]) -> Stored:
    """The commands' model of version 1, whose parts have been migrated, as an auto_classifier."""
    encoder, classifier = held["encoder"], held["classifier"]
    names = [column.parameters["name"] for column in encoder.fitted.get("columns", [])]
    texts = list(filter(None, [encoder.parameters.get("column")]))
    transform = {"encoders": [encoder], "scaler": held["scaler"], "names": names + texts}
    method = "knn" if classifier.name == "knn_classifier" else "svm"
    settings = ("effort", "scoring", "time_limit", "n_jobs", "random_state")
    parameters = {key: value for key, value in classifier.parameters.items() if key in settings}
    parameters |= {"method": method, "positive": held["positive"], "text": tuple(texts)}
    fitted = {key: held[key] for key in ("target", "id_column", "positive", "trained_on")} | {
        "transform": Stored("transform", {}, transform),
        "estimator": classifier,
        "method": method,
        "classes": np.array(held["classes"], object),
    }
    return Stored("auto_classifier", parameters, fitted)


def _from_version_1(part: Stored) -> Stored:
    if part.name == "TableModel":
        return _from_table_model(part.parameters)
    if part.name not in _VERSION_1_CLASSES:
        raise InputError(f"it holds a {part.name!r} that fewfit does not write")
    name, attributes = _VERSION_1_CLASSES[part.name]
    fitted = {key: part.fitted[f"{key}_"] for key in attributes.split() if f"{key}_" in part.fitted}
    return Stored(name, part.parameters, fitted)


def _with_terms(ramps: Stored, held: dict[str, Any]) -> Stored:
    """A posterior of version 2, whose one term had its amplitudes in the coefficients."""
    radial = {"ramps": ramps, "amplitudes": held["amplitudes"], "gammas": held["gammas"]}
    prior = Stored("covariance", {"terms": [Stored("radial", radial)], "bias": held["bias"]})
    coefficients = held["coefficients"] / held["amplitudes"][:, None, None]
    kept = {key: held[key] for key in ("intercepts", "precisions")}
    terms = {"prior": prior, "centres": [held["centres"]], "coefficients": [coefficients]}
    return Stored("posterior", terms | kept)


def _as_intervals(widths: Any, held: dict[str, Any]) -> Stored:
    """The intervals of version 2: one size for all rows, the same either side of the median."""
    tables = {"knots": np.zeros(1), "log_sizes": np.zeros(1), "widths": np.tile(widths, (1, 2, 1))}
    return Stored(
        "intervals", tables | {"noise": held["noise"], "offset": -held["shift"], "sizes": None}
    )


def _from_version_2(part: Stored) -> Stored:
    match part.name:
        case "gp_classifier" | "gp_regressor" if part.fitted:
            posterior = part.fitted["posterior"].parameters
            part.fitted["posterior"] = _with_terms(part.fitted.pop("ramps"), posterior)
            if "widths" in part.fitted:
                part.fitted["intervals"] = _as_intervals(part.fitted.pop("widths"), part.fitted)
        case "rich_table_encoder":  # the fitted columns say all that set the two encoders apart
            part.name = "table_encoder"
        case "column" if part.parameters.pop("rules", 1) == 1:
            if part.parameters.get("kind") in ("number", "date"):
                part.name = "version_1_column"
            elif len(part.parameters.get("categories", ())) == 500:  # only the commonest were kept
                part.parameters["unseen_share"] = 1.0
        case "transform":  # its parameters only repeated the model's
            part.parameters, part.fitted = part.fitted, {}
    return part


_STEPS: tuple[Callable[[Stored], Stored], ...] = (_from_version_1, _from_version_2)
VERSION = len(_STEPS) + 1


def migrated(model: Any, version: int) -> Any:
    """A model that was read from a file of `version`, as a file of `VERSION` would hold it."""
    for step in _STEPS[version - 1 :]:
        model = with_parts_mapped(model, step)
    return model
