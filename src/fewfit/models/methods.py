"""The table of methods: what each fits to scaled features, and which settings it takes."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from fewfit.common.checks import check_choice, draw_seed
from fewfit.common.messages import InputError, notify, parameter
from fewfit.compute.partitions import RowSource
from fewfit.datasets import Task, TrainingSet
from fewfit.ensemble import EnsembleClassifier, EnsembleRegressor
from fewfit.gp import GPClassifier, GPRegressor
from fewfit.gp.base import GaussianProcess
from fewfit.gp.job import N_FOLDS
from fewfit.gp.wild import UNBOUNDED
from fewfit.guiding import FEWEST_LABELS, corrected, guidance_for
from fewfit.models.decision import for_codes
from fewfit.models.repeats import Repeats
from fewfit.models.trial import needs_no_weights
from fewfit.multilevel import MultilevelSVC
from fewfit.neighbors import KNNClassifier
from fewfit.scores import Scoring, check_scoring
from fewfit.svm import SVC

_SVC_SETTINGS = ("C", "gamma", "kernel")


class Settings(NamedTuple):
    """A model's parameters that steer its estimator. Those with a default are for some methods."""

    method: str
    n_jobs: int | None
    seed: int
    scoring: Scoring = "accuracy"
    effort: str = "auto"
    time_limit: float | None = None
    C: float | None = None
    gamma: float | None = None
    kernel: str | None = None

    @classmethod
    def of(cls, model: Any) -> Self:
        own = {name: getattr(model, name) for name in cls._field_defaults if hasattr(model, name)}
        seed = model.random_state
        seed = int(seed) if isinstance(seed, Integral) else draw_seed(seed)
        return cls(model.method, model.n_jobs, seed, **own)

    @property
    def given(self) -> dict[str, Any]:
        """Those that differ from their defaults."""
        defaults, own = self._field_defaults, self._asdict()
        return {name: own[name] for name, default in defaults.items() if own[name] != default}

    def check(self, task: Task, is_distributed: bool = False) -> None:
        """Refuse, before any work, what makes no sense or would have no effect."""
        check_choice("method", self.method, METHODS)
        check_choice("effort", self.effort, ("auto", "fast", "full"))
        check_scoring(self.scoring)
        method, named = _method_of(self), parameter("method", self.method)
        if task not in method.fits:
            able = [name for name, other in METHODS.items() if task in other.fits]
            raise InputError(
                f"{named} predicts classes; for amounts, give {parameter('method')} one of: "
                f"{', '.join(able)}."
            )
        for name in (name for name in self.given if name not in method.settings):
            if name in _SVC_SETTINGS:
                cure = f"leave it out, or pass {parameter('method', 'svm')}"
                raise InputError(f"{parameter(name)} is a setting of the SVM; {cure}.")
            taker = "an SVM that is not tuned" if method is _FIXED_SVM else named
            raise InputError(f"{parameter(name)} has no effect on {taker}; leave it out.")
        if is_distributed and (self.effort == "full" or not method.is_distributable):
            cause = next(iter(self.given.items())) if method is _FIXED_SVM else None
            cause = ("effort", "full") if self.effort == "full" else cause
            raise InputError(
                f"{parameter(*cause) if cause else named} needs all rows in one process; "
                "leave out it or --scheduler."
            )


class Method(NamedTuple):
    """`fits` gives, for each task, an estimator whose classes or amounts are `training.y`.

    A method that chooses among others gives a `Fitted`, which says what it chose.
    """

    fits: dict[Task, Callable[[Settings, TrainingSet], Any]]
    settings: tuple[str, ...] = ()
    is_distributable: bool = True
    merges_copies: bool = False  # of a row. The others answer as their plain estimators would
    takes_guesses: bool = False
    aims_itself: bool = False  # at `scoring`. Otherwise the model weighs the probabilities


class Fitted(NamedTuple):
    estimator: Any
    method: str
    reason: str = ""  # completes "That method was chosen because"
    is_aimed: bool = False  # at `scoring`, already
    repeats: Repeats | None = None
    trust: float | None = None  # in the guesses, if there are any


def _method_of(settings: Settings) -> Method:
    is_fixed = settings.method == "svm" and not settings.given.keys().isdisjoint(_SVC_SETTINGS)
    return _FIXED_SVM if is_fixed else METHODS[settings.method]


def for_method(settings: Settings, training: TrainingSet) -> TrainingSet:
    """The rows as the method takes them. A caller that keeps only these holds no row twice."""
    settings.check(training.target.task, isinstance(training.X, RowSource))
    return training.without_copies() if _method_of(settings).merges_copies else training


def fit_method(settings: Settings, training: TrainingSet) -> Fitted:
    fitted = (_guided if training.guessed else _fitted)(_method_of(settings), settings, training)
    if not isinstance(fitted.estimator, GaussianProcess):
        return fitted
    bounds = getattr(fitted.estimator, "tame_", UNBOUNDED)
    return fitted._replace(repeats=Repeats.of(training, bounds))


def _fitted(method: Method, settings: Settings, training: TrainingSet) -> Fitted:
    fitted = method.fits[training.target.task](settings, training)
    if isinstance(fitted, Fitted):
        return fitted
    return Fitted(fitted, settings.method, is_aimed=method.aims_itself)


