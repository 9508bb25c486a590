"""How long picking takes, and how much memory."""

import multiprocessing
import resource
import sys

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import IMAGES, header, row, run_tables
from benchmarks.replay import best_time, peer, split
from fewfit import ActiveLearner
from fewfit.workflow.curves import COLOURS


def gaussian(n):
    X = np.random.default_rng(0).standard_normal((n, 128), np.float32)
    return X, X[:, :10].argmax(axis=1)


def pick(X, y, strategy, n_labelled, count, **settings):
    """Everything from the bare array to a taught batch."""
    learner = ActiveLearner(X, strategy, random_state=0, **settings)
    learner.teach(np.arange(n_labelled), y[:n_labelled])
    rows = learner.query(count)
    learner.teach(rows, y[rows])
    return rows


def max_herding(options):
    """25 of 10,000 × 128, beside scikit-activeml's MaxHerding."""
    X, y = gaussian(3000 if options.quick else 10_000)
    header("labelled", "coverage", "MaxHerding", "ratio")
    for n_labelled in (0, 100):
        known = np.where(np.arange(len(y)) < n_labelled, y, np.nan)
        herding, _ = peer("MaxHerding", X, None, 0)
        ours = best_time(pick, X, y, "coverage", n_labelled, 25)
        theirs = best_time(herding.query, X, known, batch_size=25, repeats=1)
        row(n_labelled, f"{ours:.3f} s", f"{theirs:.1f} s", f"{theirs / ours:.0f}×")


def peak_beyond_pool(n, *task):
    """In megabytes, for a whole fresh process, the interpreter and its imports included."""
    X, y = gaussian(n)
    pick(X, y, *task)
    unit = 1 if sys.platform == "darwin" else 1024
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit - X.nbytes) / 1e6


def million(options):
    """1,000,000 × 128 float32, beside one NumPy product `X @ v` a pick."""
    n = 100_000 if options.quick else 1_000_000
    tasks = [
        ("auto", 1000, 100),
        ("coverage", 1000, 100),
        ("farthest_first", 1000, 1000),
        ("farthest_first", 0, 1000),
        ("uncertain_farthest_first", 1000, 100),
    ]
    for task in tasks:
        pick(*gaussian(5000), *task)
    # A child's peak starts at its parent's, so these run before the pool exists here.
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as processes:
        peaks = [processes.apply(peak_beyond_pool, (n, *task)) for task in tasks]
    X, y = gaussian(n)
    product = best_time(np.matmul, X, X[0], repeats=10)
    print(f"One product takes {product * 1e3:.1f} ms.\n")
    header("strategy", "labelled", "picks", "time", "products ÷ time", "peak memory − pool")
    for task, peak in zip(tasks, peaks, strict=True):
        seconds = best_time(pick, X, y, *task, repeats=2)
        ratio = f"{task[2] * product / seconds:.1f}×"
        row(f"`{task[0]}`", *task[1:], f"{seconds:.2f} s", ratio, f"{peak:.0f} MB")


def batch_sizes(options):
    """Milliseconds to pick a batch from 5,000 USPS rows, with and without LSH."""
    sizes, figure = [25, 50, 100, 200, 400], Figure(figsize=(11, 4.2), layout="constrained")
    lines = [(name, "exact") for name in COLOURS if name not in ("margin", "random")]
    lines.append(("uncertain_farthest_first", "lsh"))
    header("labelled", "strategy", "index", *sizes)
    for axes, n_labelled in zip(figure.subplots(1, 2, sharey=True), (100, 4000), strict=True):
        X, y = split(options.data, "usps", 0, n_labelled + 5000, test_size=1)[:2]
        for strategy, index in lines:
            settings = {"index": index, "scale": False, "repeats": 1 if options.quick else 2}
            times = [
                1e3 * best_time(pick, X, y, strategy, n_labelled, b, **settings) for b in sizes
            ]
            row(n_labelled, f"`{strategy}`", index, *(f"{ms:.0f}" for ms in times))
            style, label = ("o-", strategy) if index == "exact" else ("s:", f"{strategy}, LSH")
            axes.loglog(sizes, times, style, color=COLOURS[strategy], label=label, markersize=4)
        axes.set(title=f"USPS, 5,000 open rows and {n_labelled:,} labelled", xlabel="batch size")
        axes.set_xticks(sizes, map(str, sizes))
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("milliseconds")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(IMAGES / "selection-time.png", dpi=90)


if __name__ == "__main__":
    run_tables(__doc__, [million, max_herding, batch_sizes])
