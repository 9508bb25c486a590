"""What `find` collects, and whether the range of how many are left holds, beside a release."""

import time
import warnings
from collections import Counter

import numpy as np
import pandas as pd

from benchmarks.common import arguments, header, in_release, row, run_tables
from fewfit import ActiveLearner

BATCH, STEPS, MOST_OTHERS = 25, (50, 100, 150, 200), 10_000
TUNED_ON = (
    "adult",
    "arena/online_shoppers_intention",
    "arena/GiveMeSomeCredit",
    "arena/bank-marketing",
    "arena/customer_satisfaction_in_airline",
)
CHECKED_ON = (
    "protein",
    "arena/HR_Analytics_Job_Change_of_Data_Scientists",
    "arena/Bank_Customer_Churn",
    "arena/jm1",
    "arena/polish_companies_bankruptcy",
)
# None of these set a default. Each has its class's share, and the most rows of other classes.
OTHER_POOLS = {
    "ann-thyroid": (0.02, 4_000),
    "cod-rna": (0.3, 5_000),
    "musk": (0.05, 2_000),
    "ringnorm": (0.03, 2_000),
    "arena/heloc": (0.2, 1_000),
    "arena/splice": (0.05, 1_000),
    "arena/qsar-biodeg": (0.1, 600),
    "tables/classification/caravan": (0.06, 5_000),
    "tables/classification/cells": (0.1, 1_200),
    "tables/classification/hpc-jobs": (0.03, 4_000),
}


def thinned(folder, name, share=0.01, most_others=MOST_OTHERS):
    """Distinct rows of a table, of which `share` are of its rarest class, and which those are."""
    frame = pd.read_parquet(folder / f"{name}.parquet").drop(columns="test", errors="ignore")
    frame = frame.drop_duplicates(frame.columns.drop("label")).sample(frac=1, random_state=0)
    is_rare = frame["label"] == frame["label"].value_counts().idxmin()
    others = frame[~is_rare][:most_others]
    rare = frame[is_rare][: round(len(others) * share / (1 - share))]
    frame = pd.concat([others, rare]).sample(frac=1, random_state=0)
    return frame.drop(columns="label").reset_index(drop=True), is_rare[frame.index].to_numpy()


def search(X, is_wanted, seed, n_known=2, is_counted=True):
    """How many rows of the class are labelled in the end, the known ones included. And at each
    step, how many are left, with the low and high ends that the learner gives, or None."""
    warnings.simplefilter("ignore")  # notices about the tables' columns
    learner, counts = ActiveLearner(X, find=True, random_state=seed), []
    rows = list(np.random.default_rng(seed).choice(np.flatnonzero(is_wanted), n_known, False))
    learner.teach(rows, is_wanted[rows])
    while len(rows) < STEPS[-1]:
        batch = learner.query(BATCH - len(rows) % BATCH)
        learner.teach(batch, is_wanted[batch])
        rows.extend(batch)
        if is_counted and len(rows) in STEPS:
            left, said = is_wanted.sum() - is_wanted[rows].sum(), learner.remaining_
            counts.append((left, None, None) if said is None else (left, said.low, said.high))
    return int(is_wanted[rows].sum()), counts


def warm_up():
    search(np.random.default_rng(0).normal(size=(400, 3)), np.arange(400) < 40, 0, 2, False)


def spread(found):
    return f"{np.mean(found):.1f} / {np.median(found):g} / {min(found)}"


def verdicts(counts):
    """How many ranges, and lower ends alone, hold the truth, and how often nothing is told."""
    told, held, widths = Counter(), Counter(), []
    for left, low, high in counts:
        told[kind := "none" if low is None else "low" if high is None else "range"] += 1
        held[kind] += low is not None and low <= left <= (np.inf if high is None else high)
        if high is not None:
            widths.append((low, high))
    typical = "{:g} to {:g}".format(*np.median(widths, axis=0)) if widths else ""
    return *(f"{held[kind]} of {told[kind]}" for kind in ("range", "low")), told["none"], typical


VERDICTS = "ranges that hold", "lower ends that hold", "not told", "median range"


def found_in(options, names):
    header("table", "rare rows", "found: mean / median / worst", "release", *VERDICTS)
    seeds, all_counts = range(options.seeds or (2 if options.quick else 10)), []
    for name in names:
        X, is_wanted = thinned(options.data, name)
        found, counts = zip(*(search(X, is_wanted, seed) for seed in seeds), strict=True)
        counts, before = [step for run in counts for step in run], ""
        if options.release:
            runs = [(search, X, is_wanted, seed, 2, False) for seed in seeds]
            before = spread([in_release(options.release, warm_up, *run)[0] for run in runs])
        row(name.rpartition("/")[2], is_wanted.sum(), spread(found), before, *verdicts(counts))
        all_counts += counts
    row("all", "", "", "", *verdicts(all_counts))


def checked(options):
    """1% of the rows, two known, 200 labels: tables that set no default."""
    found_in(options, CHECKED_ON)


def tuned(options):
    """The same, on tables that helped to set the defaults."""
    found_in(options, TUNED_ON)


def left(options):
    """Commoner classes and smaller pools, from 1, 2, 5 and 10 known rows in turn."""
    header("table", "rare rows", *VERDICTS)
    seeds, all_counts = range(options.seeds or (2 if options.quick else 8)), []
    for name, sizes in OTHER_POOLS.items():
        X, is_wanted = thinned(options.data, name, *sizes)
        runs = (search(X, is_wanted, seed, (1, 2, 5, 10)[seed % 4])[1] for seed in seeds)
        counts = [step for run in runs for step in run]
        row(name.rpartition("/")[2], is_wanted.sum(), *verdicts(counts))
        all_counts += counts
    row("all", "", *verdicts(all_counts))


def batch_seconds(n_rows):
    X = np.random.default_rng(0).standard_normal((n_rows, 32), np.float32)
    is_wanted = X[:, 0] + X[:, 1] > 3.3
    learner, seconds = ActiveLearner(X, find=True, random_state=0), []
    rows = np.append(np.flatnonzero(is_wanted)[:5], np.arange(100))
    for _ in range(3):
        learner.teach(rows, is_wanted[rows])
        start = time.perf_counter()
        rows, _ = learner.query(BATCH), learner.remaining_
        seconds.append(time.perf_counter() - start)
    return f"{np.median(seconds):.2f}"


def speed(options):
    """Seconds for a batch and the number left, on Gaussian rows of 32 columns."""
    n_rows = 20_000 if options.quick else 1_000_000
    header("rows", "this version", "release")
    before = in_release(options.release, warm_up, batch_seconds, n_rows) if options.release else ""
    row(f"{n_rows:,}", batch_seconds(n_rows), before)


if __name__ == "__main__":
    parser = arguments(__doc__, with_release=True)
    parser.add_argument("--seeds", type=int, help="so many starts on each table")
    run_tables(__doc__, [checked, tuned, left, speed], warm_up, parser)
