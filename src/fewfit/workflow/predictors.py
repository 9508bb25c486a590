"""fewfit's own models, and any other scikit-learn estimator, as scoring sees them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import _safe_indexing

from fewfit.common.arrays import Indices, Matrix
from fewfit.common.messages import InputError
from fewfit.datasets import Dataset, LabelledData, Task, dataset_of
from fewfit.datasets.fingerprints import row_hashes
from fewfit.datasets.target import class_names
from fewfit.models import AutoClassifier, AutoModel, AutoRegressor
from fewfit.scores import Outcomes
from fewfit.tables import Table
from fewfit.workflow.outcomes import Predictor


def predictor_and_data(model: Any, X: Any, y: Any) -> tuple[Predictor, LabelledData]:
    """The model and its data in the form that scoring works on."""
    if not (is_classifier(model) or is_regressor(model)):
        raise InputError(f"The model must be a classifier or a regressor, got {model!r}.")
    task: Task = "classification" if is_classifier(model) else "regression"
    if isinstance(model, AutoModel):
        return OwnModel(model), dataset_of(X, y, task)
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    return OtherModel(model, X), dataset_of(np.arange(n_rows, dtype=float)[:, None], y, task)


def comparable(X: Any) -> Matrix:
    """Numbers that are equal where the cells of any estimator's X are."""
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=float)
    cells = X.to_numpy() if hasattr(X, "columns") else X
    cells = cells if isinstance(cells, np.ndarray) else pd.Series(list(cells)).to_numpy()
    cells = cells.reshape(len(cells), -1)
    if cells.dtype.kind not in "fiub":
        cells = np.column_stack([pd.factorize(pd.Series(own).map(str))[0] for own in cells.T])
    return np.ascontiguousarray(cells, np.result_type(cells.dtype, np.float32))


@dataclass(frozen=True)
class OwnModel:
    model: AutoModel

    @property
    def classes(self) -> list[str] | None:
        return self.model.classes if isinstance(self.model, AutoClassifier) else None

    def fitted(self, data: LabelledData) -> "OwnModel":
        return OwnModel(clone(self.model).fit(data))

    def answer(self, table: Table) -> Outcomes:
        model = self.model
        X = model.transform_.encode(table)
        predicted, detail = model.predict(X), None
        if isinstance(model, AutoClassifier):
            predicted = _positions(predicted, model.classes_)
            detail = model.predict_proba(X) if model.has_probabilities else None
        elif isinstance(model, AutoRegressor) and model.has_intervals:
            detail = np.column_stack(model.predict_interval(X))
        return Outcomes(predicted, predicted, detail, hashes=row_hashes(X.matrix))


@dataclass(frozen=True)
class OtherModel:
    """An estimator that is given rows of `X` as the user passed it.

    Its data set holds only the rows' positions, so no cell is converted on the way.
    """

    model: Any
    X: Any

    @property
    def classes(self) -> list[str] | None:
        return class_names(self.model.classes_) if is_classifier(self.model) else None

    def fitted(self, data: LabelledData) -> "OtherModel":
        assert isinstance(data, Dataset)
        rows = data.target.rows
        y = data.target.values(rows)
        estimator = clone(self.model).fit(self._rows(data.inputs.take(rows)), y)
        return replace(self, model=estimator)

    def answer(self, table: Table) -> Outcomes:
        estimator, X = self.model, self._rows(table)
        predicted = np.ravel(estimator.predict(X))
        if is_classifier(estimator):
            predicted = _positions(predicted, estimator.classes_)
        detail = estimator.predict_proba(X) if hasattr(estimator, "predict_proba") else None
        return Outcomes(predicted, predicted, detail)

    def _rows(self, table: Table) -> Any:
        return _safe_indexing(self.X, table.matrix[:, 0].astype(np.int64))


def _positions(labels: NDArray[Any], classes: NDArray[Any]) -> Indices:
    return pd.Index(classes).get_indexer(labels)
