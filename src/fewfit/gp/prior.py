"""The prior on the hyperparameters: their logarithms are sums of independent normal terms."""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.gp.covariance import Covariance


class Loadings(NamedTuple):
    """A hierarchy: each log factor sums one term of each level. Arrays are levels × factors."""

    terms: Indices  # positions in θ
    spreads: Floats

    @classmethod
    def of(cls, *levels: tuple[Indices, Floats | float]) -> "Loadings":
        """At each level, the factors that have one number share a term, of that spread."""
        starts = np.cumsum([0, *(numbers.max() + 1 for numbers, _ in levels)])
        terms = [numbers + start for (numbers, _), start in zip(levels, starts, strict=False)]
        return cls(np.array(terms), np.array([spread + 0.0 * own for own, spread in levels]))

    @property
    def size(self) -> int:
        return int(self.terms[-1].max()) + 1


class Prior(NamedTuple):
    """Hyperparameters as a function of a vector θ whose prior is the standard normal.

    `covariance` and `noise` are the medians. Each term has `loadings` on its own part of θ, and the
    last entry of θ is the noise's.
    """

    covariance: Covariance
    loadings: list[Loadings]
    noise: float
    noise_spread: float

    @property
    def size(self) -> int:
        return 1 + sum(own.size for own in self.loadings)

    def at(self, theta: Floats) -> tuple[list[Floats], float]:
        """Each term's factors, and the noise."""
        *parts, last = np.split(theta, np.cumsum([own.size for own in self.loadings]))
        pairs = zip(self.loadings, parts, strict=True)
        factors = [np.exp((own.spreads * part[own.terms]).sum(axis=0)) for own, part in pairs]
        return factors, self.noise * float(np.exp(self.noise_spread * last[0]))

    def by_theta(self, by_log_factors: list[Floats], by_log_noise: float) -> Floats:
        """A derivative by the logarithms of the hyperparameters, carried back to θ."""
        slopes = [
            np.bincount(own.terms.ravel(), (own.spreads * part).ravel())
            for own, part in zip(self.loadings, by_log_factors, strict=True)
        ]
        return np.concatenate([*slopes, [self.noise_spread * by_log_noise]])
