"""What a fit leaves: the latent function's mean, and its covariance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewfit.common.arrays import Floats, Matrix
from fewfit.common.caching import OnlyFieldsPickled
from fewfit.compute.threads import ThreadPool
from fewfit.gp import linalg
from fewfit.gp.covariance import Covariance, Points

_CHUNK_ROWS = 4_096


@dataclass(frozen=True, eq=False)
class Posterior(OnlyFieldsPickled):
    """The mean is `intercepts` plus each term's product with its centres and coefficients, plus
    the mean of `base`.

    The covariance is that of a Gaussian process which observed the first `len(precisions)` centres
    with noise of these precisions. Where not every row is among them, each has the precision of all
    the rows that are nearest to it.
    """

    prior: Covariance
    centres: list[Floats]  # for each term, in its coordinates
    coefficients: list[Floats]  # for each term, with a column for each output
    intercepts: Floats  # for each output
    precisions: Floats  # observed centres × outputs
    base: "Posterior | None" = None  # a prior mean that varies with the row

    def mean(self, X: Matrix, threads: ThreadPool) -> Floats:
        """The latent values of each row, which do not depend on the other rows."""

        def chunk(start: int, stop: int) -> Floats:
            parts = zip(self._products, self.prior.points(X[start:stop]), strict=True)
            return sum((product(Z, threads) for product, Z in parts), self.intercepts)

        own = np.concatenate(threads.spans(chunk, X.shape[0], _CHUNK_ROWS))
        return own if self.base is None else own + self.base.mean(X, threads)

    def mapped(self, matrix: Floats, shifts: Floats | float = 0.0) -> "Posterior":
        """The one whose mean is this one's times `matrix`, plus `shifts`. It observed nothing."""
        return replace(
            self,
            coefficients=[own @ matrix for own in self.coefficients],
            intercepts=self.intercepts @ matrix + shifts,
            precisions=np.zeros((1, matrix.shape[1])),
            base=self.base and self.base.mapped(matrix),
        )

    def variances(self, X: Matrix, threads: ThreadPool) -> Floats:
        """The diagonal of `covariance(X)`."""
        whitening = self._whitening

        def chunk(start: int, stop: int) -> Floats:
            points = self.prior.points(X[start:stop]).precise()
            explained = self._explained(points, whitening)
            return self.prior.diagonal(points) - np.einsum("ij,ij->i", explained, explained)

        return np.maximum(np.concatenate(threads.spans(chunk, X.shape[0], _CHUNK_ROWS)), 0)

    def covariance(self, X: Matrix, output: int | None = None) -> Floats:
        """Among the rows X: of one output, or of one whose precisions are the outputs' mean."""
        is_shared = output is None or self.precisions.shape[1] == 1
        whitening = self._whitening if is_shared else self._whiten(self.precisions[:, output])
        points = self.prior.points(X).precise()
        explained = self._explained(points, whitening)
        return self.prior.matrix(points, points) - explained @ explained.T

    def _explained(self, points: Points, whitening: Floats) -> Floats:
        return linalg.times_transposed(self.prior.matrix(points, self._observed), whitening)

    def _whiten(self, precisions: Floats) -> Floats:
        """The lower triangular T with TᵀT = (K + 1/precisions)⁻¹, which a precision of 0 allows."""
        root = np.sqrt(precisions, dtype=np.float64)
        B = self.prior.matrix(self._observed, self._observed) * root * root[:, None]
        return linalg.inverse_factor(linalg.add_to_diagonal(B, 1.0)) * root

    @cached_property
    def _whitening(self) -> Floats:
        return self._whiten(self.precisions.mean(axis=1))

    @cached_property
    def _observed(self) -> Points:
        return Points(self.centres)[: len(self.precisions)].precise()

    @cached_property
    def _products(self) -> list[Callable[..., Floats]]:
        parts = zip(self.prior.terms, self.centres, self.coefficients, strict=True)
        return [term.product(centres, own) for term, centres, own in parts]
