"""How well `estimate`, thresholds, `audit`, novelty and ordered folds do on public data.

python -m benchmarks.decisions DATA_FOLDER [estimate] [evaluate] [cv] [audit] [novelty] [order]
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks import common
from fewfit import (
    ActiveLearner,
    AutoClassifier,
    audit,
    cross_validate,
    embed,
    estimate,
    evaluate,
)
from fewfit.features import encode
from fewfit.workflow.estimation import model_for_estimate

SEEDS = range(3)
ESTIMATED = {
    "usps": "classification",
    "tables/classification/churn": "classification",
    "tables/classification/caravan": "classification",
    "tables/regression/diamonds": "regression",
}
PICKED, TRAINED, TESTED = 100, 600, 500


def split(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_parquet(path)
    return frame.drop(columns="label"), frame["label"].to_numpy()


def picks(X, y: np.ndarray, task: str, seed: int) -> np.ndarray:
    learner, rows = ActiveLearner(X, task=task, random_state=seed), np.empty(0, int)
    while len(rows) < PICKED:
        learner.teach(batch := learner.query(25), y[batch])
        rows = np.append(rows, batch)
    return rows


def plain_widths(sample: np.ndarray, names: pd.Index, n_rows: int, task: str) -> np.ndarray:
    """Student's or Wilson's interval of the random labels alone, less for a finite table."""
    n, finite = len(sample), np.sqrt(1 - len(sample) / n_rows)
    if task == "regression":
        return np.array([2 * stats.t.ppf(0.975, n - 1) * stats.sem(sample) * finite])
    tests = (stats.binomtest(int((sample == name).sum()), n) for name in names)
    return np.array([np.ptp(t.proportion_ci(method="wilson")) for t in tests]) * finite * n_rows


def estimates(folder: Path, runs: int) -> None:
    """Each run draws new random rows, beside one of three sets of picks, and fits anew."""
    common.header("table", "random", "picked", "runs", "held", "width over plain", "at most")
    for name, task in ESTIMATED.items():
        frame, y = split(folder / f"{name}.parquet")
        X = encode(frame)
        truth = (
            pd.Series({"mean": y.mean()}) if task == "regression" else pd.Series(y).value_counts()
        )
        picked = [picks(X, y, task, seed) for seed in SEEDS]
        for n_random, n_picked in product((100, 300), (0, PICKED)):
            held, widths, plain = [], [], []
            for run in range(runs):
                own, random = (
                    picked[run % 3][:n_picked],
                    np.random.default_rng([n_random, n_picked, run]),
                )
                drawn = random.choice(np.setdiff1d(np.arange(len(y)), own), n_random, replace=False)
                labels = pd.Series(y).where(np.isin(np.arange(len(y)), [*own, *drawn]))
                found = estimate(X, labels, drawn, model=model_for_estimate(task, run))
                true = truth[found.index].to_numpy()
                held += list((found["low"] <= true) & (true <= found["high"]))
                widths += list(found["high"] - found["low"])
                plain += list(plain_widths(y[drawn], found.index, len(y), task))
            ratios = f"{sum(widths) / sum(plain):.2f}", f"{max(np.divide(widths, plain)):.2f}"
            common.row(Path(name).name, n_random, n_picked, runs, f"{np.mean(held):.1%}", *ratios)


def threshold_lines(folder: Path, runs: int, by_folds: bool) -> None:
    """How often each line holds the accuracy, on all other rows, of the model of all labels."""
    common.header("table", "runs", "all lines held", "each threshold")
    for name in "usps", "banking77":
        frame, y = split(folder / f"{name}.parquet")
        X, held = embed(frame.iloc[:, 0]) if name == "banking77" else frame.to_numpy(), []
        for run in range(runs):
            random = np.random.default_rng(run)
            if by_folds or run % 25 == 0:
                known, new = np.split(random.permutation(len(y)), [TRAINED])
                model = AutoClassifier(random_state=run).fit(X[known], y[known])
                probabilities = np.zeros((len(y), len(model.classes_)))
                probabilities[new] = model.predict_proba(X[new])
            if by_folds:
                report, rest = cross_validate(model, X[known], y[known], repeats=1), new
            else:
                tested, rest = np.split(random.permutation(new), [TESTED])
                report = evaluate(model, X[tested], y[tested])
            best = probabilities[rest].max(axis=1)
            is_right = model.classes_[probabilities[rest].argmax(axis=1)] == y[rest]
            for line in report["thresholds"]:
                if line["rows"] and (answered := best >= line["threshold"]).any():
                    low, high = line["accuracy_interval"]
                    held.append((line["threshold"], low <= is_right[answered].mean() <= high))
        lines = pd.DataFrame(held, columns=["threshold", "held"])
        each = lines.groupby("threshold")["held"].agg(["sum", "size"])
        shown = ", ".join(f"{at:g}: {hits}/{size}" for at, hits, size in each.itertuples())
        common.row(name, runs, f"{lines['held'].mean():.1%}", shown)


def flipped_labels(folder: Path) -> None:
    X, y = split(folder / "usps.parquet")
    classes, found = np.unique(y), []
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        rows = random.choice(len(y), 600, replace=False)
        labels = y[rows].copy()
        for row in range(20):
            labels[row] = random.choice(classes[classes != labels[row]])
        found.append(int((audit(X.iloc[rows], labels)["row"][:25] < 20).sum()))
    print(f"audit, usps: of 20 flipped labels among 600, the first 25 rows hold {found}")


def unseen_intents(folder: Path) -> None:
    texts, y = split(folder / "banking77.parquet")
    X, is_test = embed(texts.iloc[:, 0]), np.arange(len(y)) >= 10_003
    for n_labels in 600, 10_003:
        scores = []
        for seed in SEEDS if n_labels < 1_000 else SEEDS[:1]:
            random = np.random.default_rng(seed)
            is_unseen = np.isin(y, random.choice(np.unique(y), 10, replace=False))
            rows = random.permutation(np.flatnonzero(~is_test & ~is_unseen))[:n_labels]
            model = AutoClassifier(random_state=seed).fit(X[rows], y[rows])
            nearest = NearestNeighbors(n_neighbors=1).fit(X[rows]).kneighbors(X[is_test])[0][:, 0]
            pair = model.novelty(X[is_test]), nearest
            scores.append([roc_auc_score(is_unseen[is_test], score) for score in pair])
        ours, theirs = np.mean(scores, axis=0)
        print(f"novelty, banking77, {len(rows):,} labels: AUC {ours:.3f}; nearest row {theirs:.3f}")


def later_rows(folder: Path) -> None:
    X, y = split(folder / "eeg-eye-state.parquet")
    model = AutoClassifier("svm", scoring="balanced_accuracy", random_state=0)
    for name, order in {"shuffled folds": None, "later rows": "row"}.items():
        report = cross_validate(model, X, y, order=order, repeats=1)
        print(f"cv, eeg-eye-state, {name}: accuracy {report['accuracy']:.3f}")


PARTS = {
    "estimate": lambda options: estimates(options.folder, options.runs),
    "evaluate": lambda options: threshold_lines(options.folder, options.runs, by_folds=False),
    "cv": lambda options: threshold_lines(options.folder, options.runs, by_folds=True),
    "audit": lambda options: flipped_labels(options.folder),
    "novelty": lambda options: unseen_intents(options.folder),
    "order": lambda options: later_rows(options.folder),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--runs", type=int, default=200, help="of estimate, evaluate and cv")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        PARTS[part](arguments)
