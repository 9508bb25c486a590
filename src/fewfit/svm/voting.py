"""What `SVC` and `NuSVC` share: a machine for each pair of classes, their vote, probabilities."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if

from fewfit.common import labels
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import check_choice, draw_seed
from fewfit.common.messages import InputError
from fewfit.compute.threads import ThreadPool, workers
from fewfit.svm import calibration, votes
from fewfit.svm.base import KernelMachine
from fewfit.svm.decision import from_libsvm, to_libsvm
from fewfit.svm.pairs import Machines

_FOLDS = 5


def _wants_probabilities(model: "VotingMachine") -> bool:
    """scikit-learn's default for `probability` is the word "deprecated", which means False."""
    return bool(model.probability) and model.probability != "deprecated"


def _gives_probabilities(model: "VotingMachine") -> bool:
    if not _wants_probabilities(model):
        raise AttributeError(f"Probabilities need {type(model).__name__}(probability=True).")
    return True


@dataclass(eq=False, repr=False, kw_only=True)
class VotingMachine(ClassifierMixin, KernelMachine):
    """A one-against-one classifier."""

    probability: bool | str = False
    class_weight: dict[Any, float] | str | None = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the SVM of each pair of classes. A row's weights multiply its bound."""
        with self._fitting(), workers(self.n_jobs) as threads:
            X, y = self._check_training_data(X, y)
            self.classes_, codes = labels.encode_labels(y)
            self.class_weight_ = np.ones(len(self.classes_))
            if self.class_weight is not None:
                self.class_weight_ = compute_class_weight(
                    self.class_weight, classes=self.classes_, y=y
                )
            weights = self._row_weights(labels.check_weights(sample_weight, codes), codes)
            labels.check_weighted_classes(weights, codes)
            self._adopt_pairs(self._train(X, codes, weights, threads), X, codes)
            if _wants_probabilities(self):
                self._set_sigmoid(*self._calibrate(X, codes, weights, threads))
        return self

    def decision_function(self, X: Any) -> Floats:
        """Signed distances, shaped as `decision_function_shape` says."""
        X, n_classes = self._check_features(X), len(self.classes_)
        if self.decision_function_shape == "ovo" and n_classes > 2:
            return self._decide_pairs(X, lambda values: values)
        return self._decide_pairs(X, lambda values: votes.class_scores(values, n_classes))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class that wins the most pairs."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'.")
        X = self._check_features(X)
        return self.classes_[self._decide_pairs(X, self._winners, signs_only=not self.break_ties)]

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, in the order of `classes_`."""
        X, n_classes = self._check_features(X), len(self.classes_)
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False; fit again."
            )

        def finish(values: Floats) -> Floats:
            favoured = None if self.probB_.any() else self._winners(values)
            logits = -(self.probA_ * values + self.probB_)
            return calibration.probabilities(logits, favoured, n_classes)

        return self._decide_pairs(X, finish)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @abstractmethod
    def _train(self, X: Matrix, codes: Indices, weights: Floats, threads: ThreadPool) -> Machines:
        """The pairs' machines."""

    def _row_weights(self, sample_weight: Floats, codes: Indices) -> Floats:
        return sample_weight * self.class_weight_[codes]

    def _fold_weights(self, weights: Floats, codes: Indices, held: NDArray[np.bool_]) -> Floats:
        return weights * ~held

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))

    def _calibrate(
        self, X: Matrix, codes: Indices, weights: Floats, threads: ThreadPool
    ) -> tuple[float, Floats]:
        """The sigmoid's slope and each pair's offset, from cross-validated decision values."""
        rng = np.random.default_rng(draw_seed(self.random_state))
        counted = np.flatnonzero(weights)
        folds = np.full(len(codes), -1)
        folds[counted] = labels.stratified_folds(codes[counted], _FOLDS, rng)
        own, signs = calibration.own_pairs(len(self.classes_))
        own, signs = own[codes], signs[codes]
        margins, model = np.zeros(own.shape), clone(self)
        model.classes_, model.gamma_ = self.classes_, self.gamma_
        for fold in np.unique(folds[folds >= 0]):
            held = np.flatnonzero(folds == fold)
            kept = self._fold_weights(weights, codes, folds == fold)
            model._adopt_pairs(self._train(X, codes, kept, threads), X, codes)
            values = model._decide_pairs(X[held], lambda values: values)
            margins[held] = np.take_along_axis(values, own[held], axis=1) * signs[held]
        counts = np.bincount(codes[counted], minlength=len(self.classes_))
        tilts = calibration.weight_tilts(np.bincount(codes, weights) / np.maximum(counts, 1))
        # As in LIBSVM, every held-out value counts once, whatever its row's weight.
        held_out, leanings = margins[counted].ravel(), (tilts[own] * signs)[counted].ravel()
        slope, offset = calibration.fit_platt(held_out, leanings, np.ones(len(held_out)))
        return slope, offset * tilts

    def _adopt_pairs(self, machines: Machines, X: Matrix, codes: Indices) -> None:
        """`_adopt`, with the support vectors sorted by class, and no probabilities."""
        n_classes, support = len(self.classes_), machines.support
        support = support[np.argsort(codes[support], kind="stable")]
        self.n_support_ = np.bincount(codes[support], minlength=n_classes).astype(np.int32)
        self._adopt(machines, X, support)
        self.probA_, self.probB_ = np.empty(0), np.empty(0)

    def _adopt_coefficients(self, machines: Machines, support: Indices) -> None:
        table = to_libsvm(machines.weights[support], self.n_support_)
        self.dual_coef_, self.intercept_ = self._sign * table, self._sign * machines.intercepts
        self.n_iter_ = machines.steps

    def _set_sigmoid(self, slope: float, offsets: Floats) -> None:
        """LIBSVM's form: a pair's first class has probability 1 / (1 + exp(A · f + B))."""
        zeros = np.zeros(len(self.intercept_))
        self.probA_, self.probB_ = zeros - slope, zeros - offsets

    def _weights(self) -> Matrix:
        return from_libsvm(self.dual_coef_, self.n_support_)

    @property
    def _sign(self) -> int:
        """With two classes, scikit-learn makes the second one positive; LIBSVM, the first."""
        return -1 if len(self.classes_) == 2 else 1

    def _decide_pairs(
        self, X: Matrix, finish: Callable[[Floats], NDArray[Any]], signs_only: bool = False
    ) -> NDArray[Any]:
        """`_decide`, on values that are positive for a pair's first class."""
        if self._sign > 0:
            return self._decide(X, finish, signs_only)
        return self._decide(X, lambda values: finish(-values), signs_only)

    def _winners(self, values: Floats) -> Indices:
        if self.break_ties and len(self.classes_) > 2:
            return votes.class_scores(values, len(self.classes_)).argmax(axis=1)
        return votes.winners(values, len(self.classes_))
