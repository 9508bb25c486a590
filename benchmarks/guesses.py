"""What `guesses=` is worth, beside the guesses alone and the true labels alone.

The data sets' own labels are the true ones. On banking77 the guesses are model-labelled: each is
the class whose name is nearest to the text, by the default embedding. On the tables they are
rule-labelled, by the rules below. Needs the `embed` extra.
"""

import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score, roc_auc_score

from benchmarks.common import arguments, header, row, run_tables
from benchmarks.replay import BATCH
from fewfit import ActiveLearner, AutoClassifier, AutoRegressor, embed

BANKING_POOL, POOL_ROWS, TEST_ROWS = 10_003, 4_000, 3_000
CLASS_RULES = {
    "adult": lambda X: np.where(
        (X["education-num"] >= 13) & (X["marital-status"] == "Married-civ-spouse"), ">50K", "<=50K"
    ),
    "tables/classification/churn": lambda X: np.where(
        (X.number_customer_service_calls >= 4) | (X.total_day_minutes > 260), "yes", "no"
    ),
    "tables/classification/credit": lambda X: np.where(
        (X.Records == "yes") | (X.Seniority < 1), "bad", "good"
    ),
    "arena/heloc": lambda X: np.where(X.ExternalRiskEstimate < 70, "Bad", "Good"),
    "arena/online_shoppers_intention": lambda X: np.where(X.PageValues > 0, "True", "False"),
}
AMOUNT_RULES = {
    "tables/regression/diamonds": lambda X: 5_000 * X.carat**1.5,
    "tables/regression/ames": lambda X: 120 * X.Gr_Liv_Area + 1_000 * (X.Year_Built - 1970),
    "arena/houses": lambda X: np.log(50_000 * X.MedianIncome),
}


class Case(NamedTuple):
    """A pool, and test rows that the model gets no guess for."""

    X: Any
    y: np.ndarray
    guesses: np.ndarray
    test_X: Any
    test_y: np.ndarray
    test_guesses: np.ndarray
    seed: int

    def random(self, count):
        return np.random.default_rng(self.seed).permutation(len(self.y))[:count]

    def picked(self, count, guesses):
        learner, rows = ActiveLearner(self.X, guesses=guesses, random_state=self.seed), []
        while len(rows) < count:
            batch = learner.query(BATCH)
            learner.teach(batch, self.y[batch])
            rows.extend(batch)
        return rows

    def fitted(self, rows, guesses):
        y = np.full(len(self.y), None)
        y[rows] = self.y[rows]
        kind = AutoRegressor if self.y.dtype == float else AutoClassifier
        return kind(guesses=guesses, random_state=self.seed).fit(self.X, y)

    def accuracy(self, rows, guesses):
        return self.fitted(rows, guesses).score(self.test_X, self.test_y)

    def scores(self, rows, guesses):
        """Accuracy, AUC and log loss; or R², and the share of rows in their 90% intervals."""
        model, X, y = self.fitted(rows, guesses), self.test_X, self.test_y
        if isinstance(model, AutoRegressor):
            low, high = model.predict_interval(X)
            return model.score(X, y), np.mean((low <= y) & (y <= high))
        p = model.predict_proba(X)[:, 1]
        return model.score(X, y), roc_auc_score(y, p), log_loss(y, p)

    def rule_scores(self):
        y, guesses = self.test_y, self.test_guesses
        if y.dtype == float:
            return (r2_score(y, guesses),)
        return np.mean(y == guesses), roc_auc_score(y, guesses == max(y))

    def useless(self, rows):
        """The guesses shuffled; all of one class; and a rule that has no bearing on the labels.

        The one class is among the labels of `rows`, since guesses that name none are refused.
        """
        rng, X = np.random.default_rng(self.seed), pd.DataFrame(self.X).select_dtypes("number")
        known = self.guesses[np.isin(self.guesses, self.y[rows])]
        kinds = {
            "shuffled": rng.permutation(self.guesses),
            "one class": np.full(len(X), pd.Series(known).mode()[0]),
        }
        if len(classes := np.unique(self.y)) == 2:
            codes = pd.Series(self.y == classes[1], X.index)
            column = X[X.loc[:, X.nunique() > 50].corrwith(codes).abs().idxmin()]
            kinds["irrelevant"] = classes[(column > column.median()).to_numpy(int)]
        return kinds


