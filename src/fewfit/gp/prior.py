"""The prior on the hyperparameters: their logarithms are sums of independent normal terms."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.gp.covariance import Covariance


class Prior(NamedTuple):
    """Hyperparameters as a function of a vector θ whose prior is the standard normal.

    `covariance` and `noise` are the medians. Each term's log factors are its `loadings` times its
    own part of θ, and the last entry of θ is the noise's.
    """

    covariance: Covariance
    loadings: list[Matrix]
    noise: float
    noise_spread: float

    @property
    def size(self) -> int:
        return 1 + sum(own.shape[1] for own in self.loadings)

    def at(self, theta: Floats) -> tuple[list[Floats], float]:
        """Each term's factors, and the noise."""
        *parts, last = np.split(theta, np.cumsum([own.shape[1] for own in self.loadings]))
        factors = [np.exp(own @ part) for own, part in zip(self.loadings, parts, strict=True)]
        return factors, self.noise * float(np.exp(self.noise_spread * last[0]))

    def by_theta(self, by_log_factors: Floats, by_log_noise: float) -> Floats:
        """A derivative by the logarithms of the hyperparameters, carried back to θ."""
        parts = np.split(by_log_factors, np.cumsum([own.shape[0] for own in self.loadings])[:-1])
        slopes = [part @ own for own, part in zip(self.loadings, parts, strict=True)]
        return np.concatenate([*slopes, [self.noise_spread * by_log_noise]])


def shared_spreads(*levels: tuple[Indices, Floats | float]) -> Matrix:
    """Loadings of a hierarchy. At each level, factors with one number share a term of a spread."""
    blocks = []
    for numbers, spread in levels:
        places = np.arange(len(numbers)), numbers
        blocks.append(sparse.coo_array((np.full(len(numbers), 1.0) * spread, places)))
    return sparse.hstack(blocks, "csr")
