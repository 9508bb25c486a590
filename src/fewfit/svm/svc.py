"""`SVC` and `NuSVC`: scikit-learn's classifiers, on fewfit's solver."""

import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.threads import ThreadPool
from fewfit.svm.base import LARGEST_C
from fewfit.svm.formulations import nu_classification
from fewfit.svm.pairs import Machines
from fewfit.svm.training import train
from fewfit.svm.voting import VotingMachine


@dataclass(eq=False, repr=False, kw_only=True)
class SVC(VotingMachine):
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
        Calibrate by 5-fold cross-validation. Unless the classes are weighted unequally, `predict`
        is the arg-max of `predict_proba`.
    n_jobs : int
        Threads; -1 uses all that the process may.

    Attributes
    ----------
    gamma_ : float
        The γ that was used.
    kkt_violation_ : ndarray of shape (n_pairs,)
        A bound on how far each pair's solution is from optimal; at most `tol` once converged.
    """

    C: float = field(default=1.0, kw_only=False)

    def _train(self, X: Matrix, codes: Indices, weights: Floats, threads: ThreadPool) -> Machines:
        bounds = weights * min(self.C, LARGEST_C)
        return train(self._kernel(), X, codes, bounds, self._limits(), threads)


@dataclass(eq=False, repr=False, kw_only=True)
class NuSVC(VotingMachine):
    """An exact ν-support vector classifier that replaces `sklearn.svm.NuSVC`.

    It differs from scikit-learn's as `fewfit.SVC` does. As there, `class_weight` has no effect.
    `kkt_violation_` is in the units of the decision function, so a narrow margin is solved more
    closely than LIBSVM solves it.
    """

    nu: float = 0.5

    def _train(self, X: Matrix, codes: Indices, weights: Floats, threads: ThreadPool) -> Machines:
        """Solve with bounds of 1, and then rescale so that each pair's margin is 1."""
        formulation = partial(nu_classification, n_classes=len(self.classes_), nu=float(self.nu))
        limits = self._limits()._replace(per_margin=True)
        machines = train(self._kernel(), X, codes, weights, limits, threads, formulation)
        # Classes that overlap by more than ν leave no margin: a violation of 1, at any scale.
        found = machines.margins > np.maximum(machines.violations, 1e-150)
        scales = np.where(found, machines.margins, 1.0)
        machines.weights.data /= scales[machines.weights.indices]
        return machines._replace(
            intercepts=machines.intercepts / scales,
            violations=np.where(
                found, machines.violations / scales, 1 + machines.violations.clip(0)
            ),
        )

    def _row_weights(self, sample_weight: Floats, codes: Indices) -> Floats:
        if self.class_weight is not None:
            warnings.warn(
                "class_weight has no effect on NuSVC, as in scikit-learn; use sample_weight.",
                stacklevel=3,
            )
        return sample_weight

    def _fold_weights(self, weights: Floats, codes: Indices, held: NDArray[np.bool_]) -> Floats:
        """Each class keeps its total weight, so that ν is as feasible as with all rows."""
        kept = weights * ~held
        return kept * (np.bincount(codes, weights) / np.bincount(codes, kept))[codes]


def adopt(
    svc: SVC,
    machines: Machines,
    X: Matrix,
    codes: Indices,
    classes: NDArray[Any],
    slope: float,
    offsets: Floats,
) -> SVC:
    """Make `svc`, whose γ is a number, the fitted model of machines that were trained elsewhere."""
    svc.classes_, svc.gamma_, svc.n_features_in_ = classes, float(svc.gamma), X.shape[1]
    svc.class_weight_ = np.ones(len(classes))
    svc._adopt_pairs(machines, X, codes)
    svc._set_sigmoid(slope, offsets)
    return svc
