"""Greedy picks that lower a Gaussian process's posterior variance, summed over weighted rows.

A label on row j is a noisy look at the latent function there. With Σ the posterior covariance and
vⱼ the look's noise, it takes Σᵢⱼ² / (Σⱼⱼ + vⱼ) from row i's variance, whatever the label turns out
to be. So a whole batch can be picked, each row given those before it, by rank-one updates of Σ.
"""

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices


def lowering_variance(
    covariance: Floats,
    weights: Floats,
    noise: Floats,
    is_eligible: NDArray[np.bool_],
    pending: Indices,
    count: int,
) -> Indices:
    """Up to `count` eligible places, each with the largest Σᵢ weightᵢ · Σᵢⱼ² / (Σⱼⱼ + noiseⱼ).

    The places `pending` count as labelled already.
    """
    count = min(count, int(is_eligible.sum()))
    posterior = _Conditioned(covariance, weights, noise, len(pending) + count)
    for place in pending:
        posterior.observe(place)
    picks, is_eligible = np.empty(count, np.int64), is_eligible.copy()
    for done in range(count):
        picks[done] = best = int(np.where(is_eligible, posterior.gains(), -np.inf).argmax())
        is_eligible[best] = False
        posterior.observe(best)
    return picks


class _Conditioned:
    """Σ = the first covariance - UᵀU, where U gains a line with each observation.

    Σ itself is never rewritten, so an observation costs one product with the first covariance.
    """

    def __init__(self, covariance: Floats, weights: Floats, noise: Floats, most: int) -> None:
        self._first, self._weights, self._noise = covariance, weights, noise
        self._updates, self._n = np.empty((most, len(weights))), 0
        self._variances = covariance.diagonal().copy()
        self._squares = np.einsum("i,ij,ij->j", weights, covariance, covariance)

    def gains(self) -> Floats:
        """How much an observation of each row would lower the weighted sum of variances."""
        return self._squares / (np.maximum(self._variances, 0) + self._noise)

    def observe(self, place: int) -> None:
        """Σ ← Σ - u uᵀ, with u = Σⱼ / √(Σⱼⱼ + noiseⱼ)."""
        U = self._updates[: self._n]
        u = self._first[place] - U[:, place] @ U
        u /= np.sqrt(max(u[place], 0) + self._noise[place])
        weighted = self._weights * u
        product = self._first @ weighted - (U @ weighted) @ U
        self._squares += u * (u * (weighted @ u) - 2 * product)
        self._variances -= u * u
        self._updates[self._n] = u
        self._n += 1
