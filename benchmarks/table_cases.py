"""AutoClassifier beyond everyday tables: pixels, embeddings, many rows, dates and picked labels.

Needs the `embed` extra.
"""

import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from io import StringIO
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.common import (
    arguments,
    header,
    in_release,
    load,
    peak_memory,
    row,
    run_tables,
    timed,
)
from benchmarks.embeddings import BANKING_POOL
from fewfit import ActiveLearner, AutoClassifier, MultilevelSVC, embed
from fewfit.cli import main


def held_out(X, y):
    """X and y to train on, in random order, and a stratified quarter to test on."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, random_state=0, stratify=y)
    return X, y, X_test, y_test


def table(path):
    frame = pd.read_parquet(path)
    return held_out(frame.drop(columns="label"), frame["label"].to_numpy())


def banking77(options):
    frame = pd.read_parquet(options.data / "banking77.parquet")
    X, y = embed(frame["text"]), frame["label"].to_numpy(str)
    order = np.random.default_rng(0).permutation(BANKING_POOL)
    return X[order], y[order], X[BANKING_POOL:], y[BANKING_POOL:]


def auc(model, X, y):
    return roc_auc_score(y == model.classes_[1], model.predict_proba(X)[:, 1])


def beside_the_svm(name, data, size):
    X, y, *test = data
    cells = []
    for model in AutoClassifier(), MultilevelSVC(scoring="accuracy"):
        _, seconds = timed(model.set_params(random_state=0).fit, X[:size], y[:size])
        method = f"{model.method_}: " if isinstance(model, AutoClassifier) else ""
        cells.append(f"{method}{model.score(*test):.4f}, {seconds:.2f} s")
    row(name, f"{len(y[:size]):,}", *cells)


def vectors(options):
    """Pixels and embeddings: accuracy, and the time of a fit"""
    header("data", "labels", "AutoClassifier", "MultilevelSVC")
    sets = {name: held_out(*load(options.data, name, np.float32)) for name in ("usps", "letter")}
    for name, data in (sets | {"banking77": banking77(options)}).items():
        for size in (200, 600, None)[: 2 if options.quick else None]:
            beside_the_svm(name, data, size)


def covertype(options):
    """Many rows with clean labels: accuracy, and the time of a fit"""
    header("data", "labels", "AutoClassifier", "MultilevelSVC")
    data = held_out(*load(options.data, "covertype", np.float32))
    beside_the_svm("covertype", data, 30_000 if options.quick else None)


def fit_census(path, share):
    """AUC, seconds, and bytes of features and at the peak, in a process that does nothing else."""
    warm_up()
    X, y, *test = table(path)
    n = int(share * len(y))
    model, seconds = timed(AutoClassifier(random_state=0).fit, X[:n], y[:n])
    peak, features = peak_memory(), n * model.transform(X[:1]).nbytes
    return f"{n:,}", f"{auc(model, *test):.4f}", f"{seconds:.1f} s", features, peak


def census(options):
    """Many rows with noisy labels"""
    header("model", "rows", "AUC", "fit", "features", "peak memory")
    path = options.data / "census.parquet"
    for share in (0.1, 1.0)[: 1 if options.quick else None]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            *cells, features, peak = process.submit(fit_census, path, share).result()
        row("AutoClassifier", *cells, f"{features / 1e6:,.0f} MB", f"{peak / 1e6:,.0f} MB")
    X, y, X_test, y_test = table(path)
    categories = dict.fromkeys(X.select_dtypes(exclude="number"), "category")
    boosting = HistGradientBoostingClassifier(random_state=0)
    _, seconds = timed(boosting.fit, X.astype(categories), y)
    score = auc(boosting, X_test.astype(categories), y_test)
    row("histogram boosting", f"{len(y):,}", f"{score:.4f}", f"{seconds:.1f} s", "", "")


def features(_options):
    """Labels that one column decides, beside five of noise: AUC from 200 labels, in 5 draws"""
    header("label", "mean", "least")
    scores = {"a date is on a weekend": [], "a log-normal amount is over a threshold": []}
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(2_200, 4)), columns=list("abcd"))
        X["date"] = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(1e8, size=2_200), "s")
        X["amount"] = rng.lognormal(3, 3, 2_200)
        labels = X["date"].dt.day_of_week >= 5, np.log(X["amount"]) > 2
        for found, y in zip(scores.values(), labels, strict=True):
            model = AutoClassifier(random_state=seed).fit(X[:200], y[:200])
            found.append(auc(model, X[200:], y[200:]))
    for name, found in scores.items():
        row(name, f"{np.mean(found):.4f}", f"{min(found):.4f}")


def extra_column(options):
    """banking77's embeddings beside a random column of three values: accuracy"""
    header("labels", "alone", "with the column")
    X, y, X_test, y_test = banking77(options)
    rng = np.random.default_rng(0)
    wider, wider_test = (
        pd.DataFrame(part).add_prefix("e").assign(channel=rng.choice(list("abc"), len(part)))
        for part in (X, X_test)
    )
    for size in (200, 600, len(y))[: 2 if options.quick else None]:
        scores = [
            AutoClassifier(random_state=0).fit(training[:size], y[:size]).score(test, y_test)
            for training, test in ((X, X_test), (wider, wider_test))
        ]
        row(f"{size:,}", *(f"{score:.4f}" for score in scores))


