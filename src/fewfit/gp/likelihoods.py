"""How labels depend on the latent function, whose values `f` have a column for each output."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fewfit.common.arrays import Floats
from fewfit.gp.logistic_mode import climb

_LEAST_LOG = -40.0  # smaller slopes would be subnormal in float32 products, and slow


class Likelihood(Protocol):
    def losses(self, f: Floats, y: NDArray[Any]) -> tuple[Floats, Floats]:
        """Each row's -log p(y | f), and its derivative by f."""

    def curvatures(self, f: Floats) -> Floats:
        """The diagonal of the second derivative of each row's loss."""


class ScalarLikelihood(Likelihood, Protocol):
    """A likelihood of one output, with what `evidence.laplace` needs beside."""

    def log_curvature_slopes(self, f: Floats) -> Floats:
        """The derivative by f of the logarithm of each curvature."""

    def approach_mode(self, K: Floats, y: Floats, weights: Floats, mean: float, a: Floats) -> None:
        """Move a until one Newton step takes K·a to the posterior's mode."""


class Logistic(NamedTuple):
    """Two classes: the one output is the log odds of class 1."""

    tolerance: float = 0.02  # of the search for a mode: it leaves gradients within a few percent

    def losses(self, f: Floats, y: NDArray[Any]) -> tuple[Floats, Floats]:
        return np.logaddexp(0, f[:, 0]) - y * f[:, 0], expit(f) - y[:, None]

    def curvatures(self, f: Floats) -> Floats:
        return expit(f) * expit(-f)

    def probabilities(self, f: Floats) -> Floats:
        return expit(np.hstack([-f, f]))

    def log_curvature_slopes(self, f: Floats) -> Floats:
        return -np.tanh(f / 2)

    def approach_mode(self, K: Floats, y: Floats, weights: Floats, mean: float, a: Floats) -> None:
        climb(K, y, weights, mean, a, self.tolerance)


class Softmax:
    """Many classes: an output for each, its log probability up to a constant."""

    def losses(self, f: Floats, y: NDArray[Any]) -> tuple[Floats, Floats]:
        own = np.arange(len(f)), y
        f = f - f.max(axis=1, keepdims=True)
        slopes = np.exp(np.maximum(f, _LEAST_LOG))
        totals = slopes.sum(axis=1)
        slopes /= totals[:, None]
        slopes[own] -= 1
        return np.log(totals) - f[own], slopes

    def curvatures(self, f: Floats) -> Floats:
        p = self.probabilities(f)
        return p * (1 - p)

    def probabilities(self, f: Floats) -> Floats:
        odds = np.exp(f - f.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


class Normal(NamedTuple):
    """The one output plus normal noise of this variance. Losses leave out their constant."""

    noise: float

    def losses(self, f: Floats, y: NDArray[Any]) -> tuple[Floats, Floats]:
        errors = f - y[:, None]
        return errors[:, 0] ** 2 / (2 * self.noise), errors / self.noise

    def curvatures(self, f: Floats) -> Floats:
        return np.full(f.shape, 1 / self.noise)

    def log_curvature_slopes(self, f: Floats) -> Floats:
        return np.zeros_like(f)

    def approach_mode(self, K: Floats, y: Floats, weights: Floats, mean: float, a: Floats) -> None:
        """Newton's step is exact from anywhere."""


def for_classes(n_classes: int) -> Logistic | Softmax:
    return Logistic() if n_classes == 2 else Softmax()
