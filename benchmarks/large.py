"""The fits that people wait for, beside an earlier release: all of covertype, and exact SVMs."""

import multiprocessing
import threading
import time
from functools import cache
from importlib import import_module
from unittest.mock import patch

import numpy as np
from sklearn.model_selection import train_test_split

import fewfit
from benchmarks import solver
from benchmarks.common import (
    arguments,
    geometric_mean,
    header,
    in_release,
    load,
    row,
    run_tables,
    timed,
)
from benchmarks.solver import Problem

EXACT = [
    Problem("covertype", "2", 10, 4, 150_000),
    Problem("sleep", "1", 1, 1, 80_000),
    Problem("census", ["50000+."], 1, 1, 100_000),
]
WARM_ROWS, QUICK_ROWS, PREDICTED_ROWS = 2_000, 6_000, 20_000
PAIRS = 3
_thread = threading.local()


def warm_up():
    solver.warm_up()
    X = np.random.default_rng(0).normal(size=(3000, 16))
    X[:, 4:] = X[:, 4:] > 1.5
    for model in fewfit.MultilevelSVC(), fewfit.AutoClassifier():
        model.fit(X, np.digitize(X[:, 0], [-1, 0, 1])).predict(X)


def critical_path(function, *args):
    """The result, and the CPU seconds of the longest chain of tasks that must run in turn."""
    outer, _thread.spared, start = getattr(_thread, "spared", 0), 0, time.thread_time()
    result = function(*args)
    seconds, _thread.spared = time.thread_time() - start - _thread.spared, outer
    return result, seconds


def profiled_fit(model, X, y):
    """The seconds of `fit`, and cells for the cores that it kept busy and its serial share.

    That share is the critical path over all CPU time. Spans of rows can be cut at will, so they
    add nothing to the path.
    """
    pool = import_module("fewfit.compute.threads").ThreadPool
    plain_map, plain_spans = pool.map, pool.spans

    def timed_map(threads, function, items):
        start = time.thread_time()
        done = plain_map(threads, lambda item: critical_path(function, item), items)
        longest = max((seconds for _, seconds in done), default=0)
        _thread.spared += time.thread_time() - start - longest
        return [result for result, _ in done]

    def timed_spans(*args):
        before, start = _thread.spared, time.thread_time()
        results = plain_spans(*args)
        _thread.spared = before + time.thread_time() - start
        return results

    start = time.process_time()
    with patch.multiple(pool, map=timed_map, spans=timed_spans):
        (_, path), seconds = timed(critical_path, model.fit, X, y)
    cpu = time.process_time() - start
    return seconds, [f"{cpu / seconds:.2f}", f"{path / cpu:.0%}"]


@cache
def covertype(folder, quick):
    """X, X to test on, y and its test labels."""
    X, y = load(folder, "covertype")
    sizes = (QUICK_ROWS, QUICK_ROWS) if quick else (0.8, 0.2)
    return train_test_split(
        X, y, train_size=sizes[0], test_size=sizes[1], stratify=y, random_state=0
    )


def tested(model, X_test, y_test):
    """The accuracy, and the seconds of `predict`."""
    predicted, seconds = timed(model.predict, X_test)
    return np.mean(predicted == y_test), seconds


def default_model(X, X_test, y, y_test):
    """The seconds of `fit`, and as `tested`."""
    model = fewfit.AutoClassifier(random_state=0).fit(X[:WARM_ROWS], y[:WARM_ROWS])
    seconds = timed(model.fit, X, y)[1]
    return seconds, *tested(model, X_test, y_test)


@cache
def released(checkout, folder, quick):
    """Of the release's default model. On all of covertype that is its tuned SVM, for accuracy."""
    return in_release(checkout, warm_up, default_model, *covertype(folder, quick))


def compare_on_covertype(options, model):
    """Print the model's line and the release's, and return the seconds of the model's `fit`."""
    X, X_test, y, y_test = covertype(options.data, options.quick)
    header("model", "accuracy", "fit", "predict", "busy cores", "serial share")
    fit, shares = profiled_fit(model.fit(X[:WARM_ROWS], y[:WARM_ROWS]), X, y)
    accuracy, predict = tested(model, X_test, y_test)
    row(f"`{type(model).__name__}`", f"{accuracy:.4f}", f"{fit:.1f} s", f"{predict:.2f} s", *shares)
    if options.release:
        old_fit, accuracy, old_predict = released(options.release, options.data, options.quick)
        row(
            "the release",
            f"{accuracy:.4f}",
            f"{old_fit:.1f} s, {old_fit / fit:.1f}× as long",
            f"{old_predict:.2f} s, {old_predict / predict:.1f}× as long",
            "",
            "",
        )
    return fit