def steadiness(options):
    """Accuracy at every count of labels from 10 to 200 of one picked sequence"""
    header("data", "at 30", "at 200", "the largest fall from one more label, past the 30th")
    X, y, X_test, y_test = banking77(options)
    intents = np.unique(y)[:15]
    kept, kept_test = np.isin(y, intents), np.isin(y_test, intents)
    sets = {
        "churn": table(options.data / "tables" / "classification" / "churn.parquet"),
        "banking77, 15 classes": (X[kept], y[kept], X_test[kept_test], y_test[kept_test]),
    }
    for name, (X, y, *test) in sets.items():
        order, accuracy = picked_sequence(X, y, 60 if options.quick else 200), {}
        for count in range(10, len(order) + 1):
            labels = np.full(len(y), None)
            labels[order[:count]] = y[order[:count]]
            if len(set(y[order[:count]])) > 1:
                accuracy[count] = AutoClassifier(random_state=0).fit(X, labels).score(*test)
        curve = pd.Series(accuracy).loc[30:]
        falls = -curve.diff()
        fall = f"{falls.max():.3f}, at {falls.idxmax()}"
        row(name, f"{curve.iloc[0]:.3f}", f"{curve.iloc[-1]:.3f}", fall)


def picked_sequence(X, y, size):
    learner, order = ActiveLearner(X, random_state=0), []
    while len(order) < size:
        rows = learner.query(10)
        learner.teach(rows, y[rows])
        order.extend(rows)
    return np.array(order)


def fit_many_classes():
    """Accuracy and seconds."""
    rng, y = np.random.default_rng(0), np.arange(6_000) % 300
    X = (1.5 * rng.normal(size=(300, 10))[y] + rng.normal(size=(6_000, 10))) * np.logspace(0, 3, 10)
    model, seconds = timed(AutoClassifier(random_state=0).fit, X[:3_000], y[:3_000])
    return model.score(X[3_000:], y[3_000:]), seconds


def fit_many_columns():
    """The printed accuracy, and the seconds of the whole command."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 3_000))).add_prefix("c")
    X = X.mul(rng.lognormal(0, 2, 3_000)).assign(label=X["c0"] + rng.normal(size=100) / 2 > 0)
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()) as printed:
        X.to_parquet(data := f"{folder}/wide.parquet")
        _, seconds = timed(main, ["fit", data, "-o", f"{folder}/model", "--json"])
    return json.loads(printed.getvalue())["score"]["accuracy"], seconds


def shapes(options):
    """300 classes of 10 rows, and `fit` on 100 rows of 3,000 columns: accuracy and time"""
    header("case", "fewfit", "release")
    for case in fit_many_classes, fit_many_columns:
        found = [case(), *([in_release(options.release, warm_up, case)] if options.release else [])]
        row(case.__name__, *("{:.3f}, {:.1f} s".format(*own) for own in found))


def warm_up():
    X = np.random.default_rng(0).normal(size=(3_000, 4)).astype(np.float32)
    for method in "auto", "svm":
        AutoClassifier(method).fit(X, np.digitize(X[:, 0], [-1, 1])).predict(X)


if __name__ == "__main__":
    tables = [vectors, covertype, census, shapes, features, extra_column, steadiness]
    run_tables(__doc__, tables, warm_up, arguments(__doc__, with_release=True))
