"""What a model file holds of `fewfit.svm`."""

from typing import Any

from fewfit.storage.kinds import (
    INTEGER,
    NUMBER,
    floats,
    integers,
    list_of,
    matrix,
    one_of,
)
from fewfit.storage.schema import CLASSES, INPUT, N_JOBS, RANDOM_STATE, Field, Schema


def _has_its_vectors(svm: Any) -> bool:
    if svm.kernel == "precomputed":
        return bool(((svm.support_ >= 0) & (svm.support_ < svm.n_features_in_)).all())
    return svm.support_vectors_.shape == (len(svm.support_), svm.n_features_in_)


def _has_every_pair(svc: Any) -> bool:
    k = len(svc.classes_)
    return (
        _has_its_vectors(svc)
        and svc.n_support_.min() >= 0
        and (k - 1, svc.n_support_.sum()) == svc.dual_coef_.shape
        and len(svc.intercept_) == k * (k - 1) // 2 > 0
        and len(svc.probA_) in (0, len(svc.intercept_))
    )


SCHEMAS = (
    Schema(
        "svc",
        "fewfit.svm:SVC",
        parameters=(
            Field("C", "C"),
            Field("kernel", "kernel", one_of("rbf", "linear", "poly", "sigmoid", "precomputed")),
            Field("degree", "degree", INTEGER),
            Field("gamma", "gamma"),
            Field("coef0", "coef0", NUMBER),
            Field("shrinking", "shrinking"),
            Field("probability", "probability"),
            Field("tol", "tol"),
            Field("cache_size", "cache_size"),
            Field("class_weight", "class_weight"),
            Field("verbose", "verbose"),
            Field("max_iter", "max_iter"),
            Field("decision_function_shape", "decision_function_shape"),
            Field("break_ties", "break_ties"),
            RANDOM_STATE,
            N_JOBS,
        ),
        fitted=(
            *INPUT,
            CLASSES,
            Field("gamma", "gamma_", NUMBER),
            Field("class_weight", "class_weight_", floats("classes")),
            Field("support", "support_", integers("vectors")),
            Field("support_vectors", "support_vectors_", matrix("held vectors", "held features")),
            Field("n_support", "n_support_", integers("classes")),
            Field("dual_coef", "dual_coef_", matrix("rivals", "vectors")),
            Field("intercept", "intercept_", floats("pairs")),
            Field("probA", "probA_", floats("sigmoids")),
            Field("probB", "probB_", floats("sigmoids")),
            Field("kkt_violation", "kkt_violation_", floats("pairs")),
            Field("fit_status", "fit_status_", INTEGER),
            Field("n_iter", "n_iter_", integers("pairs")),
            Field("shape_fit", "shape_fit_", list_of(INTEGER)),
        ),
        consistent=_has_every_pair,
    ),
)
