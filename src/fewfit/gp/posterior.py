"""What a fit leaves: the latent function's mean, and its covariance, in the kernel's space."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats
from fewfit.compute.kernels import RBF, Kernel, times_matrix
from fewfit.compute.rows import RowFormat
from fewfit.compute.threads import ThreadPool
from fewfit.gp import linalg
from fewfit.gp.covariance import Covariance


@dataclass(frozen=True, eq=False)
class Posterior:
    """mean(z) = Σ over γ of exp(-γ‖z - centres‖²) · that γ's coefficients, + intercepts.

    The covariance is that of a Gaussian process which observed the first `len(precisions)` centres
    with noise of these precisions. Where not every row is among them, each has the precision of all
    the rows that are nearest to it.
    """

    centres: Floats  # float32, centres × coordinates
    gammas: Floats
    coefficients: Floats  # gammas × centres × outputs
    intercepts: Floats  # for each output
    amplitudes: Floats  # of the prior, for each γ
    bias: float  # the prior variance of the intercepts
    precisions: Floats  # observed centres × outputs

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def prior(self) -> Covariance:
        return Covariance(self.amplitudes, self.gammas, self.bias)

    def mean(self, Z: Floats, pool: ThreadPool) -> Floats:
        """The latent values of each row, which do not depend on the other rows."""
        layout, terms = self._terms
        rows, positions = layout.rows(Z, np.float32), np.arange(len(Z))
        f = np.tile(self.intercepts, (len(Z), 1))
        for kernel, centres, coefficients in terms:
            f += times_matrix(kernel, rows, positions, centres, coefficients, pool)
        return f

    def variances(self, Z: Floats) -> Floats:
        """The diagonal of `covariance(Z)`."""
        explained = self._explained(Z, self._whitening)
        return np.maximum(self.prior.variance - np.einsum("ij,ij->i", explained, explained), 0)

    def covariance(self, Z: Floats, output: int | None = None) -> Floats:
        """Among the rows Z: of one output, or of one whose precisions are the outputs' mean."""
        is_shared = output is None or self.precisions.shape[1] == 1
        whitening = self._whitening if is_shared else self._whiten(self.precisions[:, output])
        Z = Z.astype(np.float64)
        explained = self._explained(Z, whitening)
        return self.prior.matrix(Z, Z) - explained @ explained.T

    def _explained(self, Z: Floats, whitening: Floats) -> Floats:
        K = self.prior.matrix(Z.astype(np.float64, copy=False), self._observed)
        return linalg.times_transposed(K, whitening)

    def _whiten(self, precisions: Floats) -> Floats:
        """The lower triangular T with TᵀT = (K + 1/precisions)⁻¹, which a precision of 0 allows."""
        root = np.sqrt(precisions, dtype=np.float64)
        B = self.prior.matrix(self._observed, self._observed) * root * root[:, None]
        return linalg.inverse_factor(linalg.add_to_diagonal(B, 1.0)) * root

    @cached_property
    def _whitening(self) -> Floats:
        return self._whiten(self.precisions.mean(axis=1))

    @cached_property
    def _observed(self) -> Floats:
        return self.centres[: len(self.precisions)].astype(np.float64)

    @cached_property
    def _terms(self) -> tuple[RowFormat, list[tuple[Kernel, Any, Any]]]:
        layout, terms = RowFormat.of(self.centres), []
        for gamma, coefficients in zip(self.gammas.tolist(), self.coefficients, strict=True):
            if len(used := np.flatnonzero(coefficients.any(axis=1))):
                centres = layout.rows(self.centres, np.float32, used)
                terms.append((Kernel(RBF, gamma), centres, sparse.csr_array(coefficients[used])))
        return layout, terms
