"""The five machines as `load` returns them from a model file of LIBSVM's `svm-train`.

Each is fewfit's estimator of that kind, and differs where it must to answer as `svm-predict` does.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import euclidean_distances
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import FLOAT_MATRIX
from fewfit.common.messages import InputError
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.threads import ThreadPool
from fewfit.svm import votes
from fewfit.svm.base import KernelMachine
from fewfit.svm.decision import Expansion, to_libsvm
from fewfit.svm.one_class import OneClassSVM
from fewfit.svm.svc import SVC, NuSVC
from fewfit.svm.svr import SVR, NuSVR
from fewfit.svm.voting import VotingMachine

_EXTREME_PROBABILITY = 0.001  # LIBSVM's, beyond the outer marks
_VANISHING = 1e-130  # a decision value that the floor under fewfit's kernel values could sway


class _WithoutFloor(NamedTuple):
    """An RBF expansion whose values underflow as LIBSVM's do, which settles votes if rho is 0."""

    fast: Expansion

    def decide(self, X: Matrix, signs_only: bool, threads: ThreadPool) -> Floats:
        fast = self.fast
        values = fast.decide(X, signs_only, threads)
        far = np.flatnonzero((np.abs(values) < _VANISHING).any(axis=1))
        for rows in (far[start : start + 256] for start in range(0, len(far), 256)):
            squared = euclidean_distances(X[rows], fast.vectors, squared=True)[:, fast.order]
            values[rows] = np.exp(-fast.function.gamma * squared) @ fast.weights + fast.intercepts
        return values


class LibsvmMachine(KernelMachine):
    """A machine that takes rows of any greater width, and sparse rows of any width.

    The file names no feature that is zero in every support vector, so `n_features_in_` is only a
    least width. The first column of X is the feature `first_index_`: 0 if the file has it, else 1.
    """

    first_index_: int
    _sums_to_zero = False  # a file that was edited need not

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Refused, since the file does not hold the settings that it was trained with."""
        raise InputError("A model from svm-train cannot be fitted again; make a new estimator.")

    def _check_features(self, X: Any) -> Matrix:
        check_is_fitted(self, "support_")
        refuse_lazy(X, "A LIBSVM model")
        X, width = check_array(X, order="C", input_name="X", **FLOAT_MATRIX), self.n_features_in_
        if X.shape[1] >= width:
            return X
        if not sparse.issparse(X):
            raise InputError(f"X has {X.shape[1]} features, but the model needs at least {width}.")
        return _widened(X, width)

    def _prepared(self) -> Any:
        model = super()._prepared()
        if self.kernel == "rbf" and isinstance(model, Expansion):
            return _WithoutFloor(model)
        return model

    def _decide(
        self, X: Matrix, finish: Callable[[Floats], NDArray[Any]], signs_only: bool = False
    ) -> NDArray[Any]:
        machine, width = self, self.n_features_in_
        if X.shape[1] > width:
            if self.kernel == "rbf" and abs(X[:, width:]).sum():
                X, machine = with_rest_as_norm(X, width), copy.copy(self)
                machine.support_vectors_ = with_rest_as_norm(self.support_vectors_, width)
            else:
                X = X[:, :width]
        return KernelMachine._decide(machine, X, finish, signs_only)


class LibsvmVoter(LibsvmMachine, VotingMachine):
    """A classifier whose `classes_` are sorted, and whose tied votes go by the file's order."""

    file_order_: Indices  # the position in `classes_` of each of the file's labels

    def reordered(self, order: Indices) -> Self:
        """The same model, with `classes_[order]` as its classes."""
        places, other = np.argsort(order), copy.copy(self)
        first, second = (places[side] for side in np.triu_indices(len(order), 1))
        pairs = np.lexsort((np.maximum(first, second), np.minimum(first, second)))
        signs = np.where(first < second, 1.0, -1.0)[pairs]  # -1 where a pair is turned round
        vectors = np.argsort(np.repeat(places, self.n_support_), kind="stable")
        other.classes_, other.file_order_ = self.classes_[order], places[self.file_order_]
        other.n_support_ = self.n_support_[order]
        other.support_vectors_ = self.support_vectors_[vectors]
        weights = self._weights()[vectors][:, pairs].multiply(signs)
        other.dual_coef_ = to_libsvm(weights, other.n_support_)
        other.intercept_ = signs * self.intercept_[pairs]
        if len(self.probA_):
            other.probA_, other.probB_ = self.probA_[pairs], signs * self.probB_[pairs]
        return other

    def _winners(self, values: Floats) -> Indices:
        # A value of exactly 0 votes for the class that comes later in the file.
        first, second = np.argsort(self.file_order_)[
            np.array(np.triu_indices(len(self.classes_), 1))
        ]
        values = np.where(values == 0, (first > second) * np.finfo(float).tiny, values)
        if self.break_ties or len(self.classes_) == 2:
            return super()._winners(values)
        won = votes.class_scores(values, len(self.classes_)).round()
        return self.file_order_[won[:, self.file_order_].argmax(axis=1)]


class LibsvmSVC(LibsvmVoter, SVC):
    """A `c_svc`."""


class LibsvmNuSVC(LibsvmVoter, NuSVC):
    """A `nu_svc`."""


class LibsvmSVR(LibsvmMachine, SVR):
    """An `epsilon_svr`. After `-b 1`, `probA_` holds the scale of its errors' Laplace density."""


class LibsvmNuSVR(LibsvmMachine, NuSVR):
    """A `nu_svr`, with `probA_` as in `LibsvmSVR`."""


class LibsvmOneClassSVM(LibsvmMachine, OneClassSVM):
    """A `one_class`. After `-b 1`, `marks_` cut its decision values into steps of probability."""

    marks_: Floats

    @available_if(lambda machine: len(machine.marks_))
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of being an outlier, and of being normal."""
        steps = np.searchsorted(self.marks_, self.decision_function(X), side="right")
        normal = np.clip(steps / len(self.marks_), _EXTREME_PROBABILITY, 1 - _EXTREME_PROBABILITY)
        return np.column_stack([1 - normal, normal])


def with_rest_as_norm(X: Matrix, width: int) -> Matrix:
    """The first `width` features, and then one more: the norm of all the others.

    Against vectors that have only those first ones, every kernel gives what it gives for X.
    """
    if not sparse.issparse(X):
        return np.column_stack([X[:, :width], np.linalg.norm(X[:, width:], axis=1)])
    X = _widened(X, max(width, X.shape[1]))
    norms = np.sqrt(X[:, width:].power(2).sum(axis=1))
    return sparse.hstack([X[:, :width], sparse.csr_array(norms[:, None])], format="csr")


def _widened(X: Matrix, width: int) -> Matrix:
    return sparse.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], width))
