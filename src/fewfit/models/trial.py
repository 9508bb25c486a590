"""A quick trial on held-out rows: do features that share a unit need weighing?

Pixels and embeddings do not, and the SVM, which takes them as they are, is then the better and the
faster model. A long survey looks the same until the labels show that a few answers decide. So
kernel ridge regression is tried with the features as they are, and weighed by the screen.
"""

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.compute.blocks import WIDE_BLOCK, leading_block
from fewfit.compute.partitions import RowSource
from fewfit.compute.threads import ThreadPool
from fewfit.datasets import TrainingSet
from fewfit.gp import linalg
from fewfit.gp.contrasts import find_contrasts, widened
from fewfit.gp.relevance import relevance
from fewfit.gp.ridge import standardised
from fewfit.gp.rows import LocalRows, PartitionedRows, TrainingRows, draw_sample
from fewfit.gp.tasks import class_targets

_ROWS, _FOLDS, _RIDGE = 900, 3, 0.3
_CLEAR_GAIN, _STANDARD_ERRORS = 0.05, 2.0
_FEW_FEATURES = 0.05  # if no more of them pass the screen, any gain will do
_LEAST_EXPLAINED = 0.1  # by a narrow block, which is otherwise likelier to be a table's columns


def needs_no_weights(training: TrainingSet, seed: int) -> bool:
    """Whether blocks make most of the distances, and weighing features does not clearly help."""
    if not (width := leading_block(training.pool, training.transform.scaler_.blocks_)):
        return False
    X, y, *_ = draw_sample(_rows(training), None, _ROWS, seed)
    if len(y) < 2 * _FOLDS or np.ptp(y) == 0:
        return width >= WIDE_BLOCK
    folds, targets = np.random.default_rng(seed).permutation(len(y)) % _FOLDS, class_targets(y)
    blocks = training.transform.scaler_.blocks_
    wide = widened(X, find_contrasts(X, targets, blocks))
    if wide is not X:  # as much weight as the features have
        wide = np.hstack([X, standardised(wide[:, X.shape[1] :])])
    plain, weighed = errors = np.empty((2, len(y)))
    with linalg.serial_blas():
        for is_tested in (folds == fold for fold in range(_FOLDS)):
            chances = relevance(wide[~is_tested], targets[~is_tested])
            weights = chances + 1 / X.shape[1]
            for own, Z in zip(errors, (X, wide * np.sqrt(weights)), strict=True):
                own[is_tested] = _squared_errors(Z - Z.mean(axis=0), targets, is_tested)
    gain = plain - weighed
    if chances.mean() < _FEW_FEATURES and gain.mean() > 0:
        return False
    if gain.mean() > _CLEAR_GAIN * plain.mean() + _STANDARD_ERRORS * gain.std() / len(y) ** 0.5:
        return False
    return bool(width >= WIDE_BLOCK or plain.mean() < 1 - _LEAST_EXPLAINED)


def _rows(training: TrainingSet) -> TrainingRows:
    if isinstance(training.X, RowSource):
        return PartitionedRows(training.X, np.arange(len(training.target.classes)))
    assert training.y is not None
    weights = np.ones(len(training.y)) if training.weights is None else training.weights
    return LocalRows(training.X, training.y, weights, ThreadPool(1))


def _squared_errors(Z: Floats, targets: Floats, is_tested: np.ndarray) -> Floats:
    closeness = linalg.negative_squared_distances(Z, Z[~is_tested]).astype(np.float64)
    K = np.exp(closeness / max(-closeness.mean(), 1e-300))
    system = linalg.add_to_diagonal(K[~is_tested], _RIDGE)
    predicted = K[is_tested] @ np.linalg.solve(system, targets[~is_tested])
    return np.square(predicted - targets[is_tested]).mean(axis=1)
