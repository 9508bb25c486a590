"""`SVR` and `NuSVR`: scikit-learn's regressors, on fewfit's solver."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from fewfit.common.arrays import Floats
from fewfit.common.labels import check_weights
from fewfit.compute.threads import workers
from fewfit.svm.base import LARGEST_C, KernelMachine
from fewfit.svm.formulations import nu_regression, regression
from fewfit.svm.training import Formulation, train


@dataclass(eq=False, repr=False, kw_only=True)
class RegressionMachine(RegressorMixin, KernelMachine):
    """A regressor whose errors cost nothing within a tube, and C a unit beyond it."""

    C: float = 1.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the SVM. A row's bound is C times its weight."""
        with self._fitting(), workers(self.n_jobs) as threads:
            X, y = self._check_training_data(X, y, y_numeric=True)
            targets, codes = np.unique(y.astype(float), return_inverse=True)
            bounds = check_weights(sample_weight, codes) * min(self.C, LARGEST_C)
            # The intercept takes up any offset of the targets, which would only cost precision.
            centre = np.median(y[bounds > 0])
            formulation = self._formulation(targets - centre)
            machines = train(self._kernel(), X, codes, bounds, self._limits(), threads, formulation)
            self._adopt(machines._replace(intercepts=machines.intercepts + centre), X)
        return self

    def predict(self, X: Any) -> Floats:
        """The estimated target of each row."""
        return self._decide(self._check_features(X), lambda values: values[:, 0])

    @abstractmethod
    def _formulation(self, targets: Floats) -> Formulation:
        """The problem for rows whose codes are positions in `targets`."""


@dataclass(eq=False, repr=False, kw_only=True)
class SVR(RegressionMachine):
    """An exact ε-support vector regressor that replaces `sklearn.svm.SVR`.

    It differs from scikit-learn's as `fewfit.SVC` does. `kkt_violation_` has one value, in the
    units of the target.
    """

    epsilon: float = 0.1

    def _formulation(self, targets: Floats) -> Formulation:
        return partial(regression, targets=targets, epsilon=float(self.epsilon))


@dataclass(eq=False, repr=False, kw_only=True)
class NuSVR(RegressionMachine):
    """An exact ν-support vector regressor that replaces `sklearn.svm.NuSVR`.

    It differs from scikit-learn's as `fewfit.SVC` does. `kkt_violation_` has one value, in the
    units of the target.
    """

    nu: float = 0.5

    def _formulation(self, targets: Floats) -> Formulation:
        return partial(nu_regression, targets=targets, nu=float(self.nu))