@cache
def _banking(folder):
    frame = pd.read_parquet(folder / "banking77.parquet")
    X, y = np.asarray(embed(frame["text"])), frame["label"].to_numpy(str)
    names = np.unique(y)
    nearest = (X @ np.asarray(embed([name.replace("_", " ") for name in names])).T).argmax(axis=1)
    pool, test = zip(
        *(np.split(own, [BANKING_POOL]) for own in (X, y, names[nearest])), strict=True
    )
    return *pool, *test


def cases(options, name):
    count = 3 if name == "banking77" else 8
    for seed in range(options.seeds or (2 if options.quick else count)):
        if name == "banking77":
            yield Case(*_banking(options.data), seed)
            continue
        X = pd.read_parquet(options.data / f"{name}.parquet").drop(columns="test", errors="ignore")
        X = X.sample(frac=1, random_state=seed)
        y = X.pop("label").to_numpy(str if name in CLASS_RULES else float)
        guesses = np.asarray((CLASS_RULES | AMOUNT_RULES)[name](X), y.dtype)
        end = min(POOL_ROWS, len(y) * 3 // 4)
        pool, test = slice(end), slice(end, end + TEST_ROWS)
        yield Case(X[pool], y[pool], guesses[pool], X[test], y[test], guesses[test], seed)


def mean(runs):
    return " / ".join(f"{value:.3f}" for value in np.atleast_1d(np.mean(list(runs), axis=0)))


def banking(options):
    """Accuracy on banking77's test texts."""
    each = list(cases(options, "banking77"))
    header("true labels", "alone", "with guesses")
    row(
        "none",
        mean(np.mean(c.test_guesses == c.test_y) for c in each[:1]) + " (the guesses)",
        mean(c.accuracy([], c.guesses) for c in each[:1]),
    )
    for count in options.labels or (100, 800):
        row(
            f"{count} random",
            mean(c.accuracy(c.random(count), None) for c in each),
            mean(c.accuracy(c.random(count), c.guesses) for c in each),
        )
    row(
        "200 picked",
        mean(c.accuracy(c.picked(200, None), None) for c in each),
        mean(c.accuracy(c.picked(200, c.guesses), c.guesses) for c in each),
    )


def _by_table(options, names):
    header("table", "labels", "the rule", "labels alone", "both")
    for name in names:
        each = list(cases(options, name))
        for count in options.labels or (50,):
            row(
                name.rpartition("/")[2],
                count,
                mean(c.rule_scores() for c in each),
                mean(c.scores(c.random(count), None) for c in each),
                mean(c.scores(c.random(count), c.guesses) for c in each),
            )


def classes(options):
    """Accuracy / AUC / log loss, with random labels."""
    _by_table(options, CLASS_RULES)


def amounts(options):
    """R² / the share of rows in their 90% intervals, with random labels."""
    _by_table(options, AMOUNT_RULES)


def picks(options):
    """Accuracy / AUC / log loss, with guesses and 100 labels."""
    header("table", "random", "picked")
    for name in CLASS_RULES:
        each = list(cases(options, name))
        row(
            name.rpartition("/")[2],
            mean(c.scores(c.random(100), c.guesses) for c in each),
            mean(c.scores(c.picked(100, c.guesses), c.guesses) for c in each),
        )


def useless(options):
    """What useless guesses add to the accuracy / AUC / log loss of 50 labels; banking77 has 100."""
    header("data", "shuffled", "one class", "irrelevant")
    for name in (*CLASS_RULES, "banking77"):
        changes = []
        for case in cases(options, name):
            score, count = (case.scores, 50) if name in CLASS_RULES else (case.accuracy, 100)
            alone = np.array(score(rows := case.random(count), None))
            changes.append([score(rows, own) - alone for own in case.useless(rows).values()])
        row(name.rpartition("/")[2], *map(mean, zip(*changes, strict=True)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # notices about the tables' columns
    parser = arguments(__doc__)
    parser.add_argument("--seeds", type=int, help="so many, in place of 8, or 3 on banking77")
    parser.add_argument("--labels", type=int, nargs="+", help="other counts of random labels")
    run_tables(__doc__, [banking, classes, amounts, picks, useless], parser=parser)
