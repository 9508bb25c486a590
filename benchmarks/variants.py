"""What each part of the multilevel method buys: coarsenings, refinement rules, the hierarchy."""

import math

import numpy as np

from benchmarks.common import header, row, run_tables
from benchmarks.svm_tasks import cell, folds, measure, warm_up
from fewfit import SVC, MultilevelSVC
from fewfit.compute.scaling import Scaler
from fewfit.compute.threads import workers
from fewfit.multilevel.coarsening import COARSENINGS
from fewfit.multilevel.local import LocalLevels, WeightedRows
from fewfit.multilevel.scoring import Scorer
from fewfit.multilevel.search import Search, first_guess
from fewfit.svm.solver import Limits

NAMES = ["EEG", "Letter H", "Musk", "Cod-rna", "Protein", "Forest 5"]


class FlatSearch:
    """The same thirteen trials, scores and solver, but each trial on all rows."""

    def fit(self, X, y):
        self.scaler, codes = Scaler().fit(X), y.astype(np.int64)
        X = self.scaler.apply(X)
        scorer = Scorer("balanced_accuracy", np.arange(2), len(y) / 2 / np.bincount(codes), True)
        data, rng = WeightedRows(X.__getitem__, codes, np.ones(len(y))), np.random.default_rng(0)
        with workers(-1) as pool:
            levels = LocalLevels(data, scorer, COARSENINGS["label_propagation"], True, rng, pool)
            level, guess = levels.level(-1), first_guess(levels.squared_distance)
            # A trial may do as much work as 50,000 kernel values a row.
            limits = Limits(0.1, work=5e4 * len(y) * level.gram(1.0).cost)
            search = Search(level, guess, limits, math.inf, pool)
            search.sweep()
        best = search.best
        self.svc = SVC(best.C, gamma=best.gamma, class_weight="balanced", tol=0.03).fit(X, y)
        self.svc.intercept_ -= best.validation.shifts
        return self

    def predict(self, X):
        return self.svc.predict(self.scaler.apply(X))


def compare(options, models):
    header("task", *models)
    for name in NAMES[: 2 if options.quick else None]:
        fold = next(folds(options.data, name, 1))
        row(name, *(cell(*measure(model, *fold)) for model in models.values()))


def coarsenings(options):
    for effort in ("fast", "auto"):
        print(f"effort={effort}\n")
        compare(
            options,
            {name: MultilevelSVC(effort, coarsening=name, random_state=0) for name in COARSENINGS},
        )
        print()


def refinements(options):
    rules = {
        rule: MultilevelSVC(refinement=rule, random_state=0)
        for rule in ("margin", "support_vectors")
    }
    compare(options, {**rules, "no hierarchy": FlatSearch()})


def warm_up_all():
    for name in COARSENINGS:
        warm_up(coarsening=name)


if __name__ == "__main__":
    run_tables(__doc__, [coarsenings, refinements], warm_up_all)
