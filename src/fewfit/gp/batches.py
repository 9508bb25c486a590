"""Which rows each step of learning looks at, and what it believes before it has seen any."""

from functools import partial

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.gp.covariance import Covariance
from fewfit.gp.evidence import Evidence, gaussian_evidence, logistic_evidence
from fewfit.gp.learning import Batch, Prior

_BATCH_ROWS = 400
_BATCHES = 2
_MOST_CLASSES = 4
_MODE_TOLERANCE = 0.5
_BALANCE = 0.5
_CLASS_SHARE = 0.7
_LEAST_NOISE = 1e-3


class ClassBatches:
    """Each batch sets one class against the rest, with the rarer side drawn more often."""

    prior = Prior(Covariance(np.array([10.0]), np.array([1.0]), 4.0), 0.2)

    def __init__(self, codes: Indices, weights: Floats) -> None:
        self._codes, self._weights = codes, weights
        self._counts = np.bincount(codes)
        self._classes = np.flatnonzero(self._counts)
        self._modes: dict[int, Floats] = {}

    def draw(self, rng: np.random.Generator) -> list[Batch]:
        n, classes = len(self._codes), self._classes
        if len(classes) == 2:
            chosen, total = np.repeat(classes[1], 1 if n <= _BATCH_ROWS else _BATCHES), 1.0
        else:
            chosen, total = rng.permutation(classes)[:_MOST_CLASSES], _CLASS_SHARE * len(classes)
        share = total / len(chosen) * max(1.0, n / _BATCH_ROWS)
        batches = []
        for code in chosen.tolist():
            rows = self._rows(code, rng)
            batches.append(Batch(rows, share, partial(self._evidence, code, rows)))
        return batches

    def _rows(self, code: int, rng: np.random.Generator) -> Indices:
        n, count = len(self._codes), self._counts[code]
        if n <= _BATCH_ROWS:
            return np.arange(n)
        rarity = np.where(self._codes == code, count, n - count) ** _BALANCE
        return np.argpartition(rng.standard_exponential(n) * rarity, _BATCH_ROWS)[:_BATCH_ROWS]

    def _evidence(self, code: int, rows: Indices, _noise: float, K: Floats) -> Evidence:
        y, weights = self._codes[rows] == code, self._weights[rows]
        mean = float(np.log((weights @ y + 0.5) / (weights @ ~y + 0.5)))
        found = logistic_evidence(y, weights, mean, self._modes.get(code), _MODE_TOLERANCE, K)
        if len(rows) == len(self._codes):
            self._modes[code] = found.mode
        return found


class AmountBatches:
    """Each batch is a random sample of standardised amounts."""

    prior = Prior(
        Covariance(np.array([2.0, 0.1]), np.array([1.0, 16.0]), 1.0),
        0.2,
        noise=0.1,
        amplitude_spread=1.0,
        noise_spread=1.5,
    )

    def __init__(self, y: Floats, weights: Floats) -> None:
        self._y, self._weights = y, weights

    def draw(self, rng: np.random.Generator) -> list[Batch]:
        n = len(self._y)
        if n <= _BATCH_ROWS:
            return [Batch(np.arange(n), 1.0, partial(self._evidence, np.arange(n)))]
        samples = [rng.choice(n, _BATCH_ROWS, replace=False) for _ in range(_BATCHES)]
        share = n / _BATCH_ROWS / _BATCHES
        return [Batch(rows, share, partial(self._evidence, rows)) for rows in samples]

    def _evidence(self, rows: Indices, noise: float, K: Floats) -> Evidence:
        found = gaussian_evidence(self._y[rows], (noise + _LEAST_NOISE) / self._weights[rows], K)
        return found._replace(by_log_noise=found.by_log_noise * noise / (noise + _LEAST_NOISE))
