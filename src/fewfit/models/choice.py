"""What `method="auto"` takes: the Gaussian process, unless the data suits the SVM better.

The Gaussian process weighs columns, and has a thousand centres. The SVM treats all features alike,
and has as many support vectors as it needs. So it wins where plain distance already tells the
class, which the labels of nearest neighbours show without training either model.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.blocks import WIDE_BLOCK, leading_block
from fewfit.compute.nearest import ExactIndex, Found
from fewfit.compute.partitions import RowSource
from fewfit.compute.threads import ThreadPool, workers
from fewfit.datasets import TrainingSet
from fewfit.gp.rows import LocalRows, PartitionedRows, Sample, TrainingRows, draw_sample

_LEAST_AGREEMENT = 0.3  # Cohen's κ of neighbours: 0.5 to 0.9 on images, 0 on a table of ratings
_FEW_ROWS, _FEW_ROWS_AND_CLASSES = 1_500, 20_000  # under either, a thousand centres are enough
_SAMPLE_ROWS, _SAMPLE_CELLS = 131_072, 1 << 23
_QUERIES = 2_000
# Where labels are noisy, a sixteenth of the rows makes nearest neighbours err 1 to 1.7 times as
# often. Where they are clean and the boundary is intricate, 2.3 to 5 times.
_THINNING, _CLEAN_RATIO = 16, 1.9


class Choice(NamedTuple):
    method: str
    reason: str  # completes "That method was chosen because"


def choose_method(training: TrainingSet, seed: int, n_jobs: int | None) -> Choice:
    """The method for these labelled rows."""
    if sparse.issparse(training.X):
        return Choice("svm", "the features are sparse")
    block = leading_block(training.pool, training.transform.scaler_.blocks_)
    if block >= WIDE_BLOCK:
        return Choice("svm", "the features are pixels or an embedding, which need no weighing")
    rng = np.random.default_rng(seed)
    with workers(n_jobs) as threads:
        rows = _training_rows(training, threads)
        if block or rows.n >= _FEW_ROWS:
            size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // training.pool.shape[1])
            sample = draw_sample(rows, None, size, seed)
            if block and _neighbours_agree(sample, rng, threads):
                return Choice("svm", "the features share a unit, and near rows share a class")
            is_large = rows.n * len(np.unique(sample.y)) >= _FEW_ROWS_AND_CLASSES
            if rows.n >= _FEW_ROWS and is_large and _is_clean(sample, rng, threads):
                return Choice("svm", "there are many rows, and their labels have little noise")
    return Choice("gp", "it learns which columns of a table matter")


def _training_rows(training: TrainingSet, threads: ThreadPool) -> TrainingRows:
    if isinstance(training.X, RowSource):
        return PartitionedRows(training.X, None)
    y: Any = training.y
    weights = np.ones(len(y)) if training.weights is None else training.weights
    return LocalRows(training.X, y, weights, threads)


def _neighbours_agree(sample: Sample, rng: np.random.Generator, threads: ThreadPool) -> bool:
    """Whether a row's nearest other row has its class far more often than a random row has."""
    if len(sample.y) < 2:
        return False
    queries = rng.permutation(len(sample.y))[:_QUERIES]
    found = _nearest(sample.X, sample.X[queries], 2, threads)
    others = np.where(found.ids[:, 0] == queries, found.ids[:, 1], found.ids[:, 0])
    shares = np.unique(sample.y, return_counts=True)[1] / len(sample.y)
    error, by_chance = np.mean(sample.y[others] != sample.y[queries]), 1 - shares @ shares
    return bool(error <= (1 - _LEAST_AGREEMENT) * by_chance)


def _is_clean(sample: Sample, rng: np.random.Generator, threads: ThreadPool) -> bool:
    """Whether nearest neighbours err for want of rows, and not from noise, beyond doubt."""
    if len(sample.y) < _FEW_ROWS:
        return False
    order = rng.permutation(len(sample.y))
    queries, sources = np.split(order, [min(_QUERIES, len(order) // 4)])
    Q = sample.X[queries]

    def search(rows: Indices) -> tuple[NDArray[np.bool_], Floats]:
        found = _nearest(sample.X[rows], Q, 1, threads)
        return sample.y[rows[found.ids[:, 0]]] != sample.y[queries], found.squared[:, 0]

    (is_wrong, squared), (was_wrong, _) = search(sources), search(sources[::_THINNING])
    is_new = squared > 0  # a copy of a row says nothing of new rows
    errors = is_wrong[is_new].sum()
    return bool(was_wrong[is_new].sum() > _CLEAN_RATIO * (errors + 2 * np.sqrt(errors + 1)))


def _nearest(X: Matrix, Q: Matrix, k: int, threads: ThreadPool) -> Found:
    found = Found.empty(len(Q), k)
    ExactIndex(X).search(Q, found, threads)
    return found
