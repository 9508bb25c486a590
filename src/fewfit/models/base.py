"""What `AutoClassifier` and `AutoRegressor` share: a transform, and one estimator behind it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier

from fewfit.common.arrays import Floats, Matrix
from fewfit.common.checks import check_fitted
from fewfit.datasets import (
    Dataset,
    Fingerprints,
    LabelledData,
    Target,
    Task,
    TrainingSet,
    dataset_of,
)
from fewfit.datasets.ranks import with_units
from fewfit.features import ColumnChoices, ColumnUse, Transform
from fewfit.models import inspection, novelty
from fewfit.models.methods import Fitted, Settings, fit_method, for_method
from fewfit.models.repeats import Repeats


class AutoModel(BaseEstimator, ABC):
    """A fitted `Transform`, an estimator of its scaled features, and what reports need."""

    method: str
    text: str | Sequence[str]
    ignore: str | Sequence[str]
    keep: str | Sequence[str]
    types: Mapping[str, str] | None
    embedding: str | Path | None
    guesses: Any
    effort: str
    time_limit: float | None
    n_jobs: int | None
    random_state: Any

    transform_: Transform
    estimator_: Any
    method_: str
    reason_: str  # why `method="auto"` chose as it did
    trust_: float | None  # in the guesses
    target_: str
    id_column_: str | None
    reference_: Matrix | None  # the scaled features of some training rows
    repeats_: Repeats | None
    trained_on_: Fingerprints | None

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        order: Any = None,
    ) -> Self:
        """Encode and scale from all rows, and fit to the labelled ones.

        `groups` and `order` are as in `cross_validate`, for the folds that the fit itself draws.
        """
        (settings := Settings.of(self)).check(self.task)
        data = dataset_of(X, y, self.task, sample_weight, self.guesses)
        data = with_units(data.for_training(getattr(self, "positive", None)), groups, order)
        training = for_method(settings, data.training_set(self.choices))
        self._adopt(data, training, fit_method(settings, training))
        return self

    @property
    def task(self) -> Task:
        return "classification" if is_classifier(self) else "regression"

    @property
    def choices(self) -> ColumnChoices:
        return ColumnChoices.of(self)

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator_, "predict_proba")

    @property
    def has_intervals(self) -> bool:
        return hasattr(self.estimator_, "predict_interval")

    @property
    def columns_(self) -> list[ColumnUse]:
        """The columns' names. Each also has the `kind` that it was read as, and a `note`."""
        return self.transform_.columns_

    @property
    def n_features_in_(self) -> int:
        return len(self.transform_.names_) or self.transform_.scaler_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        if not self.transform_.has_names:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(self.transform_.names_, object)

    @property
    def feature_importances_(self) -> Floats:
        """For each of `columns_`, its share in how far predictions move when it is shuffled."""
        return self.importances_by(math.inf)

    def importances_by(self, deadline: float) -> Floats:
        """`feature_importances_`, as well as they can be measured by then."""
        return inspection.importances(self._inspected(), deadline)

    def explain(self, X: Any, n_columns: int = 3) -> pd.DataFrame:
        """For each row, the columns that speak most for its prediction, strongest first.

        `column_1`, `effect_1` and so on give a name, and how much the prediction owes to this
        cell rather than a typical one: in log-odds of the predicted class, or in the amount.
        """
        return inspection.explanations(self._inspected(), self._scaled(X), n_columns)

    def novelty(self, X: Any) -> Floats:
        """How unlike the training rows each row is: about 1 for a typical row, and more if odd."""
        return novelty.novelty(self._reference(), self._scaled(X), self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(self, data: LabelledData, training: TrainingSet, fitted: Fitted) -> None:
        """Set the fitted attributes, all at the end, so that an interrupted fit leaves none."""
        self.transform_ = training.transform
        self.reference_ = None if hasattr(fitted.estimator, "rows_") else training.reference
        self.estimator_, self.method_, self.reason_, _, self.repeats_, self.trust_ = fitted
        self.target_, self.id_column_ = data.target.name, data.id_column
        self.trained_on_ = training.fingerprints

    def _truth(self, X: Any, y: Any, sample_weight: Any) -> tuple[Target, Floats | None]:
        """The labels to score against, and the weights of the labelled rows."""
        data = dataset_of(X, y, self.task, sample_weight)
        assert isinstance(data, Dataset)
        return data.target, None if data.weights is None else data.weights[data.target.rows]

    def _scaled(self, X: Any) -> Matrix:
        """X's scaled features. The estimator is handed the present `n_jobs` on the way."""
        check_fitted(self, "estimator_")
        if getattr(self.estimator_, "n_jobs", self.n_jobs) != self.n_jobs:
            self.estimator_.set_params(n_jobs=self.n_jobs)
        return self.transform_.transform(X)

    @abstractmethod
    def _inspected(self) -> inspection.Inspected: ...

    def _reference(self) -> Matrix:
        """Some training rows. A model that kept none has its support vectors or neighbours."""
        check_fitted(self, "estimator_")
        if self.reference_ is not None:
            return self.reference_
        return inspection.stored_rows(self.estimator_)
