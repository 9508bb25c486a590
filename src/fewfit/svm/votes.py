"""From the pairs' decision values to a class."""

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import kernel


@kernel
def _tally(decisions: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """For each row and class: the pairs it won, and the sum of its decision values."""
    votes, sums = np.zeros((len(decisions), n_classes)), np.zeros((len(decisions), n_classes))
    for row in range(len(decisions)):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                value = decisions[row, pair]
                votes[row, first] += value > 0
                votes[row, second] += value <= 0
                sums[row, first] += value
                sums[row, second] -= value
                pair += 1
    return votes, sums


def winners(decisions: Floats, n_classes: int) -> Indices:
    """The class with the most votes, or of those the first, as in LIBSVM."""
    if n_classes == 2:
        return (decisions[:, 0] <= 0).astype(np.int64)
    return _tally(decisions, n_classes)[0].argmax(axis=1)


def class_scores(decisions: Floats, n_classes: int) -> Floats:
    """scikit-learn's "ovr" values: votes, plus a confidence too small to outweigh one."""
    if n_classes == 2:
        return -decisions[:, 0]
    votes, sums = _tally(decisions, n_classes)
    return votes + sums / (3 * (np.abs(sums) + 1))
