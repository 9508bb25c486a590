"""MultilevelSVC beside a grid search, gradient boosting, cheap SVMs, and itself on fewer rows."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import fewfit
from benchmarks.common import geometric_mean, header, peak_memory, row, run_tables, timed
from benchmarks.svm_tasks import cell, folds, measure, warm_up
from fewfit import MultilevelSVC

FORESTS = ["Forest 5", "Forest 3", "Forest 7"]


def grid_of(n_features, Cs=(0.1, 1, 10, 100, 1000), gammas=(1 / 16, 1 / 4, 1, 4, 16)):
    grid = {"C": Cs, "gamma": [gamma / n_features for gamma in gammas]}
    search = GridSearchCV(
        SVC(class_weight="balanced"), grid, scoring="balanced_accuracy", cv=3, n_jobs=-1
    )
    return make_pipeline(StandardScaler(), search)


def shuffled(X, y, X_test, y_test):
    """Some files are sorted, and GridSearchCV's folds follow the rows' order."""
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order], X_test, y_test


def grid_search(options):
    header("task", "fewfit", "GridSearchCV", "speed-up")
    ratios = []
    for name in ["Ringnorm", "Musk", "Letter H", "EEG"][: 1 if options.quick else None]:
        fold = shuffled(*next(folds(options.data, name, 1)))
        ours = np.mean([measure(MultilevelSVC(random_state=seed), *fold) for seed in range(5)], 0)
        theirs = measure(grid_of(fold[0].shape[1]), *fold)
        ratios.append(theirs[1] / ours[1])
        row(name, cell(*ours), cell(*theirs), f"{ratios[-1]:.0f}×")
    row("geometric mean", "", "", f"{geometric_mean(ratios):.0f}×")


def boosting(options):
    header("task", "fewfit", "fewfit, fast", "HistGradientBoosting")
    for name in FORESTS[: 1 if options.quick else None]:
        fold = next(folds(options.data, name, 1))
        models = [
            MultilevelSVC(random_state=0),
            MultilevelSVC("fast", random_state=0),
            HistGradientBoostingClassifier(class_weight="balanced", random_state=0),
        ]
        row(name, *(cell(*measure(model, *fold)) for model in models))


def cheap_rivals(options):
    header("task", "fewfit", "3 × 3 grid on 10,000 rows", "Nystroem and ridge, at fewfit's γ")
    for name in ["Forest 5", "Protein"][: 1 if options.quick else None]:
        X, y, *test = shuffled(*next(folds(options.data, name, 1)))
        model = MultilevelSVC(random_state=0)
        ours = measure(model, X, y, *test)
        sample = measure(
            grid_of(X.shape[1], (1, 10, 100), (1 / 4, 1, 4)), X[:10_000], y[:10_000], *test
        )
        features = Nystroem(gamma=model.gamma_, n_components=500, random_state=0)
        linear = make_pipeline(model.scaler_, features, RidgeClassifier(class_weight="balanced"))
        row(name, cell(*ours), cell(*sample), cell(*measure(linear, X, y, *test)))


def many_classes(options):
    """10 rows of 10 columns in each of 1,000 classes"""
    header("model", "seconds", "peak memory")
    for name in "SVC", "MultilevelSVC":
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds, peak = process.submit(
                fit_classes, name, 200 if options.quick else 1000
            ).result()
        row(f"`{name}`", f"{seconds:.1f}", f"{peak / 1e6:.0f} MB")


def fit_classes(name, n_classes):
    rng, y = np.random.default_rng(0), np.arange(n_classes).repeat(10)
    X = 2 * rng.normal(size=(n_classes, 10))[y] + rng.normal(size=(len(y), 10))
    model = getattr(fewfit, name)(random_state=0).fit(X[:500], y[:500])
    return timed(model.fit, X, y)[1], peak_memory()


def gaussians(n, seed):
    """Two unit Gaussians in 20 dimensions, their means 2 apart."""
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((n, 20), np.float32), rng.random(n) < 0.5
    X[y] += 2 / np.sqrt(20)
    return X, y


def fit_alone(path):
    """G-mean, seconds and peak megabytes (Linux only) of a process that holds only this data."""
    warm_up()
    result = measure(MultilevelSVC(random_state=0), *np.load(path).values())
    return *result, peak_memory() / 1e6


def growth(options):
    header("data", "rows", "a tenth of them", "all", "time ratio", "data", "peak memory")
    sets = {
        "Gaussians": (
            *gaussians(200_000 if options.quick else 2_000_000, 0),
            *gaussians(200_000, 1),
        )
    }
    if not options.quick:
        sets["Forest 5"] = shuffled(*next(folds(options.data, "Forest 5", 1)))
    for name, (X, y, *test) in sets.items():
        tenth = measure(MultilevelSVC(random_state=0), X[: len(y) // 10], y[: len(y) // 10], *test)
        spawn = multiprocessing.get_context("spawn")
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as process:
            np.savez(path := Path(folder, "data.npz"), X, y, *test)
            *whole, peak = process.submit(fit_alone, path).result()
        sizes = f"{X.nbytes / 1e6:.0f} MB", f"{peak:.0f} MB"
        row(name, f"{len(y):,}", cell(*tenth), cell(*whole), f"{whole[1] / tenth[1]:.1f}×", *sizes)


if __name__ == "__main__":
    run_tables(__doc__, [grid_search, boosting, cheap_rivals, growth, many_classes], warm_up)
