"""`AutoClassifier`: from a messy table to classes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import check_count
from fewfit.common.messages import InputError
from fewfit.datasets import Dataset, dataset_of
from fewfit.datasets.arguments import class_names
from fewfit.models import decision, inspection
from fewfit.models.base import AutoModel
from fewfit.models.methods import check_classifier, fit_classifier
from fewfit.multilevel.scoring import Scoring
from fewfit.tables import match_class


class AutoClassifier(ClassifierMixin, TransformerMixin, AutoModel):
    """A classifier that reads a table as it is, and chooses and tunes its own model.

    X is a pandas or Polars frame, an array, a sparse matrix, a record, a list of records, or a
    list of texts. None or NaN in y marks a row with no label, which still shapes the encoding.

    Parameters
    ----------
    method : {"auto", "gp", "svm", "knn"}
        A Gaussian process, a tuned SVM or nearest neighbours. "auto" chooses between the first
        two from the data, and gives the probabilities of the population either way.
    scoring : str or callable
        What `predict` aims at: "accuracy", "balanced_accuracy", "gmean", or any scikit-learn
        scorer. With "auto" and "gp" it moves the decision, and never the probabilities.
    text, ignore, keep : names of columns
        Those to embed as texts, to leave out, and to use although they look like IDs.
    types : dict
        The kind of some columns, as in `{"postcode": "category"}`.
    embedding : str or path
        The pretrained model for `text`: a name on Hugging Face, or a folder.
    positive : class
        Tell only this class from the rest. The classes are then "not NAME" and "NAME".
    effort : {"auto", "fast", "full"}
        That of `MultilevelSVC`.
    C, gamma, kernel
        With `method="svm"`, any of these gives the `SVC` with those settings, and no tuning.
    time_limit : float or None
        Seconds after which to settle for the best model so far.
    n_jobs : int
        Threads; -1 uses all that the process may. The result does not depend on it.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : ndarray
    method_ : {"gp", "svm", "knn"}
    columns_ : list of str
        The columns' names. Each also has the `kind` that it was read as, and a `note`.
    feature_importances_ : ndarray
        One for each of `columns_`; they sum to 1.
    """

    classes_: NDArray[Any]
    positive_: str | None
    decision_weights_: Floats | None  # predict the arg-max of these times the probabilities

    def __init__(
        self,
        method: str = "auto",
        *,
        scoring: Scoring = "accuracy",
        text: str | Sequence[str] = (),
        ignore: str | Sequence[str] = (),
        keep: str | Sequence[str] = (),
        types: Mapping[str, str] | None = None,
        embedding: str | Path | None = None,
        positive: Any = None,
        effort: str = "auto",
        C: float | None = None,
        gamma: float | None = None,
        kernel: str | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.scoring = scoring
        self.text = text
        self.ignore = ignore
        self.keep = keep
        self.types = types
        self.embedding = embedding
        self.positive = positive
        self.effort = effort
        self.C = C
        self.gamma = gamma
        self.kernel = kernel
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Encode and scale from all rows, and fit to the labelled ones."""
        settings = check_classifier(self)
        data = dataset_of(X, y, "classification", sample_weight).for_training(self.positive)
        training = data.training_set(self.new_transform())
        fitted = fit_classifier(settings, training, data.picked)
        weights = None
        if self.method in ("auto", "gp"):
            estimator, n_classes = fitted.estimator, len(data.classes)
            weights = decision.weights_for(
                self.scoring, training.pool, lambda X: _probabilities(estimator, X, n_classes)
            )
        self.classes_, self.decision_weights_ = data.classes_, weights
        self.positive_ = None if self.positive is None else data.classes[1]
        self._adopt(data, training, fitted)
        return self

    def predict(self, X: Any, threshold: float | None = None, positive: Any = None) -> NDArray[Any]:
        """Each row's class.

        With `threshold`, the class `positive` goes to exactly those rows whose probability of it
        is at least that. Of two classes, it is by default the second.
        """
        space = self._space(X)
        if threshold is None:
            return self.classes_[self._decide(space)]
        code = decision.positive_code(self.classes, positive, "threshold")
        return self.classes_[decision.at_threshold(self._probabilities(space), code, threshold)]

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`."""
        return self._probabilities(self._space(X))

    def top(self, X: Any, n: int, positive: Any = None) -> pd.Series:
        """The `n` highest probabilities of the class `positive`, by their rows' positions in X."""
        check_count("n", n)
        probabilities = self.predict_proba(X)
        code = decision.positive_code(self.classes, positive, "top")
        ranked = pd.Series(probabilities[:, code], name=f"p({self.classes[code]})").nlargest(n)
        return ranked.rename_axis("row")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label, which may be spelled as in a file."""
        data = dataset_of(X, y, "classification", sample_weight)
        assert isinstance(data, Dataset)
        rows, predicted = data.labels.rows, self._decide(self._space(X))
        known = self.classes if self.positive_ is None else [self.positive_]
        matches = [match_class(name, known) for name in data.classes]
        other = -1 if self.positive_ is None else 0
        codes = np.array([other if name is None else self.classes.index(name) for name in matches])
        weights = None if data.weights is None else data.weights[rows]
        return float(np.average(codes[data.y(rows)] == predicted[rows], weights=weights))

    def transform(self, X: Any) -> Matrix:
        """The encoded and scaled features."""
        return self._space(X)

    @property
    def classes(self) -> list[str]:
        """`classes_` as text."""
        check_is_fitted(self, "estimator_")
        return class_names(self.classes_)

    # The names that `load` gave these under in release 0.1.
    classifier = property(lambda self: self.estimator_)
    target = property(lambda self: self.target_)
    columns = property(lambda self: self.transform_.names_)

    def _decide(self, space: Matrix) -> Indices:
        if self.decision_weights_ is None:
            return self.estimator_.predict(space)
        return (self._probabilities(space) * self.decision_weights_).argmax(axis=1)

    def _probabilities(self, space: Matrix) -> Floats:
        return _probabilities(self.estimator_, space, len(self.classes_))

    def _inspected(self) -> inspection.Inspected:
        return inspection.Inspected(
            self.transform_, self._reference(), self._probabilities, self._decide
        )


def _probabilities(estimator: Any, space: Matrix, n_classes: int) -> Floats:
    """A column for each class, also for one that a fold had no row of."""
    if not hasattr(estimator, "predict_proba"):
        raise InputError("This model gives no probabilities; train it with probability=True.")
    known = estimator.predict_proba(space)
    if known.shape[1] == n_classes:
        return known
    probabilities = np.zeros((len(known), n_classes))
    probabilities[:, estimator.classes_] = known
    return probabilities
