"""What an export needs of a model: one SVM, its scaling, its labels and its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fewfit.models import AutoClassifier
from fewfit.tables import Column, MatrixEncoder, TableEncoder


@dataclass(frozen=True, eq=False)
class PortableSVM:
    """An SVM on (features - offset) / scale, in LIBSVM's signs.

    The pair (i, j), i < j, votes for i if Σ coefficient · kernel > rho. `coefficients[j - 1]`
    weighs the vectors of class i in that pair, and `coefficients[i]` those of class j.
    """

    svc: Any
    labels: list[str]
    offset: Any
    scale: Any
    features: list[dict[str, Any]]  # empty for a model that was given a matrix
    first_index: int  # of the features in a LIBSVM file

    @property
    def coefficients(self) -> Any:
        values = self.svc.dual_coef_
        return self._sign * (values.toarray() if sparse.issparse(values) else np.asarray(values))

    @property
    def rho(self) -> Any:
        return -self._sign * np.asarray(self.svc.intercept_)

    @property
    def _sign(self) -> float:
        """scikit-learn's layout negates a two-class model."""
        return -1.0 if len(self.labels) == 2 else 1.0

    @property
    def is_scaled(self) -> bool:
        return bool(self.offset.any() or np.any(self.scale != 1))


def portable(model: Any) -> PortableSVM:
    """Flatten a command's model, an SVM, or a Pipeline that ends in one."""
    steps: list[Any]
    if isinstance(model, AutoClassifier):
        if len(model.transform_.encoders_) > 1:
            raise ValueError("A model of several kinds of input cannot be exported.")
        steps = [*model.transform_.encoders_, model.transform_.scaler_, model.estimator_]
    else:
        steps = [step for _, step in model.steps] if hasattr(model, "steps") else [model]
    *steps, svc = steps
    if hasattr(svc, "svc_"):
        steps, svc = [*steps, svc.scaler_], svc.svc_
    if not hasattr(svc, "dual_coef_") or svc.kernel == "precomputed":
        raise ValueError(
            "Only a trained SVM with a kernel of its own can be exported; train with --method svm."
        )
    width = svc.support_vectors_.shape[1]
    offset, scale = np.zeros(width), np.ones(width)
    features: list[dict[str, Any]] = []
    first_index = 1
    for step in steps:
        if isinstance(step, TableEncoder):
            features = [feature for column in step.columns_ for feature in _features(column)]
            offset = np.array([feature.pop("offset", 0.0) for feature in features])
        elif isinstance(step, MatrixEncoder) and sparse.issparse(svc.support_vectors_):
            first_index = step.first_index_
        elif hasattr(step, "offset_"):
            offset, scale = offset + scale * step.offset_, scale * step.scale_
    labels = model.classes if isinstance(model, AutoClassifier) else list(map(str, svc.classes_))
    return PortableSVM(svc, labels, offset, scale, features, first_index)


def _features(column: Column) -> list[dict[str, Any]]:
    """How to compute each of a column's features without fewfit."""
    source: dict[str, Any] = {"column": column.name, "kind": column.kind}
    if column.kind == "category":
        return [source | {"equals": category} for category in column.categories]
    if column.kind == "vector":
        return [source | {"position": position} for position in range(column.length)]
    value = source | {"if_missing": column.fill, "offset": column.offset}
    return [value, source | {"kind": "missing"}][: len(column.features)]
