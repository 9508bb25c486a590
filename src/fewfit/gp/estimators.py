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
from fewfit.common.arrays import Floats, Indices
from fewfit.common.checks import draw_seed
from fewfit.compute import partitions
from fewfit.compute.threads import Deadline, ThreadPool, workers
from fewfit.gp import batches, fitting, likelihoods
from fewfit.gp.amounts import Warp
from fewfit.gp.importances import feature_importances
from fewfit.gp.linalg import serial_blas
from fewfit.gp.posterior import Posterior
from fewfit.gp.ramps import Ramps
from fewfit.gp.rows import LocalRows, PartitionedRows, TrainingRows, draw_sample
from fewfit.multilevel.distributed import count_classes

_DENSE: dict[str, Any] = {"dtype": [np.float64, np.float32]}
_CHUNK_ROWS = 4_096
_SOFTMAX_SHARE = 0.5
LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99])


class _GaussianProcess(BaseEstimator):
    ramps_: Ramps
    posterior_: Posterior

    def __init__(
        self, time_limit: float | None = None, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def latent(self, X: Any) -> Floats:
        """The mean of the latent function: rows × outputs."""
        return self._in_chunks(X, lambda Z, pool: self.posterior_.mean(Z, pool))

    def latent_covariance(self, X: Any, output: int | None = None) -> Floats:
        """The posterior covariance of the latent function among the rows of X.

        With over two classes, `output` names one; None gives that of an average class.
        """
        with serial_blas():
            return self.posterior_.covariance(self.ramps_.transform(self._checked(X)), output)

    def _checked(self, X: Any) -> Floats:
        check_is_fitted(self, "posterior_")
        return validate_data(self, X, reset=False, **_DENSE)

    def _in_chunks(self, X: Any, function: Any) -> Floats:
        X = self._checked(X)
        with workers(self.n_jobs) as pool:

            def chunk(start: int, stop: int) -> Floats:
                return function(self.ramps_.transform(X[start:stop]), pool)

            return np.concatenate(pool.spans(chunk, len(X), _CHUNK_ROWS))

    @contextmanager
    def _job(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        pool: Any,
        columns: Any,
        blocks: Any,
    ) -> Iterator[fitting.Job]:
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and float(limit) > 0):
            raise ValueError(f"time_limit must be a positive number of seconds, got {limit!r}.")
        deadline, seed = Deadline.after(limit or math.inf), draw_seed(self.random_state)
        with workers(self.n_jobs) as threads, serial_blas():
            if partitions.is_distributed(X):
                if sample_weight is not None:
                    raise ValueError("sample_weight does not go with rows in partitions.")
                source = partitions.as_source(X, y)
                validate_data(self, np.zeros((1, source.n_features)))
                rows, counts = self._partitioned(source)
            else:
                rows, counts = self._local(X, y, sample_weight, threads)
            width = self.n_features_in_
            features = fitting.Features(
                None if pool is None else check_array(pool, **_DENSE),
                np.arange(width) if columns is None else np.asarray(columns),
                np.full(width, -1) if blocks is None else np.asarray(blocks),
            )
            sample = draw_sample(rows, counts, fitting.SAMPLE_ROWS, seed)
            rng = np.random.default_rng([seed, 1])
            yield fitting.Job(rows, sample, features, deadline, rng, threads)

    def _local(
        self, X: Any, y: Any, sample_weight: Any, pool: ThreadPool
    ) -> tuple[TrainingRows, Indices | None]:
        raise NotImplementedError

    def _partitioned(self, source: partitions.RowSource) -> tuple[TrainingRows, Indices | None]:
        raise NotImplementedError

    def _adopt(self, job: fitting.Job, kernel: fitting.LearnedKernel, posterior: Posterior) -> None:
        self.importances_ = feature_importances(
            posterior, kernel.Z, kernel.ramps.sources, self.n_features_in_, job.rng
        )
        self.ramps_, self.posterior_ = kernel.ramps, posterior

    def _left_out(
        self, X: Any, y: NDArray[Any], sample_weight: Any, likelihood: likelihoods.Likelihood
    ) -> Floats:
        Z, weights = self.ramps_.transform(self._checked(X)), _relative(sample_weight, y)
        with workers(self.n_jobs) as pool, serial_blas():
            return fitting.leave_one_out(self.posterior_, Z, y, weights, likelihood, pool)


def _relative(sample_weight: Any, y: NDArray[Any]) -> Floats:
    """The weights, scaled so that the positive ones have a mean of 1."""
    weights = labels.check_weights(sample_weight, y)
    return weights / weights[weights > 0].mean()


