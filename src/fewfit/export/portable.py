"""What an export needs of a model: its encoders, one affine scaling, and one estimator."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from fewfit.common.arrays import Floats, Indices
from fewfit.common.messages import InputError, parameter
from fewfit.compute.scaling import Scaler
from fewfit.export.recipes import Recipes, recipes_of
from fewfit.gp import GPClassifier, GPRegressor
from fewfit.models import AutoClassifier, AutoModel
from fewfit.models.repeats import Repeats
from fewfit.multilevel import MultilevelSVC
from fewfit.svm import OneClassSVM
from fewfit.svm.base import KernelMachine
from fewfit.svm.imported import LibsvmMachine, LibsvmVoter
from fewfit.svm.voting import VotingMachine
from fewfit.tables import TableEncoder


@dataclass(frozen=True, eq=False)
class Portable:
    """An SVM or a Gaussian process on (features - offset) / scale."""

    estimator: Any
    labels: list[str]  # of its classes; none for amounts
    columns: Indices  # the positions in `labels` of the model's own classes, in its order
    recipes: Recipes
    offset: Floats
    scale: Floats
    first_index: int  # of the features in a LIBSVM file
    gives_probabilities: bool  # whether the model promises those of the population
    decision_weights: Floats | None  # the label is the arg-max of these times the probabilities
    repeats: Repeats | None

    @property
    def is_scaled(self) -> bool:
        return bool(self.offset.any() or np.any(self.scale != 1))


def portable(model: Any) -> Portable:
    """Flatten a fitted model. A step that is not known here is refused, never skipped."""
    *steps, estimator = _steps(model)
    is_svm = isinstance(estimator, KernelMachine) and estimator.kernel != "precomputed"
    is_known = is_svm or isinstance(estimator, GPClassifier | GPRegressor)
    if not (is_known and hasattr(estimator, "n_features_in_")):
        raise InputError(
            "Only a Gaussian process, or a trained SVM with a kernel of its own, can be exported; "
            f"train with {parameter('method', 'svm')}."
        )
    if isinstance(estimator, LibsvmVoter):  # a runtime gives a tied vote to the first class
        estimator = estimator.reordered(estimator.file_order_)
    encoders = steps.pop(0) if steps and isinstance(steps[0], list) else []
    recipes = recipes_of(encoders, estimator.n_features_in_)
    offset, scale = recipes.offsets, recipes.scales
    for step in steps:
        if type(step) is not Scaler:
            _refuse(step[0] if isinstance(step, list) else step)
        offset, scale = offset + scale * step.offset_, scale * step.scale_
    last = _last_of(model)
    labels, weights, is_auto = _labels(estimator), None, False
    places = np.arange(len(labels))
    if isinstance(last, AutoClassifier):
        places, is_auto = last.places_[estimator.classes_], last.method == "auto"
        labels = [last.classes[at] for at in places]
        weights = None if last.decision_weights_ is None else last.decision_weights_[places]
    return Portable(
        estimator,
        labels,
        places.argsort(),
        recipes,
        offset,
        scale,
        _first_index(encoders, estimator),
        isinstance(estimator, GPClassifier) or is_auto,
        weights,
        last.repeats_ if isinstance(last, AutoModel) else None,
    )


def svm_terms(svm: KernelMachine) -> tuple[Floats, Floats]:
    """An SVM's coefficients and rho, in LIBSVM's signs: f = Σ coefficient · kernel - rho.

    The pair (i, j), i < j, votes for i if f > 0. `coefficients[j - 1]` weighs the vectors of class
    i in that pair, and `coefficients[i]` those of class j.
    """
    sign = -1.0 if isinstance(svm, VotingMachine) and len(svm.classes_) == 2 else 1.0
    return sign * svm.dual_coef_, -sign * svm.intercept_


def _steps(model: Any) -> list[Any]:
    """What a row passes through, in order. A list stands for encoders side by side."""
    if isinstance(model, Pipeline):
        used = (step for _, step in model.steps if step not in (None, "passthrough"))
        *before, last = used
        if composite := [step for step in before if isinstance(step, AutoModel)]:
            _refuse(composite[0])
        return [inner for step in (*before, last) for inner in _steps(step)]
    if isinstance(model, AutoModel) and hasattr(model, "estimator_"):
        return [*model.transform_.steps, *_steps(model.estimator_)]
    if isinstance(model, MultilevelSVC) and hasattr(model, "svc_"):
        return [model.scaler_, model.svc_]
    return [[model]] if isinstance(model, TableEncoder) else [model]


def _last_of(model: Any) -> Any:
    return _last_of(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def _labels(estimator: Any) -> list[str]:
    if isinstance(estimator, OneClassSVM):
        return ["1", "-1"]
    return list(map(str, getattr(estimator, "classes_", ())))


def _first_index(encoders: list[Any], estimator: Any) -> int:
    """That of the LIBSVM file that the model came from, if it did. Otherwise 1."""
    if isinstance(estimator, LibsvmMachine):
        return estimator.first_index_
    is_sparse = sparse.issparse(getattr(estimator, "support_vectors_", None))
    return getattr(encoders[0], "first_index_", 1) if is_sparse and encoders else 1


def _refuse(step: Any) -> NoReturn:
    raise InputError(
        f"An export cannot repeat the step {type(step).__name__} at its place in this model; "
        "export the estimator after it alone."
    )
