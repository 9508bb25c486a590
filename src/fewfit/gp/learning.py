"""Learning the kernel: Adam's ascent of the evidence plus the log prior, a few batches a step."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.progress import report
from fewfit.compute.threads import ThreadPool
from fewfit.gp import evidence
from fewfit.gp.covariance import Covariance
from fewfit.gp.ramps import KINDS, MEMBER, Coordinates

_STEPS = 20
_RATE, _MOMENTUM, _MEMORY, _DAMPING = 0.4, 0.7, 0.95, 0.3


class Prior(NamedTuple):
    """The centres of the hyperparameters, and the spreads of their logarithms."""

    covariance: Covariance
    variance: float  # of all coordinates together
    noise: float = 1.0
    amplitude_spread: float = 0.7
    noise_spread: float = 0.0
    overall_spread: float = 1.0
    kind_spread: float = 0.0
    column_spread: float = 0.9
    own_spread: float = 0.35


class Hyperparameters(NamedTuple):
    weights: Floats  # for each coordinate, of its squared differences
    covariance: Covariance
    noise: float


class Batch(NamedTuple):
    """Some rows whose evidence, times `share`, is a part of one step's estimate of the whole."""

    rows: Indices
    share: float
    evidence: Callable[[float, Floats], evidence.Evidence]  # of the noise and the kernel matrix


class Batches(Protocol):
    prior: Prior

    def draw(self, rng: np.random.Generator) -> list[Batch]:
        """The batches of the next step."""


class Parametrisation:
    """Hyperparameters as a function of a vector θ whose prior is the standard normal.

    A coordinate's log weight is the sum of four terms: the overall one, its kind's, its column's
    and its own.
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
            np.where(kinds == MEMBER, 0.0, prior.own_spread),
        ]
        self._spreads, self._ends = np.concatenate(spreads), np.cumsum(list(map(len, spreads)))
        self.size = len(self._spreads)

    def at(self, theta: Floats) -> Hyperparameters:
        logs = np.split(theta * self._spreads, self._ends[:-1])
        amplitudes, noise, overall, kinds, columns, own = logs
        covariance = self._prior.covariance
        return Hyperparameters(
            self._prior.variance
            * np.exp(overall + kinds[self._kinds] + columns[self._groups] + own),
            covariance._replace(amplitudes=covariance.amplitudes * np.exp(amplitudes)),
            self._prior.noise * float(np.exp(noise[0])),
        )

    def by_theta(self, found: evidence.Gradient) -> Floats:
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


def learn(
    Z: Floats,
    coordinates: Coordinates,
    batches: Batches,
    deadline: float,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> Hyperparameters:
    """The most probable hyperparameters for the rows Z, or those reached by the deadline."""
    parametrisation = Parametrisation(coordinates, batches.prior)
    theta, mean, mean_square = np.zeros((3, parametrisation.size))

    def slope_of(current: Hyperparameters, batch: Batch) -> Floats:
        weighted = Z[batch.rows] * np.sqrt(current.weights).astype(Z.dtype)
        of_kernel = partial(batch.evidence, current.noise)
        found = evidence.gradient(weighted, current.covariance, of_kernel)
        return batch.share * parametrisation.by_theta(found)

    for step in range(_STEPS):
        if time.monotonic() > deadline:
            break
        report("Weighing the columns", step, _STEPS)
        slopes = pool.map(partial(slope_of, parametrisation.at(theta)), batches.draw(rng))
        slope = sum(slopes, -theta)
        mean += (1 - _MOMENTUM) * (slope - mean)
        mean_square += (1 - _MEMORY) * (slope**2 - mean_square)
        size = np.sqrt(mean_square / (1 - _MEMORY ** (step + 1))) + _DAMPING
        rate = _RATE * min(1.0, 2 * (1 - step / _STEPS))  # falls in the second half, to settle
        theta += rate * mean / (1 - _MOMENTUM ** (step + 1)) / size
    report("Weighing the columns", _STEPS, _STEPS)
    return parametrisation.at(theta)
