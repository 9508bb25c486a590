"""What the estimators share: checking their input, and setting up a fit."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from fewfit.common.arrays import Floats, Indices, Matrix, Split
from fewfit.common.checks import (
    FLOAT_MATRIX,
    check_fitted,
    draw_seed,
    new_rows,
    unchanged_on_failure,
)
from fewfit.common.labels import check_weights
from fewfit.common.messages import InputError
from fewfit.compute import partitions
from fewfit.compute.copies import copies_of
from fewfit.compute.threads import Deadline, workers
from fewfit.gp.coordinates import FeatureLayout
from fewfit.gp.job import FitJob, random_splits
from fewfit.gp.linalg import serial_blas
from fewfit.gp.posterior import Posterior
from fewfit.gp.prior_mean import PriorMean
from fewfit.gp.rows import LocalRows, PartitionedRows, TrainingRows, draw_sample

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 50_000, 1 << 24, 16_384


class GaussianProcess(BaseEstimator, ABC):
    posterior_: Posterior
    classes_: NDArray[Any]

    def __init__(
        self, time_limit: float | None = None, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        pool: Any = None,
        columns: Any = None,
        blocks: Any = None,
        splits: Sequence[Split] | None = None,
        prior_mean: PriorMean | None = None,
    ) -> Self:
        """Learn from a matrix, or from a `RowSource` with its own labels.

        `pool` has more rows, labelled or not, for the ramps' cuts. `columns[j]` is the column that
        feature j came from. `blocks[j]` is -1, or the number of a block whose features share a
        unit. `splits` has folds of rows that are not independent. Only the ratios of the weights
        count. With a `prior_mean`, classes are positions in its outputs, and need not all occur.
        """
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and float(limit) > 0):
            raise InputError(f"time_limit must be a positive number of seconds, got {limit!r}.")
        deadline, seed = Deadline.after(limit or math.inf), draw_seed(self.random_state)
        source = partitions.as_source(X, y) if partitions.is_distributed(X) else None
        own_workers = (workers if source is None else source.workers)(self.n_jobs)
        with unchanged_on_failure(self), own_workers as threads, serial_blas():
            rows: TrainingRows
            if source is not None:
                if sample_weight is not None:
                    raise InputError("sample_weight does not go with rows in partitions.")
                validate_data(self, np.zeros((1, source.n_features)))
                counts = self._count_classes(source)
                rows = PartitionedRows(source, getattr(self, "classes_", None))
            else:
                X, y = self._checked_labels(X, y)
                if prior_mean is not None and hasattr(self, "classes_"):
                    y = self.classes_[y]
                    self.classes_ = np.arange(max(2, len(prior_mean.intercepts)))
                weights = check_weights(sample_weight, y)
                weights = weights / weights[weights > 0].mean()
                rows, counts = LocalRows(X, y, weights, threads), self._class_counts(y, weights)
            width = self.n_features_in_
            layout = FeatureLayout(
                None if pool is None else check_array(pool, **FLOAT_MATRIX),
                np.arange(width) if columns is None else np.asarray(columns),
                np.full(width, -1) if blocks is None else np.asarray(blocks),
            )
            sample = draw_sample(rows, counts, self._sample_size(), seed)
            if isinstance(rows, PartitionedRows):  # whose copies nobody has seen side by side yet
                sample = sample.take(np.unique(copies_of(sample.X, sample.y, layout.columns)))
            rng = np.random.default_rng([seed, 1])
            are_independent = not splits
            splits = splits or random_splits(sample, counts is not None, rng.spawn(1)[0])
            job = FitJob(rows, sample, layout, splits, are_independent, deadline, rng, threads)
            self._fit(job._replace(prior_mean=prior_mean))
        return self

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
        check_fitted(self, "posterior_")
        return new_rows(self, X)

    def _sample_size(self) -> int:
        """The rows that a fit holds in memory."""
        return sample_size(self.n_features_in_)

    @abstractmethod
    def _fit(self, job: FitJob) -> None: ...

    @abstractmethod
    def _checked_labels(self, X: Any, y: Any) -> tuple[Matrix, NDArray[Any]]:
        """X, and y as class codes or as amounts."""

    def _class_counts(self, y: NDArray[Any], weights: Floats) -> Indices | None:
        return None

    def _count_classes(self, source: partitions.RowSource) -> Indices | None:
        return None


def sample_size(n_features: int) -> int:
    """The rows whose design a Gaussian process holds in memory. Others count through passes."""
    return int(np.clip(_SAMPLE_CELLS // n_features, _FEWEST_SAMPLE_ROWS, _SAMPLE_ROWS))
