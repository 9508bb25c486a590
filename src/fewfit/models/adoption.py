"""A plain estimator or a pipeline from a model file, as a model that the commands can run."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.scaling import Scaler
from fewfit.features import ArrayEncoder, Encoder, Transform
from fewfit.models.base import AutoModel
from fewfit.models.classifier import AutoClassifier
from fewfit.models.regressor import AutoRegressor
from fewfit.svm.imported import LibsvmMachine, with_rest_as_norm
from fewfit.tables import Table, TableEncoder

_INLIER_CLASSES = np.array([-1, 1])  # of a one-class SVM


def adopted(estimator: Any) -> AutoModel | None:
    """The model that predicts as `estimator` does, or None if that predicts nothing."""
    steps = _steps(estimator)
    if not (hasattr(steps[-1], "predict") and all(hasattr(s, "n_features_in_") for s in steps)):
        return None
    if len(steps) == 1 and isinstance(steps[0], AutoModel):
        return steps[0]
    encoder: Encoder
    if isinstance(steps[0], TableEncoder):
        encoder = steps.pop(0)
        names, width = [column.name for column in encoder.columns_], steps[0].n_features_in_
    elif isinstance(steps[0], LibsvmMachine):
        encoder = _LibsvmEncoder(steps[0])
        names, width = [], encoder.n_features
    else:
        names, width = list(getattr(steps[0], "feature_names_in_", [])), steps[0].n_features_in_
        encoder = ArrayEncoder(width, names or None)
    rest = steps[0] if len(steps) == 1 else Pipeline([(str(at), s) for at, s in enumerate(steps)])
    model: AutoModel
    if is_regressor(steps[-1]):
        model = AutoRegressor()
        model.estimator_ = _Unnamed(rest)
    else:
        model = AutoClassifier()
        model.classes_ = getattr(steps[-1], "classes_", _INLIER_CLASSES)
        model.estimator_ = _Coded(rest, model.classes_)
        model.places_ = model.estimator_.classes_
        model.singled_out_ = model.decision_weights_ = None
        model.positive_ = model.classes[1] if len(model.classes_) == 2 else None
    model.transform_ = Transform([encoder], Scaler(False).fit(np.zeros((1, width))), names)
    model.method_, model.reason_, model.target_ = "", "", "label"
    model.id_column_ = model.reference_ = model.trained_on_ = model.repeats_ = None
    model.trust_ = None
    if isinstance(encoder, _LibsvmEncoder):
        model.reference_ = with_rest_as_norm(steps[0].support_vectors_, width - 1)
    return model


def _steps(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [estimator]
    steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
    return [inner for step in steps for inner in _steps(step)]


class _LibsvmEncoder(ArrayEncoder):
    """For a model from svm-train: its features, and one for all that its file does not name."""

    def __init__(self, machine: LibsvmMachine) -> None:
        super().__init__(machine.n_features_in_ + 1)
        self._first_index = machine.first_index_

    def transform(self, table: Table) -> Matrix:
        matrix, width = table.matrix, self.n_features - 1
        if not sparse.issparse(matrix):
            given = width if matrix is None else max(width, matrix.shape[1])
            matrix = ArrayEncoder(given).transform(table)
        elif self._first_index:  # index 0, which the model lacks, goes behind all others
            shape = (len(table), max(width + 1, matrix.shape[1]) + 1)
            indices = (matrix.indices - 1) % shape[1]
            matrix = sparse.csr_array((matrix.data, indices, matrix.indptr), shape, copy=True)
        return with_rest_as_norm(matrix, width)


class _Unnamed:
    """An estimator that takes a matrix, even if it was fitted on a frame and expects names."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def predict(self, X: Matrix) -> Any:
        return self.estimator.predict(self._named(X))

    def _named(self, X: Matrix) -> Any:
        names = getattr(self.estimator, "feature_names_in_", None)
        return (
            X if names is None or not isinstance(X, np.ndarray) else pd.DataFrame(X, columns=names)
        )


class _Coded(_Unnamed):
    """A classifier that answers with positions in its classes."""

    def __init__(self, estimator: Any, classes: NDArray[Any]) -> None:
        super().__init__(estimator)
        self.classes_, self._order = np.arange(len(classes)), np.argsort(classes)
        self._sorted = classes[self._order]

    def predict(self, X: Matrix) -> Indices:
        return self._order[np.searchsorted(self._sorted, super().predict(X))]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Matrix) -> Floats:
        return self.estimator.predict_proba(self._named(X))
