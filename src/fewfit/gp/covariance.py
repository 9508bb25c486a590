"""The prior covariance of the latent function."""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats

_LEAST_EXPONENT = -40.0  # keeps products of kernel values clear of slow subnormal numbers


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
        terms = []
        for amplitude, gamma in zip(self.amplitudes.tolist(), self.gammas.tolist(), strict=True):
            term = np.multiply(closeness, gamma)
            np.exp(np.maximum(term, _LEAST_EXPONENT, out=term), out=term)
            term *= amplitude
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
    products = A @ B.T
    products -= 0.5 * np.einsum("ij,ij->i", A, A)[:, None]
    products -= 0.5 * np.einsum("ij,ij->i", B, B)
    products *= 2
    return products
