"""The active learner of `pick` and of the page."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import linalg, sparse
from sklearn.base import BaseEstimator, ClassifierMixin

from fewfit.compute.partitions import RowSource

if TYPE_CHECKING:
    from fewfit.active import ActiveLearner

_MOST_CENTRES = 2_000
_RIDGE = 0.1
_CHECKED_ROWS = 100


def new_learner(X: Any, strategy: str = "coverage", seed: int = 0) -> "ActiveLearner":
    """Among embeddings the nearest label is a noisy witness, so a smooth model judges doubt."""
    from fewfit.active import ActiveLearner

    is_smoothed = strategy == "coverage" and _has_unit_rows(X)
    return ActiveLearner(X, strategy, SphereRidge() if is_smoothed else None, random_state=seed)


def _has_unit_rows(X: Any) -> bool:
    if sparse.issparse(X):
        return False
    if isinstance(X, RowSource):
        X = X.scaling_sample()
    sample = X[:: max(1, len(X) // _CHECKED_ROWS)]
    return np.allclose(np.linalg.norm(sample, axis=1), 1, atol=1e-3)


class SphereRidge(ClassifierMixin, BaseEstimator):
    """RBF kernel ridge regression on one-hot classes, for rows of unit length.

    It ranks rows much as a tuned SVM does, for the price of one linear solve.
    """

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        kept = np.linspace(0, len(X) - 1, min(len(X), _MOST_CENTRES)).round().astype(int)
        self.centres_ = np.asarray(X[kept], np.float32)
        self.gamma_ = 1 / max(float(self.centres_.var(axis=0).sum()), 0.01)
        gram = self._kernel(self.centres_) + _RIDGE * np.eye(len(kept))
        targets = np.eye(len(self.classes_))[codes[kept]]
        self.weights_ = linalg.solve(gram, targets, assume_a="sym").astype(np.float32)
        return self

    def decision_function(self, X: Any) -> Any:
        """A score for each row and class."""
        return self._kernel(X) @ self.weights_

    def predict(self, X: Any) -> Any:
        return self.classes_[self.decision_function(X).argmax(axis=1)]

    def _kernel(self, X: Any) -> Any:
        """On the unit sphere, ‖x - c‖² = 2 - 2 x·c."""
        cosines = np.minimum(np.asarray(X, np.float32) @ self.centres_.T, 1)
        return np.exp(2 * self.gamma_ * (cosines - 1))
