"""`AutoClassifier`: from a messy table to classes."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import check_count
from fewfit.common.messages import InputError, listing, parameter
from fewfit.datasets import LabelledData, TrainingSet
from fewfit.datasets.target import class_names
from fewfit.models import decision, inspection
from fewfit.models.base import AutoModel
from fewfit.models.methods import Fitted
from fewfit.scores import Scoring
from fewfit.tables import match_class


class AutoClassifier(ClassifierMixin, TransformerMixin, AutoModel):
    """A classifier that reads a table as it is, and chooses and tunes its own model.

    X is a pandas or Polars frame, an array, a sparse matrix, a record, a list of records, or a
    list of texts. None or NaN in y marks a row with no label, which still shapes the encoding.

    Parameters
    ----------
    method : {"auto", "gp", "svm", "knn"}
        A Gaussian process, a tuned SVM or nearest neighbours. "auto" is the Gaussian process,
        joined by the members that help on held-out rows. A setting that the method does not use
        is refused.
    scoring : str or callable
        What `predict` aims at: "accuracy", "balanced_accuracy", "gmean", "f1", or any
        scikit-learn scorer. The probabilities stay those of the population.
    text, ignore, keep : names of columns
        Those to embed as texts, to leave out, and to use although they look like IDs.
    types : dict
        The kind of some columns, as in `{"postcode": "category"}`.
    embedding : str or path
        The pretrained model for `text`: a name on Hugging Face, or a folder.
    guesses : a column's name, or a value for each row
        Cheap, unreliable labels, from a rule or a language model. The model learns from those of
        all rows, as far as y bears them out. They are no feature, and new rows need none.
    positive : class
        The class that is sought. Of three classes or more, the others become one: "not NAME".
    effort : {"auto", "fast", "full"}
        With "auto", "fast" is the Gaussian process alone, and "full" tries more members for
        longer. With "svm", it is that of `MultilevelSVC`.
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
        Sorted.
    positive_ : str or None
        Of two classes, the one that thresholds, `top` and F1 are about: `positive`; or 1, true or
        yes where the labels are such a pair; or else the rarer in training.
    method_ : {"ensemble", "gp", "svm", "knn"}
    trust_ : float or None
        In the guesses: from 0, where the model does not use them, to 1.
    columns_ : list of str
        The columns' names. Each also has the `kind` that it was read as, and a `note`.
    feature_importances_ : ndarray
        One for each of `columns_`; they sum to 1.
    """

    classes_: NDArray[Any]
    places_: Indices  # for each of the estimator's codes, its position in `classes_`
    positive_: str | None
    singled_out_: str | None  # with `positive`: all other labels count as the other class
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
        guesses: Any = None,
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
        self.guesses = guesses
        self.positive = positive
        self.effort = effort
        self.C = C
        self.gamma = gamma
        self.kernel = kernel
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict(self, X: Any, threshold: float | None = None, positive: Any = None) -> NDArray[Any]:
        """Each row's class.

        With `threshold`, the class `positive` goes to exactly those rows whose probability of it
        is at least that. Of two classes, it is by default `positive_`. Of more, and with no
        `positive`, a row gets its likeliest class if that reaches the threshold, and else None.
        """
        scaled = self._scaled(X)
        if threshold is None:
            return self.classes_[self._decide(scaled)]
        codes = self._at_threshold(scaled, threshold, positive)
        if self.may_abstain(positive):
            return np.array([*self.classes_.tolist(), None], object)[codes]
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`."""
        return self._probabilities(self._scaled(X))

    def top(self, X: Any, n: int, positive: Any = None) -> pd.Series:
        """The `n` highest probabilities of the class `positive`, by their rows' positions in X."""
        check_count("n", n)
        probabilities = self.predict_proba(X)
        code = self.positive_code(positive, "top")
        ranked = pd.Series(probabilities[:, code], name=f"p({self.classes[code]})").nlargest(n)
        return ranked.rename_axis("row")

    def explain(
        self, X: Any, n_columns: int = 3, *, threshold: float | None = None, positive: Any = None
    ) -> pd.DataFrame:
        """For each row, the columns that speak most for its class, strongest first.

        That is the class that `predict` gives with the same `threshold` and `positive`. With
        `positive` alone it is that class for all rows, which says why `top` ranks them as it does.
        """
        scaled, codes = self._scaled(X), None
        if threshold is not None:
            codes = self._at_threshold(scaled, threshold, positive)
        elif positive is not None:
            codes = np.full(scaled.shape[0], self.positive_code(positive, "positive"))
        return inspection.explanations(self._inspected(), scaled, n_columns, codes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label, which may be spelled as in a file."""
        target, weights = self._truth(X, y, sample_weight)
        truth = self.codes_of(target.classes)[target.y[target.rows]]
        predicted = self._decide(self._scaled(X))[target.rows]
        return float(np.average(truth == predicted, weights=weights))

    def transform(self, X: Any) -> Matrix:
        """The encoded and scaled features."""
        return self._scaled(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """A name for each feature: its column's, and a number where a column has several."""
        check_is_fitted(self, "estimator_")
        columns = self.columns_
        names = [iter(_numbered(use.name, use.n_features)) for use in columns]
        return np.array([next(names[at]) for at in self.transform_.feature_columns], object)

    @property
    def classes(self) -> list[str]:
        """`classes_` as text."""
        check_is_fitted(self, "estimator_")
        return class_names(self.classes_)

    def codes_of(self, labels: Sequence[str]) -> Indices:
        """The position in `classes_` that each of these written labels counts as, or -1."""
        classes = self.classes
        other = -1 if self.singled_out_ is None else 1 - classes.index(self.singled_out_)
        matches = (match_class(label, classes) for label in labels)
        return np.array([other if name is None else classes.index(name) for name in matches], int)

    def may_abstain(self, positive: Any) -> bool:
        """Whether a threshold is about each row's likeliest class, and no one class."""
        return positive is None and self.positive_ is None

    def positive_code(self, positive: Any, purpose: str) -> int:
        """The position of the class that the parameter `purpose` is about."""
        classes = self.classes
        if positive is None and self.positive_ is not None:
            return classes.index(self.positive_)
        if positive is not None and (name := match_class(str(positive), classes)):
            return classes.index(name)
        fault = f"The model has no class {positive!r}"
        if positive is None:
            fault = f"{parameter(purpose)} is about one class, and the model has {len(classes)}"
        raise InputError(f"{fault}; give {parameter('positive')} one of: {listing(classes)}.")

    def _adopt(self, data: LabelledData, training: TrainingSet, fitted: Fitted) -> None:
        target, weights = data.target, None
        places = pd.Index(target.classes).get_indexer(training.target.classes)
        if not fitted.is_aimed:
            probabilities = partial(_probabilities, fitted.estimator, places)
            weights = decision.weights_for(self.scoring, target, training.pool, probabilities)
        self.classes_, self.places_, self.decision_weights_ = target.classes_, places, weights
        self.positive_ = None if target.positive is None else target.classes[target.positive]
        self.singled_out_ = None if self.positive is None else self.positive_
        super()._adopt(data, training, fitted)

    def _at_threshold(self, scaled: Matrix, threshold: float, positive: Any) -> Indices:
        code = None if self.may_abstain(positive) else self.positive_code(positive, "threshold")
        return decision.at_threshold(self._probabilities(scaled), code, threshold)

    def _decide(self, scaled: Matrix) -> Indices:
        if self.decision_weights_ is not None:
            return (self._probabilities(scaled) * self.decision_weights_).argmax(axis=1)
        if self.repeats_ is not None:
            return self._probabilities(scaled).argmax(axis=1)
        return self.places_[self.estimator_.predict(scaled)]

    def _probabilities(self, scaled: Matrix) -> Floats:
        probabilities = _probabilities(self.estimator_, self.places_, scaled)
        if self.repeats_ is not None:
            own = probabilities[:, self.places_]
            probabilities[:, self.places_] = self.repeats_.recalled(scaled, own)
        return probabilities

    def _inspected(self) -> inspection.Inspected:
        learned = partial(_probabilities, self.estimator_, self.places_)  # and not recalled
        return inspection.Inspected(self.transform_, self._reference(), learned, self._decide)


def _numbered(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}[{at}]" for at in range(count)]


def _probabilities(estimator: Any, places: Indices, scaled: Matrix) -> Floats:
    """A column for each class, also for one that a fold had no row of."""
    if not hasattr(estimator, "predict_proba"):
        raise InputError("This model gives no probabilities; train it with probability=True.")
    known = estimator.predict_proba(scaled)
    probabilities = np.zeros((len(known), len(places)))
    probabilities[:, places[estimator.classes_]] = known
    return probabilities
