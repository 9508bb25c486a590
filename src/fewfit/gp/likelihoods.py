"""How labels depend on the latent function, whose values `f` have a column for each output."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from fewfit.common.arrays import Floats
from fewfit.gp.amounts import Warp


class Likelihood(Protocol):
    def losses(self, f: Floats, y: NDArray[Any]) -> tuple[Floats, Floats]:
        """Each row's -log p(y | f), and its derivative by f."""

    def curvatures(self, f: Floats) -> Floats:
        """The diagonal of the second derivative of each row's loss."""


class Logistic:
    """Two classes: the one output is the log odds of class 1."""

    def losses(self, f: Floats, y: NDArray[Any]) -> tuple[Floats, Floats]:
        return np.logaddexp(0, f[:, 0]) - y * f[:, 0], expit(f) - y[:, None]

    def curvatures(self, f: Floats) -> Floats:
        return expit(f) * expit(-f)

    def probabilities(self, f: Floats) -> Floats:
        return expit(np.hstack([-f, f]))


class Softmax:
    """Many classes: an output for each, its log probability up to a constant."""

    def losses(self, f: Floats, y: NDArray[Any]) -> tuple[Floats, Floats]:
        own = np.arange(len(f)), y
        f = f - f.max(axis=1, keepdims=True)
        slopes = np.exp(f)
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


class Warped(NamedTuple):
    """An amount: the warp of the one output plus normal noise of this variance."""

    warp: Warp
    noise: float

    def losses(self, f: Floats, y: NDArray[Any]) -> tuple[Floats, Floats]:
        errors = f - self.warp.latent(y)[:, None]
        return errors[:, 0] ** 2 / (2 * self.noise), errors / self.noise

    def curvatures(self, f: Floats) -> Floats:
        return np.full(f.shape, 1 / self.noise)


def for_classes(n_classes: int) -> Logistic | Softmax:
    return Logistic() if n_classes == 2 else Softmax()
