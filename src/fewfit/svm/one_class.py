"""`OneClassSVM`: scikit-learn's novelty detector, on fewfit's solver."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import check_weights
from fewfit.compute.threads import workers
from fewfit.svm.base import KernelMachine
from fewfit.svm.formulations import one_class
from fewfit.svm.training import train


@dataclass(eq=False, repr=False, kw_only=True)
class OneClassSVM(OutlierMixin, KernelMachine):
    """An exact one-class support vector machine that replaces `sklearn.svm.OneClassSVM`.

    It differs from scikit-learn's as `fewfit.SVC` does. `kkt_violation_` has one value.
    """

    nu: float = 0.5

    _sums_to_zero = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find a boundary that leaves out at most ν of the rows' weight. `y` is ignored."""
        with self._fitting(), workers(self.n_jobs) as threads:
            X = self._check_training_data(X, "no_validation")[0]
            codes = np.zeros(X.shape[0], np.int64)
            machines = train(
                self._kernel(),
                X,
                codes,
                check_weights(sample_weight, codes),
                self._limits(),
                threads,
                partial(one_class, nu=float(self.nu)),
                self._sums_to_zero,
            )
            self._adopt(machines, X)
        return self

    @property
    def offset_(self) -> Floats:
        """What `decision_function` takes from `score_samples`."""
        return -self.intercept_

    def decision_function(self, X: Any) -> Floats:
        """Signed distances from the boundary, positive inside it."""
        return self._decide(self._check_features(X), lambda values: values[:, 0])

    def score_samples(self, X: Any) -> Floats:
        """The kernel expansion without its intercept: the lower, the more unusual the row."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Indices:
        """1 for a row inside the boundary, and -1 for an outlier."""
        X = self._check_features(X)
        return self._decide(X, lambda values: np.where(values[:, 0] > 0, 1, -1), signs_only=True)