def auto(options):
    """The default model on all classes of covertype"""
    whole = compare_on_covertype(options, fewfit.AutoClassifier(random_state=0))
    X, _, y, _ = covertype(options.data, options.quick)
    print()
    header("`fit`", "time", "× the whole fit")
    for name, n, n_jobs in ("a tenth of the rows", len(X) // 10, -1), ("one core", len(X), 1):
        seconds = timed(fewfit.AutoClassifier(random_state=0, n_jobs=n_jobs).fit, X[:n], y[:n])[1]
        row(name, f"{seconds:.1f} s", f"{seconds / whole:.3f}")


def tuned(options):
    """The tuned SVM on all classes of covertype"""
    model = fewfit.MultilevelSVC(scoring="accuracy", random_state=0)
    compare_on_covertype(options, model)
    print()
    header("level's nodes", "support vectors", "C", "γ", "validation", "time")
    for level in model.levels_:
        cells = (
            "{size:,}",
            "{support_vectors:,}",
            "{C:.3g}",
            "{gamma:.3g}",
            "{score:.4f}",
            "{seconds:.1f} s",
        )
        row(*(cell.format(**level) for cell in cells))


def answers(model, X_test):
    """The dual objective, and the test predictions."""
    beta = model.dual_coef_[0]
    sums = model.decision_function(model.support_vectors_) - model.intercept_[0]
    return np.abs(beta).sum() - beta @ sums / 2, model.predict(X_test)


def exact_fit(settings, X, y, X_test):
    """The seconds of `fit`, and its `answers`."""
    fewfit.SVC(**settings).fit(X[:QUICK_ROWS], y[:QUICK_ROWS])
    model, seconds = timed(fewfit.SVC(**settings).fit, X, y)
    return seconds, *answers(model, X_test)


def beside_release(options, *task):
    """Our median seconds, and that of the release's over ours, in plain fits that take turns.
    Then the release's `answers`."""
    pairs = [
        (exact_fit(*task), in_release(options.release, warm_up, exact_fit, *task))
        for _ in range(1 if options.quick else PAIRS)
    ]
    ours, theirs = np.transpose([(new[0], old[0]) for new, old in pairs])
    return np.median(ours), np.median(theirs / ours), *pairs[0][1][1:]


def intelex_fit(settings, X, y):
    return timed(import_module("sklearnex.svm").SVC(cache_size=2000, **settings).fit, X, y)[1]


def beside_intelex(settings, X, y, seconds, cap):
    """How many times as long as `seconds` intelex takes. It is stopped after `cap` seconds."""
    if "intelex" not in solver.peers("SVC"):
        return ""
    with multiprocessing.get_context("spawn").Pool(1) as process:
        process.apply(intelex_fit, (settings, X[:1000], y[:1000]))
        try:
            return f"{process.apply_async(intelex_fit, (settings, X, y)).get(cap) / seconds:.1f}"
        except multiprocessing.TimeoutError:
            return f"over {cap / seconds:.0f}"


def exact(options):
    """Exact `SVC`. A pass is one `predict` of the training rows"""
    own = "problem", "rows × features", "fit", "passes", "busy cores", "serial share"
    header(*own, "× the release", "objective", "same predictions", "× intelex")
    ratios = []
    for problem in EXACT:
        problem = problem._replace(rows=QUICK_ROWS) if options.quick else problem
        X, y, X_test = problem.data(options.data)
        settings = problem.settings("SVC", X)
        model = fewfit.SVC(**settings).fit(X[:QUICK_ROWS], y[:QUICK_ROWS])
        seconds, shares = profiled_fit(model, X, y)
        objective, predicted = answers(model, X_test)
        beside = ["", "", ""]
        if options.release:
            seconds, ratio, *old = beside_release(options, settings, X, y, X_test)
            ratios.append(ratio)
            agreed = np.mean(predicted == old[1])
            beside = f"{ratio:.2f}", f"{objective / old[0] - 1:+.0e}", f"{agreed:.2%}"
        some = X[:PREDICTED_ROWS]
        a_pass = np.median([timed(model.predict, some)[1] for _ in range(PAIRS)])
        passes = seconds / (a_pass * len(X) / len(some))
        intelex = beside_intelex(settings, X, y, seconds, options.cap)
        shape = f"{len(X):,} × {X.shape[1]}"
        row(problem.file, shape, f"{seconds:.1f} s", f"{passes:.1f}", *shares, *beside, intelex)
    if ratios:
        row("geometric mean", *[""] * 5, f"{geometric_mean(ratios):.2f}", "", "", "")


if __name__ == "__main__":
    parser = arguments(__doc__, with_release=True)
    parser.add_argument("--cap", type=float, default=40, help="seconds for each fit by intelex")
    run_tables(__doc__, [exact, tuned, auto], warm_up, parser)
