"""Classes and amounts: the batches that a step of learning sees, and their evidence."""

from functools import partial

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.gp.batches import BATCH_ROWS, EvidenceBatch, RowDrawer
from fewfit.gp.evidence import Evidence, laplace
from fewfit.gp.likelihoods import Logistic, Normal
from fewfit.gp.ridge import standardised

_BATCHES = 2  # in a step; fixed, since the result may not depend on the number of threads
_MOST_CLASSES = 4  # in a step, so that learning costs no more for more classes
_MOST_TARGETS = 16  # classes, in the first look at the labels
_CLASS_SHARE = 0.7  # one class against the rest sees each boundary twice, so it counts for less
LEAST_NOISE = 1e-4  # of the prior variance: float32 resolves no less


def class_targets(codes: Indices) -> Floats:
    """Standardised indicators of the commonest classes. Two classes need only one."""
    counts = np.bincount(codes)
    commonest = np.argsort(-counts, kind="stable")[: min(_MOST_TARGETS, np.count_nonzero(counts))]
    is_member = codes[:, None] == np.sort(commonest)[int(len(commonest) == 2) :]
    return standardised(is_member.astype(float))


class Classes:
    """Each batch sets one class against the rest, with the rarer side drawn more often."""

    def __init__(self, codes: Indices, weights: Floats) -> None:
        self._codes, self._weights, self._counts = codes, weights, np.bincount(codes)
        self._starts: dict[int, Floats] = {}
        self.targets = class_targets(codes)
        self.priorities = self._counts[codes] ** -0.5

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
        found = laplace(Logistic(), y, weights, mean, self._starts.get(code, np.zeros(len(y))), K)
        if len(rows) == len(self._codes):
            self._starts[code] = found.coefficients
        return found


class Amounts:
    """Amounts of mean 0 and variance 1."""

    def __init__(self, y: Floats, weights: Floats) -> None:
        self._y, self._weights = y, weights
        self.targets = y[:, None] - y.mean()
        self.priorities: Floats = np.ones(len(y))

    def batches(self, drawer: RowDrawer) -> list[EvidenceBatch]:
        n = len(self._y)
        samples = [drawer.draw() for _ in range(1 if n <= BATCH_ROWS else _BATCHES)]
        share = n / sum(map(len, samples))
        return [EvidenceBatch(rows, share, partial(self._evidence, rows)) for rows in samples]

    def _evidence(self, rows: Indices, noise: float, K: Floats) -> Evidence:
        total = noise + LEAST_NOISE * float(np.median(K.diagonal()))
        found = laplace(Normal(total), self._y[rows], self._weights[rows], 0.0, np.zeros(len(K)), K)
        return found._replace(by_log_noise=found.by_log_noise * noise / total)
