"""`GPClassifier` and `GPRegressor`: Gaussian processes that learn which stretches of which columns
matter."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fewfit.common import labels
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import FLOAT_MATRIX, draw_seed, unchanged_on_failure
from fewfit.common.messages import InputError
from fewfit.compute import partitions
from fewfit.compute.threads import Deadline, ThreadPool, workers
from fewfit.gp import fitting
from fewfit.gp.amounts import interval_widths, normal_reach
from fewfit.gp.likelihoods import for_classes
from fewfit.gp.linalg import serial_blas
from fewfit.gp.posterior import Posterior
from fewfit.gp.rows import LocalRows, PartitionedRows, TrainingRows, draw_sample

_STD_LEVEL = 0.9  # the interval that the standard deviation is calibrated to
_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 1 << 24  # at most, that a fit holds in memory
_FEWEST_SAMPLE_ROWS = 16_384


class _GaussianProcess(BaseEstimator):
    posterior_: Posterior

    def __init__(
        self, time_limit: float | None = None, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def latent(self, X: Any) -> Floats:
        """The mean of the latent function: rows × outputs."""
        X = self._checked(X)
        with workers(self.n_jobs) as threads:
            return self.posterior_.mean(X, threads)

    def latent_covariance(self, X: Any, output: int | None = None) -> Floats:
        """The posterior covariance of the latent function among the rows of X.

        With over two classes, `output` names one; None gives that of an average class.
        """
        X = self._checked(X)
        with serial_blas():
            return self.posterior_.covariance(X, output)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any) -> Matrix:
        check_is_fitted(self, "posterior_")
        return validate_data(self, X, reset=False, **FLOAT_MATRIX)

    @contextmanager
    def _job(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        pool: Any,
        columns: Any,
        blocks: Any,
    ) -> Iterator[fitting.FitJob]:
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and float(limit) > 0):
            raise InputError(f"time_limit must be a positive number of seconds, got {limit!r}.")
        deadline, seed = Deadline.after(limit or math.inf), draw_seed(self.random_state)
        with unchanged_on_failure(self), workers(self.n_jobs) as threads, serial_blas():
            if partitions.is_distributed(X):
                if sample_weight is not None:
                    raise InputError("sample_weight does not go with rows in partitions.")
                source = partitions.as_source(X, y)
                validate_data(self, np.zeros((1, source.n_features)))
                rows, counts = self._partitioned(source)
            else:
                rows, counts = self._local(X, y, sample_weight, threads)
            width = self.n_features_in_
            features = fitting.FeatureLayout(
                None if pool is None else check_array(pool, **FLOAT_MATRIX),
                np.arange(width) if columns is None else np.asarray(columns),
                np.full(width, -1) if blocks is None else np.asarray(blocks),
            )
            size = int(np.clip(_SAMPLE_CELLS // width, _FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS))
            sample = draw_sample(rows, counts, size, seed)
            rng = np.random.default_rng([seed, 1])
            yield fitting.FitJob(rows, sample, features, deadline, rng, threads)

    def _local(
        self, X: Any, y: Any, sample_weight: Any, threads: ThreadPool
    ) -> tuple[TrainingRows, Indices | None]:
        raise NotImplementedError

    def _partitioned(self, source: partitions.RowSource) -> tuple[TrainingRows, Indices | None]:
        raise NotImplementedError


def _relative(sample_weight: Any, y: NDArray[Any]) -> Floats:
    """The weights, scaled so that the positive ones have a mean of 1."""
    weights = labels.check_weights(sample_weight, y)
    return weights / weights[weights > 0].mean()


class GPClassifier(ClassifierMixin, _GaussianProcess):
    """A Gaussian process classifier whose probabilities are those of the population.

    Attributes
    ----------
    classes_ : ndarray
    posterior_ : Posterior
        The latent function: the log odds of two classes, or the softmax's inputs for more.
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        pool: Any = None,
        columns: Any = None,
        blocks: Any = None,
    ) -> Self:
        """Learn from a matrix, or from a `RowSource` with its own labels.

        `pool` has more rows, labelled or not, for the ramps' cuts. `columns[j]` is the column that
        feature j came from. `blocks[j]` is -1, or the number of a block whose features share a
        unit, and so one weight. Only the ratios of the weights count.
        """
        with self._job(X, y, sample_weight, pool, columns, blocks) as job:
            self.posterior_ = fitting.fit_classes(job, len(self.classes_))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability."""
        f = self.latent(X)
        return for_classes(len(self.classes_)).probabilities(f)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _local(
        self, X: Any, y: Any, sample_weight: Any, threads: ThreadPool
    ) -> tuple[TrainingRows, Indices]:
        X, y = validate_data(self, X, y, **FLOAT_MATRIX)
        self.classes_, codes = labels.encode_labels(y)
        weights = _relative(sample_weight, codes)
        labels.check_weighted_classes(weights, codes)
        counts = np.bincount(codes[weights > 0], minlength=len(self.classes_))
        return LocalRows(X, codes, weights, threads), counts

    def _partitioned(self, source: partitions.RowSource) -> tuple[TrainingRows, Indices]:
        self.classes_, counts = partitions.count_classes(source)
        return PartitionedRows(source, self.classes_), counts.sum(axis=0)


class GPRegressor(RegressorMixin, _GaussianProcess):
    """A Gaussian process for amounts, with predictive intervals.

    Attributes
    ----------
    posterior_
        As `GPClassifier`'s.
    warp_ : Warp
        Maps latent values to amounts.
    shift_ : float
        Added to the latent mean before `warp_`, it gives the mean amount and not the median.
    noise_ : float
        The variance of a label about the latent function.
    widths_ : ndarray
        For each of `amounts.LEVELS`, how much wider than a normal one the interval is.
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        pool: Any = None,
        columns: Any = None,
        blocks: Any = None,
    ) -> Self:
        """As `GPClassifier.fit`, with amounts for labels."""
        with self._job(X, y, sample_weight, pool, columns, blocks) as job:
            fit = fitting.fit_amounts(job)
            self.posterior_, self.noise_ = fit.posterior, fit.noise
            self.warp_, self.shift_ = fit.warp, fit.warp.mean_shift(fit.errors)
            self.widths_ = interval_widths(fit.errors / fit.spreads)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The mean amount, and if asked the standard deviation of a new label about it."""
        t = self.latent(X)[:, 0] + self.shift_
        if not return_std:
            return self.warp_.amounts(t)
        width = normal_reach(_STD_LEVEL, self.widths_) / ndtri(0.5 + _STD_LEVEL / 2)
        return self.warp_.amounts(t), width * self._spreads(X) * self.warp_.slope(t)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The bounds that a new label falls between, with probability `level`."""
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, got {level!r}.")
        t = self.latent(X)[:, 0]
        reach = self._spreads(X) * normal_reach(level, self.widths_)
        return self.warp_.amounts(t - reach), self.warp_.amounts(t + reach)

    def _spreads(self, X: Any) -> Floats:
        """The standard deviation of a new label on the latent scale."""
        with serial_blas(), workers(self.n_jobs) as threads:
            return np.sqrt(self.posterior_.variances(self._checked(X), threads) + self.noise_)

    def _local(
        self, X: Any, y: Any, sample_weight: Any, threads: ThreadPool
    ) -> tuple[TrainingRows, None]:
        X, y = validate_data(self, X, y, y_numeric=True, **FLOAT_MATRIX)
        return LocalRows(X, y.astype(np.float64), _relative(sample_weight, y), threads), None

    def _partitioned(self, source: partitions.RowSource) -> tuple[TrainingRows, None]:
        return PartitionedRows(source, None), None
