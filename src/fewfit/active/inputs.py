"""Whatever is given as the pool, as features with the scaler that goes with them."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from fewfit.common.arrays import Indices, Matrix
from fewfit.common.messages import InputError
from fewfit.compute import partitions
from fewfit.compute.partitions import RowSource
from fewfit.compute.scaling import Scale, Scaler
from fewfit.datasets import LabelledData
from fewfit.features import ArrayTable, ColumnChoices, Features, Transform, encode, table_of

_CHECKED_ROWS = 100  # a first look, which spares a large frame with text from being converted


class PoolFeatures(NamedTuple):
    """The pool's unscaled features, and how to get those of new rows."""

    X: Matrix | RowSource
    scaler: Scaler
    columns: Indices  # for each feature, the column that it comes from
    transform: Transform | None = None  # None for numbers that were taken as they are
    names: tuple[Any, ...] = ()  # the columns of a frame that has only numbers

    @classmethod
    def of(cls, X: Any, choices: ColumnChoices, scale: Scale, reads_frames: bool) -> "PoolFeatures":
        """Plain numbers as they are, and all else through `encode`.

        With `reads_frames`, a frame goes through it even if it has only numbers.
        """
        if isinstance(X, PoolFeatures):
            return X
        if isinstance(X, LabelledData):
            return cls._encoded(X.features(choices, scale))
        if not choices.name_columns:
            if partitions.is_distributed(X):
                return cls._of_numbers(partitions.as_source(X), scale)
            names = tuple(X.columns) if hasattr(X, "columns") and _starts_with_numbers(X) else ()
            if names and reads_frames:
                return cls._encoded(encode(X, choices, scale=scale))._replace(names=names)
            if (numbers := _as_numbers(X)) is not None:
                return cls._of_numbers(numbers, scale)._replace(names=names)
        return cls._encoded(encode(X, choices, scale=scale))

    @classmethod
    def _encoded(cls, features: Features) -> "PoolFeatures":
        transform = features.transform
        return cls(features.matrix, transform.scaler_, transform.feature_columns, transform)

    @classmethod
    def _of_numbers(cls, X: Matrix | RowSource, scale: Scale) -> "PoolFeatures":
        if isinstance(X, RowSource):
            sample = X.scaling_sample() if scale else np.zeros((1, X.n_features))
        else:
            sample = X
        return cls(X, Scaler(scale).fit(sample), np.arange(sample.shape[1]))

    def take(self, rows: Indices) -> "PoolFeatures":
        """A pool of only these rows, as plain numbers that are scaled by themselves."""
        X = self._local()[rows]
        known = None if self.transform is None else self.scaler.blocks_
        return PoolFeatures(X, Scaler(self.scaler.scale).fit(X, blocks=known), self.columns)

    def blocks(self) -> Indices:
        """Each feature's block of pixels or of an embedding, or -1, however the pool is scaled."""
        if self.scaler.scale == "auto":
            return self.scaler.blocks_
        return Scaler().fit(self._sample()).blocks_

    def encode(self, X: Any) -> Matrix:
        """The unscaled features of new rows. Numbers must come in the pool's order."""
        if self.transform is None:
            self._check_order(X, features := check_array(X, accept_sparse="csr", input_name="X"))
            return features
        if self.names and np.ndim(X) == 2:
            self._check_order(X, X)
        return self.transform.encode(X).matrix

    def _check_order(self, X: Any, matrix: Any) -> None:
        width, expected = np.shape(matrix)[1], len(self.names) or len(self.columns)
        if width != expected:
            raise InputError(f"X has {width} features, but the pool has {expected}.")
        if self.names and tuple(getattr(X, "columns", self.names)) != self.names:
            raise InputError("The columns of X must be those of the pool, in the same order.")

    def _sample(self) -> Matrix:
        return self.X.scaling_sample() if isinstance(self.X, RowSource) else self.X

    def _local(self) -> Matrix:
        assert not isinstance(self.X, RowSource)
        return self.X


def _starts_with_numbers(frame: Any) -> bool:
    try:
        check_array(frame.head(_CHECKED_ROWS))
    except (ValueError, TypeError, AttributeError):
        return False
    return True


def _as_numbers(X: Any) -> Matrix | None:
    """X as a matrix of finite numbers, or None if it is a table. A matrix with gaps is refused."""
    if hasattr(X, "head") and not _starts_with_numbers(X):
        return None
    try:
        return check_array(X, accept_sparse="csr", input_name="X")
    except (ValueError, TypeError):
        if isinstance(table_of(X), ArrayTable):
            raise
        return None
