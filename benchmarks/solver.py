"""The five exact machines beside scikit-learn, scikit-learn-intelex and an earlier release."""

import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks.common import (
    IMAGES,
    arguments,
    geometric_mean,
    header,
    in_release,
    load,
    row,
    run_tables,
    timed,
)

TEST_ROWS, MOST_ROWS = 10_000, 20_000
PAIRED_SECONDS = 8
MODULES = {"fewfit": "fewfit", "scikit-learn": "sklearn.svm", "intelex": "sklearnex.svm"}


class Problem(NamedTuple):
    file: str
    positives: str | list | None  # None keeps all classes, or the amounts
    C: float = 1
    gamma_d: float = 1  # γ times the number of features
    rows: float = 0.8

    def data(self, folder):
        """Standardised X, y, and X to test on."""
        X, y = load(folder, self.file)
        if self.file.startswith("tables/regression"):
            y, strata = StandardScaler().fit_transform(y.astype(float)[:, None])[:, 0], None
        else:
            y = strata = y if self.positives is None else np.isin(y, list(self.positives))
        size = self.rows if self.rows < 0.8 * len(y) else 0.8
        X, X_test, y, _ = train_test_split(X, y, train_size=size, stratify=strata, random_state=0)
        scaler = StandardScaler().fit(X)
        return scaler.transform(X), y, scaler.transform(X_test[:TEST_ROWS])

    def settings(self, machine, X):
        has_C = machine not in ("NuSVC", "OneClassSVM")
        return {"gamma": self.gamma_d / X.shape[1]} | ({"C": self.C} if has_C else {})


TWO_CLASSES = [
    Problem("letter", "ABCDEFGHIJKLM", 10, 2),
    Problem("cod-rna", "1", 10, 1),
    Problem("usps", "3", 10, 1),
    Problem("skin", "1", 10, 3),
    Problem("eeg-eye-state", "1", 100, 14),
    Problem("protein", "1", 1, 1),
    Problem("adult", [">50K"], 1, 1),
    Problem("covertype", "2", 10, 4, 50_000),
]
ALL_CLASSES = [Problem(name, None, 10) for name in ("letter", "usps", "isolet")]
AMOUNTS = [
    Problem(f"tables/regression/{name}", None, rows=MOST_ROWS)
    for name in ("casp", "diamonds", "compactiv")
]
FOR_NU = [each._replace(rows=MOST_ROWS) for each in TWO_CLASSES[:2] + TWO_CLASSES[6:7]]
OTHER_MACHINES = [
    ("SVR", AMOUNTS, {}),
    ("NuSVR", AMOUNTS, {}),
    ("NuSVC", FOR_NU, {"nu": 0.3}),
    ("OneClassSVM", FOR_NU, {"nu": 0.3}),
]


def run(library, machine, settings, X, y, X_test):
    """The fitted model, its test predictions, and the seconds of `fit` and of `predict`."""
    model = getattr(import_module(MODULES[library]), machine)(cache_size=2000, **settings)
    fit = typical(model.fit, X, y)[1]
    predictions, predict = typical(model.predict, X_test)
    return model, predictions, fit, predict


def fit_seconds(machine, settings, X, y):
    return timed(getattr(import_module("fewfit"), machine)(**settings).fit, X, y)[1]


def typical(function, *args):
    """The result and the seconds: the median of as many runs as fit in two seconds, up to seven."""
    result, seconds = timed(function, *args)
    more = [timed(function, *args)[1] for _ in range(min(6, 2 * int(1.5 / seconds)))]
    return result, float(np.median([seconds, *more]))


def peers(machine):
    has_intelex = find_spec("sklearnex") and hasattr(import_module("sklearnex.svm"), machine)
    return ["scikit-learn", "intelex"] if has_intelex else ["scikit-learn"]


def warm_up(libraries=("fewfit",)):
    X = np.random.default_rng(0).normal(size=(6000, 8))
    for library in libraries:
        for rows, y in (X, X[:, 0] > 0), (X * (X > 1), np.digitize(X[:, 0], [-1, 0, 1])):
            import_module(MODULES[library]).SVC().fit(rows, y).predict(rows)


