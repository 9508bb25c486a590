"""`SVC`: scikit-learn's estimator, on fewfit's solver."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from fewfit.common import labels
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import FLOAT_MATRIX, check_choice, draw_seed
from fewfit.compute.kernels import KINDS, Kernel
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.threads import ThreadPool, workers
from fewfit.svm import calibration, votes
from fewfit.svm.decision import Expansion, Plane, from_libsvm, in_chunks, to_libsvm
from fewfit.svm.pairs import Machines
from fewfit.svm.solver import Limits
from fewfit.svm.training import train

# Kept outside the estimators, so that predicting changes none and pickles stay small.
_PREPARED: WeakKeyDictionary["SVC", tuple[Floats, Any, Expansion | Plane]] = WeakKeyDictionary()


def _gives_probabilities(svc: "SVC") -> bool:
    if not svc.probability:
        raise AttributeError("Probabilities need SVC(probability=True).")
    return True


class SVC(ClassifierMixin, BaseEstimator):
    """An exact support vector classifier that replaces `sklearn.svm.SVC`.

    Parameters and fitted attributes are scikit-learn's, with these differences.

    Parameters
    ----------
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"}
        A callable is refused: pass its matrix as "precomputed".
    shrinking, cache_size, verbose
        Accepted and ignored.
    max_iter : int
        SMO steps for each pair of classes. At -1, the larger of 2,000,000 and 1,000 a row.
    probability : bool
        Calibrate by 5-fold cross-validation. `predict` stays the arg-max of `predict_proba`.
    n_jobs : int
        Threads; -1 uses all that the process may.

    Attributes
    ----------
    gamma_ : float
        The γ that was used.
    kkt_violation_ : ndarray of shape (n_pairs,)
        How far each pair's solution is from optimal; at most `tol` once converged.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the SVM of each pair of classes. A row's bound is C times its weights."""
        self._check_parameters()
        refuse_lazy(X, "SVC")
        X, y = validate_data(self, X, y, order="C", **FLOAT_MATRIX)
        if self.kernel == "precomputed":
            if sparse.issparse(X) or X.shape[0] != X.shape[1]:
                raise ValueError("A precomputed kernel must be a square array, and not sparse.")
            X = np.require(X, np.float64, "W")
        classes, codes = labels.encode_labels(y)
        weights = labels.check_weights(sample_weight, codes)
        self.class_weight_ = np.ones(len(classes))
        if self.class_weight is not None:
            self.class_weight_ = compute_class_weight(self.class_weight, classes=classes, y=y)
        weights = weights * self.class_weight_[codes]
        labels.check_weighted_classes(weights, codes)
        self.classes_, self.gamma_ = classes, self._resolve_gamma(X)
        with workers(self.n_jobs) as pool:
            slope = self._calibrate(X, codes, weights, pool) if self.probability else None
            self._adopt(self._train(X, codes, weights, pool), X, codes, slope)
        if self.fit_status_:
            warnings.warn(
                f"The solver stopped at a KKT violation of {self.kkt_violation_.max():.2g}, above "
                f"tol={self.tol:g}. Scale the features, lower C or raise max_iter.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: Any) -> Floats:
        """Signed distances, shaped as `decision_function_shape` says."""
        X, n_classes = self._check_features(X), len(self.classes_)
        if self.decision_function_shape == "ovo" and n_classes > 2:
            return self._decide(X, lambda values: values)
        return self._decide(X, lambda values: votes.class_scores(values, n_classes))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that wins the most pairs."""
        X = self._check_features(X)
        return self.classes_[self._decide(X, self._winners, signs_only=not self.break_ties)]

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, in the order of `classes_`."""
        X = self._check_features(X)
        if not len(self.probA_):
            raise ValueError("This SVC was fitted without probability=True; fit it again.")
        return self._decide(
            X,
            lambda values: calibration.probabilities(
                -self.probA_ * values, self._winners(values), len(self.classes_)
            ),
        )

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def coef_(self) -> Matrix:
        """Each pair's weights on the features, for the linear kernel."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        vectors = self.support_vectors_
        if not sparse.issparse(vectors) and len(vectors):
            vectors = vectors - vectors[0]  # Σβ is zero only to rounding, which far data magnifies
        return from_libsvm(self.dual_coef_, self.n_support_).T @ vectors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _check_parameters(self) -> None:
        if callable(self.kernel):
            raise ValueError(
                "A callable kernel is not supported: pass its matrix with kernel='precomputed'."
            )
        check_choice("kernel", self.kernel, (*KINDS, "precomputed"))
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        for name in ("C", "tol"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and float(value) > 0):
                raise ValueError(f"{name} must be a positive number, got {value!r}.")
        is_number = isinstance(self.gamma, Real) and 0 <= float(self.gamma) < math.inf
        if not is_number and self.gamma not in ("scale", "auto"):
            raise ValueError(f"gamma must be 'scale', 'auto' or a number ≥ 0, got {self.gamma!r}.")
        check_scalar(self.degree, "degree", Integral, min_val=0)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=-1)
        check_scalar(self.coef0, "coef0", Real)

    def _check_features(self, X: Any) -> Matrix:
        check_is_fitted(self, "support_")
        refuse_lazy(X, "SVC")
        return validate_data(self, X, reset=False, order="C", **FLOAT_MATRIX)

    def _resolve_gamma(self, X: Matrix) -> float:
        if self.gamma != "scale":
            return 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)
        if sparse.issparse(X):
            variance = X.multiply(X).mean(dtype=float) - X.mean(dtype=float) ** 2
        else:
            variance = X.var(dtype=float)
        return float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0

    def _kernel(self) -> Kernel:
        return Kernel(KINDS.index(self.kernel), self.gamma_, float(self.coef0), int(self.degree))

    def _train(self, X: Matrix, codes: Indices, weights: Floats, pool: ThreadPool) -> Machines:
        limits = Limits(float(self.tol), None if self.max_iter == -1 else int(self.max_iter))
        function = None if self.kernel == "precomputed" else self._kernel()
        return train(function, X, codes, weights * min(self.C, 1e300), limits, pool)

    def _calibrate(self, X: Matrix, codes: Indices, weights: Floats, pool: ThreadPool) -> float:
        """The sigmoid's slope, from 5-fold cross-validation. Leaves the last fold's model."""
        rng = np.random.default_rng(draw_seed(self.random_state))
        counted = np.flatnonzero(weights)
        folds = np.full(len(codes), -1)
        folds[counted] = labels.stratified_folds(codes[counted], 5, rng)
        own, signs = (table[codes] for table in calibration.own_pairs(len(self.classes_)))
        margins = np.zeros(own.shape)
        for fold in np.unique(folds[folds >= 0]):
            held = folds == fold
            self._adopt(self._train(X, codes, weights * ~held, pool), X, codes, None)
            values = self._decide(X[held], lambda values: values)
            margins[held] = np.take_along_axis(values, own[held], axis=1) * signs[held]
        repeated = np.repeat(weights, own.shape[1])
        return calibration.fit_sigmoid(margins.ravel(), np.zeros(margins.size), repeated)[0]

    def _adopt(self, machines: Machines, X: Matrix, codes: Indices, slope: float | None) -> None:
        """Set the fitted attributes, in scikit-learn's layout, from machines on the rows of X."""
        n_classes, support = len(self.classes_), machines.support
        support = support[np.argsort(codes[support], kind="stable")]
        self.support_ = support.astype(np.int32)
        precomputed = self.kernel == "precomputed"
        self.support_vectors_ = np.empty((0, 0)) if precomputed else X[support].astype(float)
        self.n_support_ = np.bincount(codes[support], minlength=n_classes).astype(np.int32)
        self.dual_coef_ = self._sign * to_libsvm(
            machines.weights[support], codes[support], n_classes
        )
        self.intercept_ = self._sign * machines.intercepts
        self.probA_ = np.empty(0) if slope is None else np.full(len(self.intercept_), -slope)
        self.probB_ = np.zeros_like(self.probA_)
        self.kkt_violation_ = np.maximum(machines.violations, 0)
        self.fit_status_ = int(self.kkt_violation_.max() > self.tol)
        self.n_iter_, self.shape_fit_ = machines.steps, X.shape

    @property
    def _sign(self) -> int:
        """With two classes, scikit-learn makes the second one positive; LIBSVM, the first."""
        return -1 if len(self.classes_) == 2 else 1

    def _winners(self, values: Floats) -> Indices:
        if self.break_ties and len(self.classes_) > 2:
            return votes.class_scores(values, len(self.classes_)).argmax(axis=1)
        return votes.winners(values, len(self.classes_))

    def _decide(
        self,
        X: Matrix,
        finish: Callable[[Floats], NDArray[Any]],
        signs_only: bool = False,
    ) -> NDArray[Any]:
        """`finish` of the pairs' decision values for X, a chunk of rows at a time."""
        model = self._prepared()
        with workers(self.n_jobs) as pool:
            return in_chunks(
                lambda chunk: finish(model.decide(chunk, signs_only, pool)),
                X,
                len(self.intercept_),
                pool,
            )

    def _prepared(self) -> Expansion | Plane:
        """The model in the form that predicts, kept for as long as it describes this fit."""
        settings = self.kernel, self.gamma_, self.coef0, self.degree, self.intercept_.tobytes()
        kept = _PREPARED.get(self)
        if kept and kept[0] is self.dual_coef_ and kept[1] == settings:
            return kept[2]
        weights = from_libsvm(self._sign * self.dual_coef_, self.n_support_)
        intercepts = self._sign * self.intercept_
        model: Expansion | Plane
        if self.kernel == "linear":
            model = Plane(slice(None), self._sign * self.coef_.T, intercepts)
        elif self.kernel == "precomputed" or not len(self.support_):
            model = Plane(self.support_, weights, intercepts)
        else:
            model = Expansion(self._kernel(), self.support_vectors_, weights, intercepts)
        _PREPARED[self] = self.dual_coef_, settings, model
        return model


def adopt(
    svc: SVC,
    machines: Machines,
    X: Matrix,
    codes: Indices,
    classes: NDArray[Any],
    slope: float,
) -> SVC:
    """Make `svc`, whose γ is a number, the fitted model of machines that were trained elsewhere."""
    svc.classes_, svc.gamma_, svc.n_features_in_ = classes, float(svc.gamma), X.shape[1]
    svc.class_weight_ = np.ones(len(classes))
    svc._adopt(machines, X, codes, slope)
    return svc
