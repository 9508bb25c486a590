"""A quick smooth classifier for pixels and embeddings, where the nearest label is a noisy guide."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin

from fewfit.common.arrays import Floats
from fewfit.gp.covariance import negative_squared_distances
from fewfit.gp.linalg import serial_blas

_MOST_CENTRES = 2_000  # keeps the solve under a second
_RIDGE = 0.1  # as C = 10 in an SVM; chosen, with γ, on banking77's embeddings
_CHUNK_ROWS = 1024  # scored at a time, so that their kernel values stay in cache


class OneHotRidge(ClassifierMixin, BaseEstimator):
    """RBF kernel ridge regression on one-hot classes, with γ = 1 / the rows' total variance.

    It ranks rows much as a tuned SVM does, for the price of one linear solve.
    """

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        kept = np.linspace(0, len(X) - 1, min(len(X), _MOST_CENTRES)).round().astype(int)
        self.origin_ = X[kept].mean(axis=0, dtype=np.float64).astype(X.dtype)
        self.gamma_ = 1 / (float(X[kept].var(axis=0, dtype=np.float64).sum()) or 1.0)
        self.centres_ = self._in_kernel_space(X[kept])
        targets = np.eye(len(self.classes_))[codes[kept]]
        with serial_blas():
            gram = self._kernel(X[kept]) + _RIDGE * np.eye(len(kept))
            self.weights_ = linalg.solve(gram, targets, assume_a="pos").astype(np.float32)
        return self

    def decision_function(self, X: Any) -> Floats:
        """A score for each row and class."""
        chunks = (X[start : start + _CHUNK_ROWS] for start in range(0, len(X), _CHUNK_ROWS))
        with serial_blas():
            return np.concatenate([self._kernel(chunk) @ self.weights_ for chunk in chunks])

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.decision_function(X).argmax(axis=1)]

    def _in_kernel_space(self, X: Floats) -> Floats:
        return ((X - self.origin_) * self.gamma_**0.5).astype(np.float32, copy=False)

    def _kernel(self, X: Floats) -> Floats:
        exponents = negative_squared_distances(self._in_kernel_space(X), self.centres_)
        return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)
