"""The prior covariance of the latent function."""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.gp.exponential import exponential


class Covariance(NamedTuple):
    """k(z, z′) = Σ amplitude · exp(-γ‖z - z′‖²) + bias, with one term for each γ."""

    amplitudes: Floats
    gammas: Floats
    bias: float

    @property
    def variance(self) -> float:
        """k(z, z)."""
        return float(self.amplitudes.sum() + self.bias)

    def terms(self, A: Floats, B: Floats) -> list[Floats]:
        """Each γ's term, for the rows of A against those of B, in their dtype."""
        closeness = negative_squared_distances(A, B)
        terms: list[Floats] = []
        for amplitude, gamma in zip(self.amplitudes.tolist(), self.gammas.tolist(), strict=True):
            is_last = len(terms) == len(self.gammas) - 1
            term = closeness if is_last else np.empty_like(closeness)
            exponential(closeness.reshape(-1), gamma, amplitude, term.reshape(-1))
            terms.append(term)
        return terms

    def matrix(self, A: Floats, B: Floats) -> Floats:
        """k for the rows of A against those of B, in their dtype."""
        K, *others = self.terms(A, B)
        for term in others:
            K += term
        K += self.bias
        return K


def negative_squared_distances(A: Floats, B: Floats) -> Floats:
    """-‖a - b‖², for the rows of A against those of B."""
    left, right = (
        np.ones((len(A), A.shape[1] + 2), A.dtype),
        np.ones((len(B), B.shape[1] + 2), A.dtype),
    )
    np.multiply(A, 2, out=left[:, 2:])
    right[:, 2:] = B
    left[:, 0], right[:, 1] = -np.einsum("ij,ij->i", A, A), -np.einsum("ij,ij->i", B, B)
    return left @ right.T
