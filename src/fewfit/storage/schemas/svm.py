"""What a model file holds of `fewfit.svm`."""

from dataclasses import replace
from typing import Any

from fewfit.storage.kinds import INTEGER, NUMBER, floats, integers, list_of, matrix, one_of
from fewfit.storage.schema import CLASSES, INPUT, N_JOBS, RANDOM_STATE, Field, Schema

MAX_DEGREE = 10_000  # a power costs this many products, so a wild degree would look like a hang

_C, _NU = Field("C", "C"), Field("nu", "nu")
_PARAMETERS = (
    Field("kernel", "kernel", one_of("rbf", "linear", "poly", "sigmoid", "precomputed")),
    Field("degree", "degree", INTEGER),
    Field("gamma", "gamma"),
    Field("coef0", "coef0", NUMBER),
    Field("shrinking", "shrinking"),
    Field("tol", "tol"),
    Field("cache_size", "cache_size"),
    Field("verbose", "verbose"),
    Field("max_iter", "max_iter"),
    N_JOBS,
)
_VOTING_PARAMETERS = (
    *_PARAMETERS,
    Field("probability", "probability"),
    Field("class_weight", "class_weight"),
    Field("decision_function_shape", "decision_function_shape"),
    Field("break_ties", "break_ties"),
    RANDOM_STATE,
)
_FITTED = (
    *INPUT,
    Field("gamma", "gamma_", NUMBER),
    Field("support", "support_", integers("vectors")),
    Field("support_vectors", "support_vectors_", matrix("held vectors", "held features")),
    Field("n_support", "n_support_", integers("classes")),
    Field("dual_coef", "dual_coef_", floats("rivals", "vectors")),
    Field("intercept", "intercept_", floats("pairs")),
    Field("kkt_violation", "kkt_violation_"),
    Field("fit_status", "fit_status_", INTEGER),
    Field("n_iter", "n_iter_"),
    Field("shape_fit", "shape_fit_", list_of(INTEGER)),
)
_VOTING_FITTED = (
    *_FITTED,
    CLASSES,
    Field("class_weight", "class_weight_", floats("classes")),
    Field("probA", "probA_", floats("sigmoids")),
    Field("probB", "probB_", floats("sigmoids")),
)


def _has_its_vectors(svm: Any) -> bool:
    if svm.kernel == "precomputed":
        return bool(((svm.support_ >= 0) & (svm.support_ < svm.n_features_in_)).all())
    return svm.support_vectors_.shape == (len(svm.support_), svm.n_features_in_)


def _is_whole(svm: Any) -> bool:
    """Whether there is a machine for each pair of classes. Without classes there is one."""
    k = len(getattr(svm, "classes_", range(2)))
    return bool(
        _has_its_vectors(svm)
        and (svm.kernel != "poly" or 0 <= svm.degree <= MAX_DEGREE)
        and svm.n_support_.min() >= 0
        and (k - 1, svm.n_support_.sum()) == svm.dual_coef_.shape
        and len(svm.intercept_) == k * (k - 1) // 2 > 0
        and sorted(getattr(svm, "file_order_", range(k))) == list(range(k))
        and len(getattr(svm, "probA_", ())) in (0, len(svm.intercept_))
    )


def _machine(name: str, class_name: str, *own: Field, votes: bool = False) -> Schema:
    return Schema(
        name,
        f"fewfit.svm:{class_name}",
        parameters=(*own, *(_VOTING_PARAMETERS if votes else _PARAMETERS)),
        fitted=_VOTING_FITTED if votes else _FITTED,
        consistent=_is_whole,
    )


def _from_libsvm(schema: Schema, class_name: str, own: Field) -> Schema:
    return replace(
        schema,
        name=f"libsvm_{schema.name}",
        home=f"fewfit.svm.imported:{class_name}",
        fitted=(*schema.fitted, Field("first_index", "first_index_", one_of(0, 1)), own),
    )


_SVC = _machine("svc", "SVC", _C, votes=True)
_NU_SVC = _machine("nu_svc", "NuSVC", _NU, votes=True)
_SVR = _machine("svr", "SVR", _C, Field("epsilon", "epsilon"))
_NU_SVR = _machine("nu_svr", "NuSVR", _C, _NU)
_ONE_CLASS = _machine("one_class_svm", "OneClassSVM", _NU)
_FILE_ORDER = Field("file_order", "file_order_", integers("classes"))
_LAPLACE_SCALE = Field("probA", "probA_", floats("scales"))

SCHEMAS = (
    _SVC,
    _NU_SVC,
    _SVR,
    _NU_SVR,
    _ONE_CLASS,
    _from_libsvm(_SVC, "LibsvmSVC", _FILE_ORDER),
    _from_libsvm(_NU_SVC, "LibsvmNuSVC", _FILE_ORDER),
    _from_libsvm(_SVR, "LibsvmSVR", _LAPLACE_SCALE),
    _from_libsvm(_NU_SVR, "LibsvmNuSVR", _LAPLACE_SCALE),
    _from_libsvm(_ONE_CLASS, "LibsvmOneClassSVM", Field("marks", "marks_", floats("marks"))),
)
