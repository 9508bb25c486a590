"""The members' weights: those under which the held-out labels are most likely."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from fewfit.common.arrays import Floats
from fewfit.gp.likelihoods import Likelihood, Normal, for_classes

_SPREAD = 0.15  # of the prior on each weight, about equal shares
_SUM_SPREAD = 0.1  # of the prior on their sum, about 1
_LEAST_WEIGHT = 0.05  # a member with less is not worth its room and its time


def stack(answers: Floats, y: NDArray[Any], weights: Floats, n_classes: int) -> Floats:
    """For members × rows × outputs of held-out answers. A member that adds nothing gets 0."""
    likelihood: Likelihood = for_classes(n_classes)
    if not n_classes:
        likelihood = Normal(float(np.square(answers[:, :, 0] - y).mean(axis=1).min()) + 1e-12)
    kept = np.arange(len(answers))
    while (found := _most_likely(answers[kept], y, weights, likelihood)).min() < _LEAST_WEIGHT:
        if len(kept) == 1:
            break
        kept = np.delete(kept, found.argmin())
    shares = np.zeros(len(answers))
    shares[kept] = found
    return shares


def _most_likely(
    answers: Floats, y: NDArray[Any], weights: Floats, likelihood: Likelihood
) -> Floats:
    n = len(answers)

    def objective(shares: Floats) -> tuple[float, Floats]:
        losses, slopes = likelihood.losses(np.tensordot(shares, answers, 1), y)
        apart, excess = (shares - shares.mean()) / _SPREAD, (shares.sum() - 1) / _SUM_SPREAD
        slope = np.tensordot(answers, slopes * weights[:, None], 2)
        value = losses @ weights + (apart @ apart + excess**2) / 2
        return value, slope + apart / _SPREAD + excess / _SUM_SPREAD

    return minimize(
        objective, np.full(n, 1 / n), jac=True, method="L-BFGS-B", bounds=[(0, 2)] * n
    ).x
