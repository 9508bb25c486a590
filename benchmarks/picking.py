"""What `auto` is worth: the model that its picks teach, beside random rows."""

import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import brier_score_loss, r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.common import arguments, header, row, run_tables
from benchmarks.replay import BATCH, remembered
from fewfit import ActiveLearner, AutoClassifier, AutoRegressor, MultilevelSVC, embed, read_table

POOL_ROWS = TEST_ROWS = 5000
ARENA_ROWS = 4000
AUTO_STEPS, RANDOM_STEPS = (100, 150, 200, 250, 300), (100, 200, 600)
CURVE_STEPS = (50, 150, 250, 350, 450, 550)  # the middles of six equal parts of the curve


class Replay(NamedTuple):
    """A pool, and held-out rows."""

    X: pd.DataFrame
    y: np.ndarray
    test_X: pd.DataFrame
    test_y: np.ndarray
    seed: int

    @classmethod
    def of(cls, X, y, seed, stratify=True):
        """A quarter is held out. Neither side has more than 5,000 rows."""
        X, test_X, y, test_y = train_test_split(
            X, y, random_state=seed, stratify=y if stratify else None
        )
        return cls(X[:POOL_ROWS], y[:POOL_ROWS], test_X[:TEST_ROWS], test_y[:TEST_ROWS], seed)

    def fitted(self, kind, rows):
        """The model of the pool, with only these rows labelled."""
        y = np.full(len(self.y), None)
        y[rows] = self.y[rows]
        return kind(random_state=self.seed).fit(self.X, y)

    def auc(self, rows):
        """The mean over each class against the rest; a class never seen counts as chance."""
        if len(set(self.y[rows])) < 2:
            return 0.5
        model = self.fitted(AutoClassifier, rows)
        p = pd.DataFrame(model.predict_proba(self.test_X), columns=model.classes_)
        y = self.test_y
        return np.mean([roc_auc_score(y == c, p[c]) if c in p else 0.5 for c in np.unique(y)])

    def r2(self, rows):
        return r2_score(self.test_y, self.fitted(AutoRegressor, rows).predict(self.test_X))

    def accuracies(self, rows):
        svm = MultilevelSVC(random_state=self.seed).fit(self.X[rows], self.y[rows])
        models = self.fitted(AutoClassifier, rows), svm
        return [model.score(self.test_X, self.test_y) for model in models]


def seeds(options, count=5):
    return range(options.seeds or (2 if options.quick else count))


@cache
def table(path):
    frame = read_table(path)
    y = frame.pop("label" if "label" in frame else "y")
    return frame, y.to_numpy(float if path.parent.name == "regression" else str)


def picks(X, y, strategy, seed, n_labels):
    learner, rows = ActiveLearner(X, strategy, random_state=seed), []
    while len(rows) < n_labels:
        batch = learner.query(BATCH)
        learner.teach(batch, y[batch])
        rows.extend(batch)
    return np.array(rows)


def curves(options, name, replays, score, strategy, steps):
    """Seeds × steps: the `score` of the strategy's first picks."""

    def curve(replay):
        def compute():
            rows = picks(replay.X, replay.y, strategy, replay.seed, steps[-1])
            return [score(replay, rows[:count]) for count in steps]

        return remembered(options.keep, f"{name}-{strategy}-{replay.seed}-scores", compute)

    return np.array([curve(replay) for replay in replays])


def print_by_table(options, folder, score, steps):
    header("table", *(f"{name}, {count}" for name in steps for count in steps[name]))
    lines = []
    for path in sorted((options.data / "tables" / folder).glob("*.parquet")):
        stratify = folder == "classification"
        replays = [Replay.of(*table(path), seed, stratify) for seed in seeds(options)]
        runs = [curves(options, path.stem, replays, score, *each) for each in steps.items()]
        lines.append(np.hstack(runs).mean(axis=0))
        row(path.stem, *(f"{value:.3f}" for value in lines[-1]))
    row("mean", *(f"{value:.4f}" for value in np.mean(lines, axis=0)))


def classes(options):
    """AUC of `AutoClassifier()` on everyday tables, by strategy and labels."""
    steps = {"auto": AUTO_STEPS, "coverage": (200,), "random": RANDOM_STEPS}
    print_by_table(options, "classification", Replay.auc, steps)


def arena(options):
    """AUC with 200 labels from 4,000 rows, on the arena's two-class tables of over 2,000."""
    listed, gains = pd.read_csv(options.data / "arena" / "tables.csv"), []
    names = listed.query("problem_type == 'binary' and rows > 2000")["name"]
    header("table", "auto", "random", "gain")
    for name in names[: 2 if options.quick else None]:
        X = pd.read_parquet(options.data / "arena" / f"{name}.parquet").drop(columns="test")
        y = X.pop("label").to_numpy(str)
        whole = (Replay.of(X, y, seed) for seed in seeds(options, 8))
        replays = [own._replace(X=own.X[:ARENA_ROWS], y=own.y[:ARENA_ROWS]) for own in whole]
        auto, random = (
            curves(options, f"arena-{name}", replays, Replay.auc, strategy, (200,))[:, 0]
            for strategy in ("auto", "random")
        )
        gains.append(auto - random)
        row(name, f"{auto.mean():.3f}", f"{random.mean():.3f}", f"{gains[-1].mean():+.3f}")
    error = np.sqrt(np.var(gains, axis=1, ddof=1).mean() / np.size(gains))
    row("mean ± standard error", "", "", f"{np.mean(gains):+.4f} ± {error:.4f}")


def amounts(options):
    """R² of `AutoRegressor()`, by strategy and labels."""
    print_by_table(options, "regression", Replay.r2, {"auto": (200,), "random": (200,)})


def vectors(folder, name):
    if name == "banking77":  # its 3,080 test texts
        frame = pd.read_parquet(folder / "banking77.parquet")[10_003:]
        return embed(frame.iloc[:, 0]), frame["label"].to_numpy(str)
    X, y = table(folder / f"{name}.parquet")
    return X.to_numpy(np.float32), y


def many_classes(options):
    """Accuracy, mean over the curve to 600 labels: `AutoClassifier()` / `MultilevelSVC()`."""
    header("data", "auto", "coverage")
    for name in ("usps", "letter", "banking77"):
        X, y = vectors(options.data, name)
        replays = [Replay.of(X, y, seed) for seed in seeds(options, 3)]
        means = (
            curves(options, name, replays, Replay.accuracies, strategy, CURVE_STEPS).mean((0, 1))
            for strategy in ("auto", "coverage")
        )
        row(name, *(f"{ours:.4f} / {svm:.4f}" for ours, svm in means))


def probabilities(options):
    """All of bank-full, 300 picked labels: are the probabilities those of the pool?"""
    X, y = table(options.data / "raw" / "bank-full.csv")
    header("seed", "positives", "sum of probabilities", "Brier score")
    for seed in seeds(options):
        model = Replay(X, y, X, y, seed).fitted(AutoClassifier, picks(X, y, "auto", seed, 300))
        p = model.predict_proba(X)[:, 1]
        row(seed, np.sum(y == "yes"), f"{p.sum():.0f}", f"{brier_score_loss(y == 'yes', p):.4f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # notices about the tables' columns
    parser = arguments(__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save and reuse the scores")
    parser.add_argument("--seeds", type=int, help="so many, in place of each table's own number")
    run_tables(__doc__, [classes, arena, amounts, many_classes, probabilities], parser=parser)
