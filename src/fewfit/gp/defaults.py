"""The prior that a fit starts from: which terms the covariance has, and how far each may move.

The numbers were compared on eighteen tables. Doubling one moves mean AUC by about 0.001.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Matrix
from fewfit.gp.batches import BATCH_ROWS
from fewfit.gp.coordinates import MEMBER, Coordinates
from fewfit.gp.covariance import Covariance
from fewfit.gp.prior import Prior, shared_spreads
from fewfit.gp.radial import Radial

_GAMMAS = np.array([1.0, 24.0])
_KIND_SPREAD, _OVERALL_SPREAD = 0.6, 1.0


class Beliefs(NamedTuple):
    """The medians of the hyperparameters, and the spreads of the terms of their logarithms."""

    amplitudes: tuple[float, ...]  # one for each of the first γ
    bias: float
    variance: float  # of all coordinates together
    amplitude_spread: float
    column_spread: float
    own_spread: float
    noise: float = 1.0
    noise_spread: float = 0.0


_CLASSES = Beliefs((8.0, 2.0), 4.0, 0.3, amplitude_spread=0.7, column_spread=0.85, own_spread=0.6)
# A few hundred class labels say nothing of fine structure, so they get no short-range term.
_FEW_CLASS_LABELS = _CLASSES._replace(amplitudes=(8.0,), column_spread=1.0, own_spread=0.35)
# An amount says more than a class, and so overfits the weights sooner.
AMOUNTS = Beliefs((1.2, 0.1), 1.0, 0.2, 1.0, 0.6, 0.25, noise=0.15, noise_spread=1.0)


def for_class_labels(n_rows: int) -> Beliefs:
    return _CLASSES if n_rows > BATCH_ROWS else _FEW_CLASS_LABELS


def default_prior(beliefs: Beliefs, coordinates: Coordinates) -> Prior:
    radial, loadings = _radial(beliefs, coordinates)
    covariance = Covariance([radial], beliefs.bias)
    return Prior(covariance, [loadings], beliefs.noise, beliefs.noise_spread)


def _radial(beliefs: Beliefs, coordinates: Coordinates) -> tuple[Radial, Matrix]:
    """A coordinate's log weight sums an overall term, its kind's, its column's and its own."""
    ramps, groups, kinds = coordinates
    n, n_gammas = len(groups), len(beliefs.amplitudes)
    weights = shared_spreads(
        (np.zeros(n, np.int64), _OVERALL_SPREAD),
        (kinds, _KIND_SPREAD),
        (groups, beliefs.column_spread),
        (np.arange(n), np.where(kinds == MEMBER, 0.0, beliefs.own_spread)),
    )
    amplitudes = shared_spreads((np.arange(n_gammas), beliefs.amplitude_spread))
    ramps = ramps.scaled(np.full(n, beliefs.variance**0.5))
    term = Radial(ramps, np.array(beliefs.amplitudes), _GAMMAS[:n_gammas])
    return term, sparse.block_diag([amplitudes, weights], "csr")