def dual_objective(model, gamma, y):
    """Of a single machine, up to its sign."""
    beta, vectors = model.dual_coef_[0], model.support_vectors_
    pieces = np.array_split(np.arange(len(beta)), 20)
    quadratic = sum(beta[at] @ rbf_kernel(vectors[at], vectors, gamma) @ beta for at in pieces) / 2
    size, name = np.abs(beta).sum(), type(model).__name__
    if name.endswith("SVR"):
        return y[model.support_] @ beta - (model.epsilon * size if name == "SVR" else 0) - quadratic
    return size - quadratic if name == "SVC" else quadratic / size**2


def agreement(ours, theirs):
    """The share of equal classes, or of amounts within a hundredth of the target's spread."""
    return np.mean(np.abs(ours - theirs) < 0.01 if ours.dtype == float else ours == theirs)


def compare(options, machine, problems, **more):
    """Print a line for each problem, and return the speed-ups of `fit` over the peers."""
    others = peers(machine)
    names = [f"× {name}" for name in others] + ["predict, × scikit-learn"]
    header(f"`{machine}`", "rows × features", "fit", *names, "objective", "same predictions")
    ratios = []
    for problem in problems[: 2 if options.quick else None]:
        X, y, _ = data = problem.data(options.data)
        settings = problem.settings(machine, X) | more
        runs = [run(library, machine, settings, *data) for library in ("fewfit", *others)]
        models, predictions, fits, waits = zip(*runs, strict=True)
        ratios.append([*(np.array(fits[1:]) / fits[0]), waits[1] / waits[0]])
        difference = ""
        if len(models[0].intercept_) == 1:
            ours, theirs = (dual_objective(model, settings["gamma"], y) for model in models[:2])
            difference = f"{ours / theirs - 1:+.0e}"
        row(
            problem.file.split("/")[-1],
            f"{len(X):,} × {X.shape[1]}",
            f"{fits[0]:.2f} s",
            *(f"{ratio:.3g}" for ratio in ratios[-1]),
            difference,
            f"{agreement(*predictions[:2]):.2%}",
        )
    means = (f"{geometric_mean(column):.3g}" for column in np.transpose(ratios))
    row("geometric mean", "", "", *means, "", "")
    print()
    return dict(zip(others, np.transpose(ratios), strict=False))


def two_classes(options):
    ratios = compare(options, "SVC", TWO_CLASSES)
    if not options.quick:
        draw(ratios)


def all_classes(options):
    compare(options, "SVC", ALL_CLASSES)


def other_machines(options):
    for machine, problems, more in OTHER_MACHINES:
        compare(options, machine, problems, **more)


def release_only(options):
    """`fit` beside the release: the median ratio of runs that take turns"""
    header("machine", "problem", "fit", "× the release")
    groups = [("SVC", TWO_CLASSES, {}), ("SVC", ALL_CLASSES, {}), *OTHER_MACHINES]
    for machine, problems, more in groups if options.release else ():
        ratios = []
        for problem in problems:
            X, y, _ = problem.data(options.data)
            task = machine, problem.settings(machine, X) | more, X, y
            fit_seconds(*task), in_release(options.release, warm_up, fit_seconds, *task)
            pairs = []
            while len(pairs) < 3 or (len(pairs) < 15 and np.sum(pairs) < PAIRED_SECONDS):
                ours = fit_seconds(*task)
                pairs.append((ours, in_release(options.release, warm_up, fit_seconds, *task)))
            ours, theirs = np.transpose(pairs)
            ratios.append(np.median(theirs / ours))
            row(
                machine,
                problem.file.split("/")[-1],
                f"{np.median(ours):.3f} s",
                f"{ratios[-1]:.2f}",
            )
        row(machine, "geometric mean", "", f"{geometric_mean(ratios):.2f}")


def draw(ratios):
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes, order = figure.subplots(), np.argsort(ratios["scikit-learn"])
    for at, (peer, own) in enumerate(ratios.items()):
        bars = axes.barh(np.arange(len(order)) - 0.4 * at + 0.2, own[order], 0.38, label=peer)
        axes.bar_label(bars, fmt="%.0f×", padding=3)
    axes.set_yticks(range(len(order)), [TWO_CLASSES[at].file for at in order])
    axes.set(title="How many times faster fewfit.SVC fits the same model", xticks=[])
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.legend(title="than", frameon=False, loc="lower right")
    figure.savefig(IMAGES / "solver.png", dpi=100)


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)
    tables = [two_classes, all_classes, other_machines, release_only]
    parser = arguments(__doc__, with_release=True)
    run_tables(__doc__, tables, lambda: warm_up(["fewfit", *peers("SVC")]), parser)
