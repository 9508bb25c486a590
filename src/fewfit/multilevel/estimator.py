"""`MultilevelSVC`: an RBF support vector classifier that tunes itself."""

import copy
import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from fewfit.common import labels
from fewfit.common.arrays import Floats, Indices
from fewfit.common.checks import (
    FLOAT_MATRIX,
    check_choice,
    draw_seed,
    unchanged_on_failure,
    validate_numbers,
)
from fewfit.common.messages import InputError
from fewfit.common.progress import report
from fewfit.compute import partitions
from fewfit.compute.scaling import Scale, Scaler
from fewfit.compute.threads import Deadline, workers
from fewfit.multilevel import distributed
from fewfit.multilevel.coarsening import COARSENINGS
from fewfit.multilevel.local import LocalLevels, WeightedRows
from fewfit.multilevel.refinement import REFINEMENTS
from fewfit.multilevel.scoring import Scorer
from fewfit.multilevel.sizes import GRAPH_ROWS
from fewfit.multilevel.tuning import TunedModel, TuningOptions, solve_in_full, tune
from fewfit.scores import Scoring, check_scoring, treats_classes_equally
from fewfit.svm.svc import SVC, adopt

# The power of the balanced weights that trains for a scoring such as accuracy. On eight uneven
# tables, 0, 0.5 and 1 gave AUCs of 0.85, 0.88 and 0.89, and 1 alone cost accuracy: half a point.
_REBALANCING = 0.75
_FEW_ROWS = 300  # of a class


