"""What the five estimators share: kernel parameters, fitted attributes and decision values."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import (
    FLOAT_MATRIX,
    check_choice,
    check_count,
    unchanged_on_failure,
    validate_numbers,
)
from fewfit.common.messages import InputError, parameter
from fewfit.compute.kernels import KINDS, Kernel
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.threads import workers
from fewfit.svm.decision import Expansion, Plane, in_chunks
from fewfit.svm.pairs import Machines
from fewfit.svm.solver import Limits

LARGEST_C = 1e300  # stands for infinity, and leaves room for weights and sums

# Kept outside the estimators, so that predicting changes none and pickles stay small.
_PREPARED: WeakKeyDictionary["KernelMachine", tuple[Floats, Any, Expansion | Plane]]
_PREPARED = WeakKeyDictionary()


@dataclass(eq=False, repr=False, kw_only=True)
class KernelMachine(BaseEstimator):
    """An estimator that decides by Σ dual_coef_ · K(support_vectors_, x) + intercept_."""

    kernel: str = "rbf"
    degree: int = 3
    gamma: str | float = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool = False
    max_iter: int = -1
    n_jobs: int | None = -1

    _sums_to_zero = True  # whether the dual holds Σβ = 0

    @property
    def coef_(self) -> Matrix:
        """The weights on the features, for the linear kernel. Read-only, being derived."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        vectors = self.support_vectors_
        if self._sums_to_zero and not sparse.issparse(vectors) and len(vectors):
            vectors = vectors - vectors[0]  # Σβ is zero only to rounding, which far data magnifies
        coef = self._weights().T @ vectors
        coef = sparse.csr_array(coef) if sparse.issparse(coef) else coef
        (coef.data if sparse.issparse(coef) else coef).flags.writeable = False
        return coef

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Check the parameters first, and the certificate last. A failed fit changes nothing."""
        self._check_parameters()
        with unchanged_on_failure(self):
            yield
        if self.fit_status_:
            cure = "lower " + parameter("C") if hasattr(self, "C") else "raise " + parameter("nu")
            warnings.warn(
                f"The solver stopped at a KKT violation of {self.kkt_violation_.max():.2g}, above "
                f"tol={self.tol:g}. Scale the features, {cure} or raise max_iter.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _check_parameters(self) -> None:
        if callable(self.kernel):
            raise InputError(
                "A callable kernel is not supported: pass its matrix with kernel='precomputed'."
            )
        check_choice("kernel", self.kernel, (*KINDS, "precomputed"))
        for name, (wanted, holds) in _NUMBERS.items():
            value = getattr(self, name, 1)
            if not (isinstance(value, Real) and holds(float(value))):
                raise InputError(f"{name} must be {wanted}, got {value!r}.")
        is_number = isinstance(self.gamma, Real) and 0 <= float(self.gamma) < math.inf
        if not is_number and self.gamma not in ("scale", "auto"):
            raise InputError(f"gamma must be 'scale', 'auto' or a number ≥ 0, got {self.gamma!r}.")
        check_count("degree", self.degree, least=0)
        check_count("max_iter", self.max_iter, least=-1)

    def _check_training_data(self, X: Any, y: Any, **options: Any) -> tuple[Matrix, Any]:
        """X and y as arrays. Sets `gamma_` and the attributes that describe X."""
        refuse_lazy(X, type(self).__name__)
        checked = validate_numbers(self, X, y, order="C", **FLOAT_MATRIX, **options)
        X, y = checked if isinstance(checked, tuple) else (checked, None)
        if self.kernel == "precomputed":
            if sparse.issparse(X) or X.shape[0] != X.shape[1]:
                raise InputError("A precomputed kernel must be a square array, and not sparse.")
            X = np.require(X, np.float64, "W")
        self.gamma_ = self._resolve_gamma(X)
        return X, y

    def _check_features(self, X: Any) -> Matrix:
        check_is_fitted(self, "support_")
        refuse_lazy(X, type(self).__name__)
        return validate_numbers(self, X, reset=False, order="C", **FLOAT_MATRIX)

    def _resolve_gamma(self, X: Matrix) -> float:
        if self.gamma != "scale":
            return 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            if sparse.issparse(X):
                X = X.astype(float, copy=False)
                variance = X.multiply(X).mean() - X.mean() ** 2
            else:
                variance = X.var(dtype=float)
            gamma = float(1 / (X.shape[1] * variance))
        if 0 < gamma < math.inf:
            return gamma
        if self.kernel in ("linear", "precomputed") or X.max() == X.min():
            return 1.0
        raise InputError(
            "The features' variance is beyond the range of floating point, so gamma='scale' has "
            "no value; scale the features."
        )

    def _kernel(self) -> Kernel | None:
        """The kernel function, or None if its matrix is given."""
        if self.kernel == "precomputed":
            return None
        return Kernel(KINDS.index(self.kernel), self.gamma_, float(self.coef0), int(self.degree))

    def _limits(self) -> Limits:
        return Limits(float(self.tol), None if self.max_iter == -1 else int(self.max_iter))

    def _adopt(self, machines: Machines, X: Matrix, support: Indices | None = None) -> None:
        """Set the fitted attributes, in scikit-learn's layout, from machines on the rows of X."""
        support = machines.support if support is None else support
        self.support_ = support.astype(np.int32)
        precomputed = self.kernel == "precomputed"
        self.support_vectors_ = np.empty((0, 0)) if precomputed else X[support].astype(float)
        self.kkt_violation_ = np.maximum(machines.violations, 0)
        self.fit_status_ = int(not self.kkt_violation_.max() <= self.tol)
        self.intercept_, self.shape_fit_ = machines.intercepts, X.shape
        self._adopt_coefficients(machines, support)

    def _adopt_coefficients(self, machines: Machines, support: Indices) -> None:
        self.dual_coef_ = machines.weights[support].toarray().T
        self.n_support_ = np.array([len(support)], np.int32)
        self.n_iter_: Any = int(machines.steps[0])

    def _weights(self) -> Matrix:
        """`dual_coef_` as a CSR matrix: a line for each vector, a column for each intercept."""
        return sparse.csr_array(self.dual_coef_.T)

    def _decide(
        self, X: Matrix, finish: Callable[[Floats], NDArray[Any]], signs_only: bool = False
    ) -> NDArray[Any]:
        """`finish` of the decision values for X, a chunk of rows at a time."""
        model = self._prepared()
        with workers(self.n_jobs) as threads:
            return in_chunks(
                lambda chunk: finish(model.decide(chunk, signs_only, threads)),
                X,
                len(self.intercept_),
                threads,
            )

    def _prepared(self) -> Expansion | Plane:
        """The model in the form that predicts, kept for as long as it describes this fit."""
        function, intercepts = self._kernel(), self.intercept_.copy()
        settings, kept = (function, intercepts.tobytes()), _PREPARED.get(self)
        if kept and kept[0] is self.dual_coef_ and kept[1] == settings:
            return kept[2]
        if not self.n_support_.sum() == len(self.support_) == self.dual_coef_.shape[1]:
            raise InputError(f"The internal representation of {type(self).__name__} was altered.")
        model: Expansion | Plane
        if self.kernel == "linear":
            model = Plane(slice(None), self.coef_.T, intercepts)
        elif function is None or not len(self.support_):
            model = Plane(self.support_, self._weights(), intercepts)
        else:
            model = Expansion(function, self.support_vectors_, self._weights(), intercepts)
        _PREPARED[self] = self.dual_coef_, settings, model
        return model


_NUMBERS: dict[str, tuple[str, Callable[[float], bool]]] = {
    "C": ("a positive number", lambda value: value > 0),
    "tol": ("a positive number", lambda value: value > 0),
    "nu": ("a number above 0 and at most 1", lambda value: 0 < value <= 1),
    "epsilon": ("a finite number ≥ 0", lambda value: 0 <= value < math.inf),
    "coef0": ("a finite number", math.isfinite),
}
