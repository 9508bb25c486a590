"""The prior on the hyperparameters: their logarithms are sums of independent normal terms."""

from typing import Any, NamedTuple

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.gp.coordinates import KINDS, MEMBER, Coordinates
from fewfit.gp.covariance import Covariance
from fewfit.gp.evidence import Gradient


class Prior(NamedTuple):
    """The medians of the hyperparameters, and the spreads of the terms of their logarithms."""

    covariance: Covariance
    variance: float  # of all coordinates together
    amplitude_spread: float
    column_spread: float
    own_spread: float
    member_spread: float = 0.0
    kind_spread: float = 0.6
    overall_spread: float = 1.0
    noise: float = 1.0
    noise_spread: float = 0.0


class Hyperparameters(NamedTuple):
    weights: Floats  # for each coordinate, of its squared differences
    covariance: Covariance
    noise: float


class Parametrisation:
    """Hyperparameters as a function of a vector θ whose prior is the standard normal.

    A coordinate's log weight has four terms: the overall one, its kind's, its column's and its own.
    """

    def __init__(self, coordinates: Coordinates, prior: Prior) -> None:
        _, groups, kinds = coordinates
        self._prior, self._groups, self._kinds = prior, groups, kinds
        spreads = [
            np.full(len(prior.covariance.gammas), prior.amplitude_spread),
            np.array([prior.noise_spread]),
            np.array([prior.overall_spread]),
            np.full(len(KINDS), prior.kind_spread),
            np.full(groups.max() + 1, prior.column_spread),
            np.where(kinds == MEMBER, prior.member_spread, prior.own_spread),
        ]
        self._spreads, self._ends = np.concatenate(spreads), np.cumsum(list(map(len, spreads)))
        self.size = len(self._spreads)

    def at(self, theta: Floats) -> Hyperparameters:
        logs = np.split(theta * self._spreads, self._ends[:-1])
        amplitudes, noise, overall, kinds, columns, own = logs
        prior, covariance = self._prior, self._prior.covariance
        return Hyperparameters(
            prior.variance * np.exp(overall + kinds[self._kinds] + columns[self._groups] + own),
            covariance._replace(amplitudes=covariance.amplitudes * np.exp(amplitudes)),
            prior.noise * float(np.exp(noise[0])),
        )

    def by_theta(self, found: Gradient) -> Floats:
        """The evidence's derivative by θ."""
        by_weights = found.by_weights
        by_logs: list[Any] = [
            found.by_amplitudes,
            [found.evidence.by_log_noise, by_weights.sum()],
            np.bincount(self._kinds, by_weights, len(KINDS)),
            np.bincount(self._groups, by_weights),
            by_weights,
        ]
        return np.concatenate(by_logs) * self._spreads