class GPClassifier(ClassifierMixin, _GaussianProcess):
    """A Gaussian process classifier whose probabilities are those of the population.

    Attributes
    ----------
    classes_ : ndarray
    ramps_ : Ramps
        Maps features to the kernel's space.
    posterior_ : Posterior
        The latent function there: the log odds of two classes, or the softmax's inputs for more.
    importances_ : ndarray
        Each feature's share of the variation in the latent function.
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
        """Learn from dense rows, or from a `RowSource` with its own labels.

        `pool` has more rows, labelled or not, for the ramps' cuts. `columns[j]` is the column that
        feature j came from. `blocks[j]` is -1, or the number of a block whose features share a
        unit, and so one weight. Only the ratios of the weights count.
        """
        with self._job(X, y, sample_weight, pool, columns, blocks) as job:
            codes, weights, multiples = job.sample[1:]
            kernel = fitting.learn_kernel(job, batches.ClassBatches(codes, weights))
            totals = np.bincount(codes, weights * multiples, len(self.classes_))
            mean = np.log(np.maximum(totals, 1e-6))
            if len(mean) == 2:
                mean = np.diff(mean)
            else:
                learned = kernel.hyperparameters
                shared = learned.covariance._replace(
                    amplitudes=learned.covariance.amplitudes * _SOFTMAX_SHARE
                )
                kernel = kernel._replace(hyperparameters=learned._replace(covariance=shared))
            priorities = np.bincount(codes)[codes] ** -0.5
            posterior, *_ = fitting.fit_posterior(job, kernel, self._likelihood, mean, priorities)
            self._adopt(job, kernel, posterior)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability."""
        f = self.latent(X)
        return self._likelihood.probabilities(f)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def leave_one_out(self, X: Any, y: Any, sample_weight: Any = None) -> Floats:
        """The probabilities of the rows that `fit` got, each as if it had had no label."""
        codes = np.searchsorted(self.classes_, y)
        f = self._left_out(X, codes, sample_weight, self._likelihood)
        return self._likelihood.probabilities(f)

    @property
    def _likelihood(self) -> likelihoods.Logistic | likelihoods.Softmax:
        return likelihoods.for_classes(len(self.classes_))

    def _local(
        self, X: Any, y: Any, sample_weight: Any, pool: ThreadPool
    ) -> tuple[TrainingRows, Indices]:
        X, y = validate_data(self, X, y, **_DENSE)
        self.classes_, codes = labels.encode_labels(y)
        weights = _relative(sample_weight, codes)
        labels.check_weighted_classes(weights, codes)
        counts = np.bincount(codes[weights > 0], minlength=len(self.classes_))
        return LocalRows(X, codes, weights, pool), counts

    def _partitioned(self, source: partitions.RowSource) -> tuple[TrainingRows, Indices]:
        self.classes_, counts = count_classes(source)
        return PartitionedRows(source, self.classes_), counts.sum(axis=0)


class GPRegressor(RegressorMixin, _GaussianProcess):
    """A Gaussian process for amounts, with predictive intervals.

    Attributes
    ----------
    ramps_, posterior_, importances_
        As `GPClassifier`'s.
    warp_ : Warp
        Maps latent values to amounts.
    shift_ : float
        Added to the latent mean before `warp_`, it gives the mean amount and not the median.
    noise_ : float
        The variance of a label about the latent function.
    widths_ : ndarray
        For each of `LEVELS`, how much wider than a normal distribution's the interval must be.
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
            sample = job.sample
            self.warp_ = Warp.standardising(sample.y, sample.weights)
            t = self.warp_.latent(sample.y)
            kernel = fitting.learn_kernel(job, batches.AmountBatches(t, sample.weights))
            self.noise_ = kernel.hyperparameters.noise + batches._LEAST_NOISE
            likelihood = likelihoods.Warped(self.warp_, self.noise_)
            posterior, *_ = fitting.fit_posterior(
                job, kernel, likelihood, np.zeros(1), np.ones(len(t))
            )
            self.shift_, self.widths_ = 0.0, np.ones(len(LEVELS))
            self._adopt(job, kernel, posterior)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The mean amount, and if asked the standard deviation of a new label about it."""
        t = self.latent(X)[:, 0] + self.shift_
        if not return_std:
            return self.warp_.amounts(t)
        return self.warp_.amounts(t), self._spreads(X) * self.warp_.slope(t)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The bounds that a new label falls between, with probability `level`."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, got {level!r}.")
        t = self.latent(X)[:, 0]
        reach = self._spreads(X) * ndtri(0.5 + level / 2) * np.interp(level, LEVELS, self.widths_)
        return self.warp_.amounts(t - reach), self.warp_.amounts(t + reach)

    def leave_one_out(self, X: Any, y: Any, sample_weight: Any = None) -> Floats:
        """The predictions for the rows that `fit` got, each as if it had had no label."""
        likelihood = likelihoods.Warped(self.warp_, self.noise_)
        t = self._left_out(X, np.asarray(y, float), sample_weight, likelihood)
        return self.warp_.amounts(t[:, 0] + self.shift_)

    def _spreads(self, X: Any) -> Floats:
        """The standard deviation of a new label on the latent scale."""
        with serial_blas():
            return np.sqrt(
                self._in_chunks(X, lambda Z, _: self.posterior_.variances(Z)) + self.noise_
            )

    def _local(
        self, X: Any, y: Any, sample_weight: Any, pool: ThreadPool
    ) -> tuple[TrainingRows, None]:
        X, y = validate_data(self, X, y, y_numeric=True, **_DENSE)
        return LocalRows(X, y.astype(np.float64), _relative(sample_weight, y), pool), None

    def _partitioned(self, source: partitions.RowSource) -> tuple[TrainingRows, None]:
        return PartitionedRows(source, None), None