@dataclass(eq=False, repr=False)
class MultilevelSVC(ClassifierMixin, BaseEstimator):
    """An RBF support vector classifier that scales its input and finds its own C and γ.

    Parameters
    ----------
    effort : {"auto", "fast", "full"}
        "auto" refines while that improves the validation score enough to be worth the work.
        "fast" stops at the coarsest level. "full" ends with the exact SVM on all rows.
    scoring : str or callable
        What tuning maximises: "balanced_accuracy", "gmean", or any scikit-learn scorer. Of two
        classes, "f1" and its like are about 1 or True, or else about the rarer.
    class_weight : "auto", "balanced", dict or None
        "auto" is "balanced" for the scorings that count all classes equally, and else None.
    coarsening : {"label_propagation", "low_diameter", "independent_set", "amg"}
    refinement : {"margin", "support_vectors"}
        What a finer level trains on: what lies near the coarser model's margin, or only what
        descends from its support vectors.
    scale : "auto" or bool
        "auto" standardises a table, but not sparse input, pixels or embeddings.
    time_limit : float or None
        Seconds after which to settle for the best model so far.
    n_jobs : int
        Threads; -1 uses all that the process may. The result does not depend on it.
    random_state : int, RandomState or None
    verbose : bool
        Print each level as it is finished.

    Attributes
    ----------
    classes_ : ndarray
    C_, gamma_ : float
        The chosen parameters, for scaled features.
    class_weight_ : dict
    scaler_ : transformer
        Maps X to `(X - scaler_.offset_) / scaler_.scale_`.
    svc_ : SVC
        The model, on scaled features. Its support vectors may be means of several rows.
    levels_ : list of dict
        From coarse to fine: `size`, `trained`, `support_vectors`, `C`, `gamma`, `score`,
        `seconds` and `chosen`. Scores chose the model, so they flatter it a little.
    """

    effort: str = "auto"
    _: KW_ONLY
    scoring: Scoring = "balanced_accuracy"
    class_weight: dict[Any, float] | str | None = "auto"
    coarsening: str = "label_propagation"
    refinement: str = "margin"
    scale: Scale = "auto"
    time_limit: float | None = None
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Scale, tune and train. `X` may be a Dask array, and then `y` too."""
        self._check_parameters()
        with unchanged_on_failure(self):
            return self._fit(X, y, sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """As `SVC.decision_function`: one value for two classes, else one for each class."""
        return self._ask("decision_function", X)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class under `class_weight_`. A Dask array gives a Dask array."""
        return self._ask("predict", X)

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities among rows like those of training, whatever the class weights."""
        return self._ask("predict_proba", X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        deadline = Deadline.after(self.time_limit or math.inf)
        options = TuningOptions(self.refinement, self.effort == "fast", deadline, self._announce)
        if partitions.is_distributed(X):
            self._check_for_cluster(sample_weight)
            source = partitions.as_source(X, y)
            classes, counts = partitions.count_classes(source)
            if counts.sum() > GRAPH_ROWS:
                return self._fit_distributed(source, classes, counts, options)
            X, y = distributed.gather(source)
        X, y = validate_numbers(self, X, y, **FLOAT_MATRIX)
        classes, codes = labels.encode_labels(y)
        weights = labels.check_weights(sample_weight, codes)
        scorer = self._scorer(classes, np.bincount(codes, weights))
        masses = weights * scorer.class_weight[codes]
        labels.check_weighted_classes(masses, codes)
        scaler = Scaler(self.scale).fit(X)

        data = WeightedRows(lambda rows: scaler.apply(X[rows]), codes, weights)
        with workers(self.n_jobs) as threads:
            report("Coarsening", 0, 1)
            # KaSVM's rule follows parents and children, so it needs the graph of every row.
            coarsening, sample = COARSENINGS[self.coarsening], self.refinement == "margin"
            levels = LocalLevels(data, scorer, coarsening, sample, self._rng(), threads)
            report("Coarsening", 1, 1)
            tuned = tune(levels, len(codes), options, threads)
            if self.effort == "full":
                tuned = solve_in_full(tuned, scaler.apply(X), codes, masses, options, threads)
        return self._adopt(tuned, scorer, scaler)

    def _fit_distributed(
        self,
        source: partitions.RowSource,
        classes: NDArray[Any],
        counts: Indices,
        options: TuningOptions,
    ) -> Self:
        scorer = self._scorer(classes, counts.sum(axis=0))
        labels.check_weighted_classes(scorer.class_weight, np.arange(len(classes)))
        blank = np.zeros((1, source.n_features))
        validate_data(self, blank)
        scaler = Scaler(self.scale).fit(source.scaling_sample() if self.scale else blank)
        with source.workers(self.n_jobs) as threads:
            coarsening, rng = COARSENINGS[self.coarsening], self._rng()
            levels = distributed.DistributedLevels(
                source, counts, scaler, scorer, coarsening, rng, threads
            )
            return self._adopt(tune(levels, int(counts.sum()), options, threads), scorer, scaler)

    def _adopt(self, tuned: TunedModel, scorer: Scorer, scaler: Scaler) -> Self:
        classes = scorer.classes
        self.classes_, self.scaler_, self.levels_ = classes, scaler, tuned.levels
        self.C_, self.gamma_ = tuned.C, tuned.gamma
        self.class_weight_ = dict(zip(classes.tolist(), scorer.class_weight.tolist(), strict=True))
        svc = SVC(self.C_, gamma=self.gamma_, probability=True, n_jobs=self.n_jobs)
        self.svc_ = adopt(svc, tuned.machines, tuned.X, tuned.codes, classes, *tuned.sigmoid)
        return self

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(draw_seed(self.random_state))

    def _ask(self, method: str, X: Any) -> Any:
        check_is_fitted(self, "svc_")
        if partitions.is_lazy(X):
            # A copy, so that fitting again does not change answers that are yet to be computed.
            return partitions.lazily(getattr(copy.copy(self), method), X)
        scaled = self.scaler_.apply(validate_numbers(self, X, reset=False, **FLOAT_MATRIX))
        self.svc_.n_jobs = self.n_jobs
        return getattr(self.svc_, method)(scaled)

    def _check_for_cluster(self, sample_weight: Any) -> None:
        if self.effort == "full" or self.refinement != "margin":
            raise InputError(
                "effort='full' and refinement='support_vectors' would have to gather all rows in "
                "one process; with a Dask array, keep the default refinement and 'auto' or 'fast'."
            )
        if sample_weight is not None:
            raise InputError("sample_weight does not go with a Dask array; use class_weight.")

    def _announce(self, level: dict[str, Any]) -> None:
        if self.verbose:
            print(
                "{size:,} nodes: C={C:.3g}, gamma={gamma:.3g}, score {score:.4f}, "
                "{seconds:.2f} s".format(**level)
            )

    def _check_parameters(self) -> None:
        check_choice("effort", self.effort, ("fast", "auto", "full"))
        check_choice("coarsening", self.coarsening, COARSENINGS)
        check_choice("refinement", self.refinement, REFINEMENTS)
        check_scoring(self.scoring)
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and float(limit) > 0):
            raise InputError(f"time_limit must be a positive number of seconds, got {limit!r}.")

    def _scorer(self, classes: NDArray[Any], totals: NDArray[Any]) -> Scorer:
        """The scorer, with the class weights that it aims at and those that it trains with."""
        balanced = totals.mean() / np.where(totals > 0, totals, np.inf)
        rule, may_shift = self.class_weight, self.effort != "full"
        positive = _positive(classes, totals)
        if rule == "balanced" or (rule == "auto" and treats_classes_equally(self.scoring)):
            return Scorer(self.scoring, classes, balanced, may_shift, positive=positive)
        aim = compute_class_weight(None if rule == "auto" else rule, classes=classes, y=classes)
        # Unweighted, the hinge loss gives a rare class up, and with it the order of its rows.
        # Among many well-filled classes, moving every intercept back costs more than that.
        rebalances = (
            rule == "auto" and may_shift and (len(classes) == 2 or totals.min() < _FEW_ROWS)
        )
        training = balanced**_REBALANCING if rebalances else aim
        return Scorer(self.scoring, classes, aim, may_shift, training, positive)


def _positive(classes: NDArray[Any], totals: NDArray[Any]) -> int | None:
    """Of two classes, the one that F1 is about: 1 or True as in scikit-learn, or else the rarer."""
    if len(names := classes.tolist()) != 2:
        return None
    return names.index(1) if 1 in names else int(totals[1] <= totals[0])
