"""The latent function as a linear model on centres.

With L Lᵀ the kernel matrix of the centres, a row's features are φ(z) = L⁻¹ k(centres, z), and the
Gaussian process is φ(z)·β with a standard normal prior on β. That is exact when every training row
is a centre, and otherwise Nyström's approximation. Each feature is what its centre adds to those
before it, so the first few carry most of the variance.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.threads import ThreadPool
from fewfit.gp import linalg
from fewfit.gp.covariance import Covariance

# Shares of the prior variance. They bound the coefficients, so that float32 can sum them.
_JITTERS = (3e-5, 1e-3, 3e-2, 1.0)
_TASK_ROWS = 256


class Basis(NamedTuple):
    centres: Floats
    covariance: Covariance
    whitening: Floats  # L⁻¹, in float32

    @classmethod
    def on(cls, centres: Floats, covariance: Covariance) -> "Basis":
        """Where rounding outweighs the jitter, that is raised."""
        K = covariance.matrix(centres, centres)
        for jitter in _JITTERS:
            with suppress(np.linalg.LinAlgError):
                jittered = linalg.add_to_diagonal(K.copy(), jitter * covariance.variance)
                return cls(centres, covariance, linalg.inverse_factor(jittered))
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")

    def features(self, Z: Floats, pool: ThreadPool) -> Floats:
        """φ of each row."""
        out = np.empty((len(Z), len(self.centres)), np.float32)

        def fill(start: int, stop: int) -> None:
            out[start:stop] = self.covariance.matrix(Z[start:stop], self.centres)
            linalg.times_transposed(out[start:stop], self.whitening)

        pool.spans(fill, len(Z), _TASK_ROWS)
        return out

    def coefficients(self, beta: Floats) -> Floats:
        """The α with φ(z)·β = k(z, centres)·α."""
        return self.whitening.T.astype(np.float64) @ beta


def choose_centres(Z: Floats, priorities: Floats, size: int, rng: np.random.Generator) -> Indices:
    """Up to `size` distinct rows, drawn in proportion to their priorities, in that order."""
    order = np.argsort(rng.standard_exponential(len(Z)) / priorities)
    signatures = np.einsum("ij,j->i", Z, rng.standard_normal(len(Z[0]), np.float32))
    firsts = np.unique(signatures[order], return_index=True)[1]
    return order[np.sort(firsts)[:size]]
