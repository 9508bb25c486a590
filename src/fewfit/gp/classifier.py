"""`GPClassifier`: a Gaussian process for classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import validate_data

from fewfit.common import labels
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import FLOAT_MATRIX
from fewfit.compute import partitions
from fewfit.gp.base import GaussianProcess
from fewfit.gp.fitting import fit_classes
from fewfit.gp.job import FitJob
from fewfit.gp.likelihoods import for_classes


class GPClassifier(ClassifierMixin, GaussianProcess):
    """A Gaussian process classifier whose probabilities are those of the population.

    Attributes
    ----------
    classes_ : ndarray
    posterior_ : Posterior
        The latent function: the log odds of two classes, or the softmax's inputs for more.
    """

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability."""
        f = self._log_odds(X)
        return for_classes(len(self.classes_)).probabilities(f)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _log_odds(self, X: Any) -> Floats:
        return self.latent(X)

    def _fit(self, job: FitJob) -> None:
        self.posterior_ = fit_classes(job, len(self.classes_)).posterior()

    def _checked_labels(self, X: Any, y: Any) -> tuple[Matrix, Indices]:
        X, y = validate_data(self, X, y, **FLOAT_MATRIX)
        self.classes_, codes = labels.encode_labels(y)
        return X, codes

    def _class_counts(self, y: Indices, weights: Floats) -> Indices:
        labels.check_weighted_classes(weights, y)
        return np.bincount(y[weights > 0], minlength=len(self.classes_))

    def _count_classes(self, source: partitions.RowSource) -> Indices:
        self.classes_, counts = partitions.count_classes(source)
        return counts.sum(axis=0)
