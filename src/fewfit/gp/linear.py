"""The linear term of the covariance. Unlike ramps, it carries a trend on past the training rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.gp.covariance import Backward
from fewfit.gp.rows import dense_columns

_FEW_ROWS = 16  # whose product costs no more than a look at the projection


class Linear(NamedTuple):
    """k(z, z′) = z·z′, where z = (clip(x[features], lows, highs) - centre) · projection.

    The bounds lie far beyond the training rows, and only stop wild cells. Its factors are those of
    each coordinate's square.
    """

    features: Indices
    lows: Floats
    highs: Floats
    centre: Floats
    projection: Floats  # features × coordinates

    def coordinates(self, X: Matrix) -> Floats:
        values = dense_columns(X, self.features).clip(self.lows, self.highs) - self.centre
        # The flags of many categories have a diagonal projection.
        if len(values) > _FEW_ROWS and _is_diagonal(self.projection):
            return (values * self.projection.diagonal()).astype(np.float32)
        return (values @ self.projection).astype(np.float32)

    def matrix(self, A: Floats, B: Floats) -> Floats:
        return A @ B.T

    def diagonal(self, Z: Floats) -> Floats:
        return np.einsum("ij,ij->i", Z, Z)

    def differentiated(self, Z: Floats, factors: Floats) -> tuple[Floats, Backward]:
        Z = Z * np.sqrt(factors).astype(Z.dtype)
        return Z @ Z.T.copy(), lambda sensitivity: np.einsum("ik,ik->k", Z, sensitivity @ Z) / 2

    def scaled(self, factors: Floats) -> "Linear":
        return self._replace(projection=self.projection * np.sqrt(factors))

    def times(self, factor: float) -> "Linear":
        return self.scaled(np.array(factor))

    def design(self, Z: Floats, centres: Floats) -> Floats:
        return Z

    def whitening(self, centres: Floats) -> None:
        return None

    def product(self, centres: Floats, coefficients: Floats) -> Callable[..., Floats]:
        return lambda Z, threads: Z @ coefficients


def _is_diagonal(matrix: Floats) -> bool:
    return bool(np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()))
