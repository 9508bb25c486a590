"""A quick smooth classifier for pixels and embeddings, where the nearest label is a noisy guide."""

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import row_norms

from fewfit.common.arrays import Floats, Indices
from fewfit.gp.linalg import serial_blas

_MOST_CENTRES = 2_000  # keeps the solve under a second
_RIDGE = 0.1  # as C = 10 in an SVM; chosen, with γ, on banking77's embeddings
_CHUNK_ROWS = 1024  # scored at a time, so that their kernel values stay in cache


class OneHotRidge:
    """RBF kernel ridge regression on one-hot class codes, with γ = 1 / the rows' total variance.

    It ranks rows much as a tuned SVM does, for the price of one linear solve. It works in float32,
    which scikit-learn's `KernelRidge` does not.
    """

    def __init__(self, X: Floats, codes: Indices) -> None:
        kept = np.linspace(0, len(X) - 1, min(len(X), _MOST_CENTRES)).round().astype(int)
        self._origin = X[kept].mean(axis=0, dtype=np.float64).astype(X.dtype)
        self._unit = float(X[kept].var(axis=0, dtype=np.float64).sum()) ** 0.5 or 1.0
        self._centres, targets = self._centred(X[kept]), np.eye(codes.max() + 1)[codes[kept]]
        with serial_blas():
            gram = self._kernel(X[kept]) + _RIDGE * np.eye(len(kept))
            self._weights = linalg.solve(gram, targets, assume_a="pos").astype(np.float32)

    def decision_function(self, X: Floats) -> Floats:
        """A score for each row and class."""
        chunks = np.split(X, range(_CHUNK_ROWS, len(X), _CHUNK_ROWS))
        with serial_blas():
            return np.concatenate([self._kernel(chunk) @ self._weights for chunk in chunks])

    def predict(self, X: Floats) -> Indices:
        return self.decision_function(X).argmax(axis=1)

    def _centred(self, X: Floats) -> Floats:
        return ((X - self._origin) / self._unit).astype(np.float32, copy=False)

    def _kernel(self, X: Floats) -> Floats:
        X, centres = self._centred(X), self._centres
        exponents = 2 * X @ centres.T
        exponents -= row_norms(X, squared=True)[:, None]
        exponents -= row_norms(centres, squared=True)
        return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)
