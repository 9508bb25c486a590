"""The map from amounts to the scale on which the Gaussian process models them."""

from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats


class Warp(NamedTuple):
    """amount = offset + scale · (exp(bend · t) - 1) / bend, for the latent t clipped to its range.

    Without a bend that is offset + scale · t. A positive bend makes t a shifted logarithm.
    """

    offset: float
    scale: float
    bend: float
    low: float
    high: float

    @classmethod
    def standardising(cls, y: Floats, weights: Floats) -> "Warp":
        offset = float(np.average(y, weights=weights))
        scale = float(np.sqrt(np.average((y - offset) ** 2, weights=weights))) or 1.0
        return cls(offset, scale, 0.0, -1e30, 1e30)

    def latent(self, y: Floats) -> Floats:
        u = (y - self.offset) / self.scale
        if not self.bend:
            return u
        return np.log(np.maximum(1 + self.bend * u, 1e-3)) / self.bend

    def amounts(self, t: Floats) -> Floats:
        t = np.clip(t, self.low, self.high)
        return self.offset + self.scale * (np.expm1(self.bend * t) / self.bend if self.bend else t)

    def slope(self, t: Floats) -> Floats:
        """The derivative of the amount by t."""
        return self.scale * np.exp(self.bend * np.clip(t, self.low, self.high))
