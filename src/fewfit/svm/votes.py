"""From the pairs' decision values to a class."""

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.jit import leaf


def _tally(decisions: Floats, n_classes: int) -> tuple[Floats, Floats]:
    """For each row and class: the pairs it won, and the sum of its decision values."""
    votes, sums = np.zeros((len(decisions), n_classes)), np.zeros((len(decisions), n_classes))
    _add_votes(np.ascontiguousarray(decisions), votes, sums)
    return votes, sums


@leaf
def _add_votes(decisions: Floats, votes: Floats, sums: Floats) -> None:
    n_classes, one = np.uint64(votes.shape[1]), np.uint64(1)
    for row in range(np.uint64(len(decisions))):
        pair = np.uint64(0)
        for first in range(n_classes):
            won = total = 0.0
            for second in range(first + one, n_classes):
                value = decisions[row, pair]
                won, total, pair = won + (value > 0), total + value, pair + one
                votes[row, second] += value <= 0
                sums[row, second] -= value
            votes[row, first] += won
            sums[row, first] += total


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