def _guided(method: Method, settings: Settings, training: TrainingSet) -> Fitted:
    """Where the guesses earn no trust, this is the model of the labels alone."""
    if not method.takes_guesses:
        raise InputError(
            f"{parameter('guesses')} has no effect on {parameter('method', settings.method)}; "
            f"leave it out, or pass {parameter('method', 'auto')}."
        )
    y: Any = training.y
    has_classes = bool(training.target.classes)
    has_one_class = has_classes and len(np.unique(y)) < 2
    if guidance := guidance_for(training, settings.n_jobs):
        is_few = has_one_class or (has_classes and len(y) < FEWEST_LABELS)
        may_be_svm = has_classes and settings.method == "auto"
        if not (is_few or (may_be_svm and _why_the_svm(settings, training))):
            training = training._replace(prior_mean=guidance.prior_mean)
            return _fitted(method, settings, training)._replace(trust=guidance.trust)
        if estimator := corrected(guidance, training.X, y, training.pool, is_few):
            reason = "it lets the labels correct a model of the guesses"
            return Fitted(estimator, "gp", reason, trust=guidance.trust)
    if has_one_class:
        raise InputError(
            "No column tells the guesses apart, and the labels alone have fewer than two classes; "
            "label more rows."
        )
    return _fitted(method, settings, training)._replace(trust=0.0)


def _auto(settings: Settings, training: TrainingSet) -> Fitted:
    has_classes = bool(training.target.classes)
    if has_classes and not training.prior_mean and (reason := _why_the_svm(settings, training)):
        svm = _tuned_svm(settings._replace(scoring="accuracy"), training)  # the aim moves no odds
        return Fitted(svm, "svm", reason)
    if settings.effort == "fast":
        return Fitted(_gaussian_process(settings, training), "gp", "the effort is 'fast'")
    kind = EnsembleClassifier if has_classes else EnsembleRegressor
    ensemble = _fit_process(kind(effort=settings.effort), settings, training)
    return Fitted(ensemble, "ensemble" if ensemble.members_ else "gp", ensemble.reason_)


def _why_the_svm(settings: Settings, training: TrainingSet) -> str:
    if sparse.issparse(training.X):
        return "the features are sparse"
    is_round = needs_no_weights(training, settings.seed)
    return (
        "the features share a unit, and held-out rows gained nothing from weighing them" * is_round
    )


def _gaussian_process(settings: Settings, training: TrainingSet) -> Any:
    kind = GPClassifier if training.target.classes else GPRegressor
    return _fit_process(kind(), settings, training)


def _fit_process(process: Any, settings: Settings, training: TrainingSet) -> Any:
    units, splits, seed = training.units, None, settings.seed
    if units and (units.is_grouped or units.is_ordered) and (most := units.most_folds) >= 2:
        strata = training.y if training.target.classes else None
        splits = units.folds(min(most, N_FOLDS), seed, strata)[::-1]  # the latest rows first
    process.set_params(time_limit=settings.time_limit, n_jobs=settings.n_jobs, random_state=seed)
    return process.fit(
        training.X,
        training.y,
        training.weights,
        pool=training.pool,
        columns=training.transform.feature_columns,
        blocks=training.transform.scaler_.blocks_,
        splits=splits,
        prior_mean=training.prior_mean,
    )


def _tuned_svm(settings: Settings, training: TrainingSet) -> MultilevelSVC:
    svm = MultilevelSVC(
        effort=settings.effort,
        scoring=for_codes(settings.scoring, training.target),
        scale=False,
        time_limit=settings.time_limit,
        n_jobs=settings.n_jobs,
        random_state=settings.seed,
    )
    return svm.fit(training.X, training.y, training.weights).set_params(scoring=settings.scoring)


def _fixed_svm(settings: Settings, training: TrainingSet) -> SVC:
    """What is not given is as in LIBSVM: C = 1, γ = 1 / features, and no class weights."""
    given: dict[str, Any] = {"gamma": "auto"} | settings.given
    svm = SVC(**given, probability=True, n_jobs=settings.n_jobs, random_state=settings.seed)
    return svm.fit(training.X, training.y, training.weights)


def _neighbours(settings: Settings, training: TrainingSet) -> KNNClassifier:
    X: Any = training.X
    y: Any = training.y
    # Of equally near rows the first wins, which in a sorted file would favour one class.
    order = np.random.default_rng(settings.seed).permutation(len(y))
    neighbours = KNNClassifier(scale=False, n_jobs=settings.n_jobs, random_state=settings.seed)
    if training.picked:  # picked rows lie far apart, so the second nearest says little
        neighbours.n_neighbors = 1
    if training.weights is not None:
        order = order[training.weights[order] > 0]
        if np.ptp(training.weights[order]):
            notify("k-NN gives each row one vote: weights only leave out the rows that have none.")
    return neighbours.fit(X[order], y[order])


METHODS = {
    "auto": Method(
        {"classification": _auto, "regression": _auto},
        ("scoring", "effort", "time_limit"),
        merges_copies=True,
        takes_guesses=True,
    ),
    "gp": Method(
        {"classification": _gaussian_process, "regression": _gaussian_process},
        ("scoring", "time_limit"),
        merges_copies=True,
        takes_guesses=True,
    ),
    "svm": Method(
        {"classification": _tuned_svm}, ("scoring", "effort", "time_limit"), aims_itself=True
    ),
    "knn": Method({"classification": _neighbours}, is_distributable=False),
}
_FIXED_SVM = Method({"classification": _fixed_svm}, _SVC_SETTINGS, is_distributable=False)
