"""Classes and amounts: what each believes before it has seen a row, and its batches' evidence.

The priors' numbers were compared on eighteen tables. Doubling one moves mean AUC by about 0.001.
"""

from functools import partial

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.gp.batches import BATCH_ROWS, EvidenceBatch, RowDrawer
from fewfit.gp.covariance import Covariance
from fewfit.gp.evidence import Evidence, gaussian_evidence, logistic_evidence
from fewfit.gp.prior import Prior

_BATCHES = 2  # in a step; fixed, since the result may not depend on the number of threads
_MOST_CLASSES = 4  # in a step, so that learning costs no more for more classes
_CLASS_SHARE = 0.7  # one class against the rest sees each boundary twice, so it counts for less
_MODE_TOLERANCE = 0.02  # leaves the gradient within a few percent
LEAST_NOISE = 1e-4  # of the prior variance: float32 resolves no less

_CLASS_PRIOR = Prior(
    Covariance(amplitudes=np.array([8.0, 2.0]), gammas=np.array([1.0, 24.0]), bias=4.0),
    variance=0.3,
    amplitude_spread=0.7,
    column_spread=0.85,
    own_spread=0.6,
)
# A few hundred class labels say nothing of fine structure, so they get no short-range term.
_FEW_LABELS_PRIOR = _CLASS_PRIOR._replace(
    covariance=Covariance(np.array([8.0]), np.ones(1), 4.0), column_spread=1.0, own_spread=0.35
)
# An amount says more than a class, and so overfits the weights sooner.
_AMOUNT_PRIOR = Prior(
    Covariance(amplitudes=np.array([1.2, 0.1]), gammas=np.array([1.0, 24.0]), bias=1.0),
    variance=0.2,
    amplitude_spread=1.0,
    column_spread=0.6,
    own_spread=0.25,
    noise=0.15,
    noise_spread=1.0,
)


class Classes:
    """Each batch sets one class against the rest, with the rarer side drawn more often."""

    def __init__(self, codes: Indices, weights: Floats) -> None:
        self._codes, self._weights, self._counts = codes, weights, np.bincount(codes)
        self._starts: dict[int, Floats] = {}
        self.priorities = self._counts[codes] ** -0.5
        self.prior = _CLASS_PRIOR if len(codes) > BATCH_ROWS else _FEW_LABELS_PRIOR

    def batches(self, drawer: RowDrawer) -> list[EvidenceBatch]:
        n, classes = len(self._codes), np.flatnonzero(self._counts)
        if len(classes) == 2:
            chosen, total = np.repeat(classes[1], 1 if n <= BATCH_ROWS else _BATCHES), 1.0
        else:
            chosen = drawer.rng.permutation(classes)[:_MOST_CLASSES]
            total = _CLASS_SHARE * len(classes)
        share, batches = total / len(chosen) * max(1.0, n / BATCH_ROWS), []
        for code in chosen.tolist():
            sides = np.where(self._codes == code, self._counts[code], n - self._counts[code])
            rows = drawer.draw(np.sqrt(sides.min() / sides))
            batches.append(EvidenceBatch(rows, share, partial(self._evidence, code, rows)))
        return batches

    def _evidence(self, code: int, rows: Indices, _noise: float, K: Floats) -> Evidence:
        y, weights = self._codes[rows] == code, self._weights[rows]
        mean = float(np.log((weights @ y + 0.5) / (weights @ ~y + 0.5)))
        found = logistic_evidence(y, weights, mean, self._starts.get(code), _MODE_TOLERANCE, K)
        if len(rows) == len(self._codes):
            self._starts[code] = found.coefficients
        return found


class Amounts:
    """Amounts of mean 0 and variance 1."""

    def __init__(self, y: Floats, weights: Floats) -> None:
        self._y, self._weights = y, weights
        self.priorities: Floats = np.ones(len(y))
        self.prior = _AMOUNT_PRIOR

    def batches(self, drawer: RowDrawer) -> list[EvidenceBatch]:
        n = len(self._y)
        samples = [drawer.draw() for _ in range(1 if n <= BATCH_ROWS else _BATCHES)]
        share = n / sum(map(len, samples))
        return [EvidenceBatch(rows, share, partial(self._evidence, rows)) for rows in samples]

    def _evidence(self, rows: Indices, noise: float, K: Floats) -> Evidence:
        total = noise + LEAST_NOISE * float(K[0, 0])
        found = gaussian_evidence(self._y[rows], total / self._weights[rows], K)
        return found._replace(by_log_noise=found.by_log_noise * noise / total)
