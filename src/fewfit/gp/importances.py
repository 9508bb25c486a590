"""Which features the latent function leans on."""

from typing import Any

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.gp.posterior import Posterior

_ROWS = 256
_SWAPS = 8


def feature_importances(
    posterior: Posterior, Z: Floats, sources: Indices, n_features: int, rng: np.random.Generator
) -> Floats:
    """Shares that sum to 1, or zeros if no feature matters.

    A feature's share follows the mean squared change in the latent function, to first order, when a
    row of Z takes that feature from another row. `sources` has each coordinate's feature, in order.
    """
    Z = Z[rng.permutation(len(Z))[:_ROWS]]
    # Random signs make one output of many, whose squared change is on average the sum of theirs.
    signs = rng.choice(np.array([-1, 1], np.float32), (len(Z), posterior.coefficients.shape[2]))
    unit = posterior.prior._replace(amplitudes=posterior.gammas)
    pulls: Any = sum(
        term * (signs @ coefficients.T.astype(np.float32))
        for term, coefficients in zip(
            unit.terms(Z, posterior.centres), posterior.coefficients, strict=True
        )
    )
    slopes = pulls @ posterior.centres - pulls.sum(axis=1, keepdims=True) * Z
    features, firsts = np.unique(sources, return_index=True)
    shares = np.zeros(n_features)
    for shift in range(1, _SWAPS + 1):
        changes = np.add.reduceat(slopes * (np.roll(Z, shift, axis=0) - Z), firsts, axis=1)
        shares[features] += np.einsum("ij,ij->j", changes, changes)
    return shares / (shares.sum() or 1.0)
