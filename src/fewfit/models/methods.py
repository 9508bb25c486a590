"""The estimator behind each `method`, fitted to rows that are in the kernel's space already."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fewfit.common.checks import check_choice, draw_seed
from fewfit.common.messages import InputError, notify, parameter
from fewfit.compute.partitions import RowSource
from fewfit.datasets import TrainingSet
from fewfit.gp import GPClassifier, GPRegressor
from fewfit.models.choice import choose_method, wide_blocks
from fewfit.multilevel import MultilevelSVC
from fewfit.multilevel.scoring import Scoring, check_scoring
from fewfit.neighbors import KNNClassifier
from fewfit.svm import SVC

METHODS, REGRESSION_METHODS = ("auto", "gp", "svm", "knn"), ("auto", "gp")
_FIXED = ("C", "gamma", "kernel")


class Settings(NamedTuple):
    """A model's parameters that steer its estimator."""

    method: str
    time_limit: float | None
    n_jobs: int | None
    seed: int
    scoring: Scoring = "accuracy"
    effort: str = "auto"
    fixed: tuple[tuple[str, Any], ...] = ()  # those of C, gamma and kernel that were given


class Fitted(NamedTuple):
    estimator: Any
    method: str
    reason: str = ""  # why "auto" chose it


def check_classifier(model: Any) -> Settings:
    """The settings of an `AutoClassifier`, refused before any work if they make no sense."""
    check_choice("method", model.method, METHODS)
    check_choice("effort", model.effort, ("auto", "fast", "full"))
    check_scoring(model.scoring)
    fixed = tuple(
        (name, getattr(model, name)) for name in _FIXED if getattr(model, name) is not None
    )
    if fixed and model.method != "svm":
        raise InputError(
            f"{parameter(fixed[0][0])} is a setting of the SVM; "
            f"leave it out, or pass {parameter('method', 'svm')}."
        )
    return settings_of(model)._replace(scoring=model.scoring, effort=model.effort, fixed=fixed)


def settings_of(model: Any) -> Settings:
    """The settings that both kinds of model have."""
    seed = model.random_state
    seed = int(seed) if isinstance(seed, Integral) else draw_seed(seed)
    return Settings(model.method, model.time_limit, model.n_jobs, seed)


def check_distributable(settings: Settings) -> None:
    """Refuse settings that cannot run on rows in partitions."""
    choices = [
        *([("method", "knn")] if settings.method == "knn" else []),
        *([("effort", "full")] if settings.effort == "full" else []),
        *settings.fixed,
    ]
    if choices:
        raise InputError(
            f"{parameter(*choices[0])} needs all rows in one process; leave out it or --scheduler."
        )


def fit_classifier(settings: Settings, training: TrainingSet, picked: bool) -> Fitted:
    """A classifier whose classes are the values of `training.y`."""
    if isinstance(training.X, RowSource):
        check_distributable(settings)
    if settings.method == "knn":
        return Fitted(_neighbours(settings, training, picked), "knn")
    if settings.fixed:
        return Fitted(_fixed_svm(settings, training), "svm")
    if settings.method == "svm":
        return Fitted(tuned_svm(settings, training), "svm")
    method, reason = "gp", ""
    if settings.method == "auto":
        method, reason = choose_method(training, settings.seed, settings.n_jobs)
    if method == "svm":  # tuned for accuracy, its probabilities are those of the population
        return Fitted(tuned_svm(settings._replace(scoring="accuracy"), training), method, reason)
    return Fitted(gaussian_process(GPClassifier, settings, training), method, reason)


def fit_regressor(settings: Settings, training: TrainingSet) -> Fitted:
    return Fitted(gaussian_process(GPRegressor, settings, training), "gp")


def gaussian_process(
    kind: type[GPClassifier | GPRegressor], settings: Settings, training: TrainingSet
) -> Any:
    transform = training.transform
    return kind(
        time_limit=settings.time_limit, n_jobs=settings.n_jobs, random_state=settings.seed
    ).fit(
        training.X,
        training.y,
        training.weights,
        pool=training.pool,
        columns=transform.feature_columns,
        blocks=wide_blocks(transform.scaler_.blocks_),
    )


def tuned_svm(settings: Settings, training: TrainingSet) -> MultilevelSVC:
    svm = MultilevelSVC(
        effort=settings.effort,
        scoring=settings.scoring,
        scale=False,
        time_limit=settings.time_limit,
        n_jobs=settings.n_jobs,
        random_state=settings.seed,
    )
    return svm.fit(training.X, training.y, training.weights)


def _fixed_svm(settings: Settings, training: TrainingSet) -> SVC:
    """What is not given is as in LIBSVM: C = 1, γ = 1 / features, and no class weights."""
    given: dict[str, Any] = {"gamma": "auto"} | dict(settings.fixed)
    svm = SVC(**given, probability=True, n_jobs=settings.n_jobs, random_state=settings.seed)
    return svm.fit(training.X, training.y, training.weights)


def _neighbours(settings: Settings, training: TrainingSet, picked: bool) -> KNNClassifier:
    X: Any = training.X
    y: Any = training.y
    # Of equally near rows the first wins, which in a sorted file would favour one class.
    order = np.random.default_rng(settings.seed).permutation(len(y))
    neighbours = KNNClassifier(scale=False, n_jobs=settings.n_jobs, random_state=settings.seed)
    if picked:  # picked rows lie far apart, so the second nearest says little
        neighbours.n_neighbors = 1
    if training.weights is not None:
        order = order[training.weights[order] > 0]
        if np.ptp(training.weights[order]):
            notify("k-NN gives each row one vote: weights only leave out the rows that have none.")
    return neighbours.fit(X[order], y[order])
