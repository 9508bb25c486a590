"""AutoClassifier and AutoRegressor beside CatBoost and scikit-learn's models, on everyday tables.

The data folder has `tables/classification` and `tables/regression`. A quarter of each table is held
out, and a model sees only the rows that it trains on.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from joblib import Memory
from sklearn import ensemble, linear_model, metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common import arguments, geometric_mean, header, row, run_tables, timed
from fewfit import AutoClassifier, AutoRegressor

SIZES = {"classification": (200, 1_000, None), "regression": (200, None)}  # None: all rows
MODELS = ("fewfit", "CatBoost", "boosting", "forest", "linear")


class Run(NamedTuple):
    """One draw of `size` training rows from a table."""

    path: Path
    size: int | None
    draw: int

    @property
    def has_classes(self):
        return self.path.parent.name == "classification"

    def rows(self):
        """X and y to train on, and to test on."""
        training, test = split(self.path, self.has_classes)
        training = training.sample(self.size or len(training), random_state=self.draw)
        return [(part.drop(columns="label"), part["label"]) for part in (training, test)]


@cache
def split(path, stratified):
    frame = pd.read_parquet(path)
    strata = frame["label"] if stratified else None
    return train_test_split(frame, test_size=0.25, random_state=0, stratify=strata)


def runs(options, task, size, draws):
    paths = sorted((options.data / "tables" / task).glob("*.parquet"))
    return [
        Run(path, size, draw)
        for path in paths[: 2 if options.quick else None]
        for draw in range(draws if size and not options.quick else 1)
    ]


def one_hot(estimator):
    """`estimator` behind standardised numbers, with gaps filled, and one-hot categories."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(encoder, estimator)


def new_model(name, has_classes, X, seed):
    """With default settings. CatBoost and histogram boosting read categories themselves."""
    if name == "fewfit":
        return (AutoClassifier if has_classes else AutoRegressor)(random_state=seed)
    if name == "CatBoost":
        kind = CatBoostClassifier if has_classes else CatBoostRegressor
        categories = list(X.select_dtypes("category"))
        return kind(cat_features=categories, random_seed=seed, verbose=0, allow_writing_files=False)
    if name == "linear":
        return one_hot(
            linear_model.LogisticRegression(max_iter=1_000) if has_classes else linear_model.Ridge()
        )
    suffix = "Classifier" if has_classes else "Regressor"
    if name == "forest":
        return one_hot(getattr(ensemble, f"RandomForest{suffix}")(n_jobs=-1, random_state=seed))
    return getattr(ensemble, f"HistGradientBoosting{suffix}")(random_state=seed)


def with_categories(X):
    """Text columns as pandas' categories, of which a gap is one."""
    texts = X.select_dtypes(exclude="number").columns
    return X.assign(**{name: X[name].fillna("(gap)").astype("category") for name in texts})


def class_scores(model, X, y, n_trained):
    """AUC and log loss. A class that the draw missed gets the probability of half a row."""
    truth = pd.get_dummies(y)
    known = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    p = known.reindex(columns=truth.columns, fill_value=0.5 / n_trained).to_numpy()
    p = p / p.sum(axis=1, keepdims=True)
    return {"AUC": metrics.roc_auc_score(truth, p), "log loss": metrics.log_loss(truth, p)}


def amount_scores(model, X, y):
    scores = {"R²": metrics.r2_score(y, model.predict(X))}
    if isinstance(model, AutoRegressor):
        scores["held"] = y.between(*model.predict_interval(X, 0.9)).mean()
    return scores


def measure(name, run):
    """The model's scores on the held-out rows, and the seconds of its fit."""
    (X, y), (X_test, y_test) = run.rows()
    if name != "fewfit":
        X, X_test = with_categories(X), with_categories(X_test)
    model, seconds = timed(new_model(name, run.has_classes, X, run.draw).fit, X, y)
    if run.has_classes:
        return class_scores(model, X_test, y_test, len(y)) | {"seconds": seconds}
    return amount_scores(model, X_test, y_test) | {"seconds": seconds}


def results(names, some_runs, folder=None):
    """Each model's mean results on each table. Those of the peers are kept in `folder`."""
    remembered = Memory(folder, verbose=0).cache(_peer_results)
    records = [
        {"model": name, "table": run.path.stem}
        | (measure(name, run) if name == "fewfit" else remembered(name, *run))
        for run in some_runs
        for name in names
    ]
    return pd.DataFrame(records).groupby(["model", "table"]).mean()


def _peer_results(name, path, size, draw):
    return measure(name, Run(path, size, draw))


def print_scores(options, task, scores):
    for size in SIZES[task]:
        found = results(MODELS, runs(options, task, size, options.draws), options.cache)
        header(f"{size:,} labels" if size else "all rows", *MODELS)
        by_model = [found.loc[name] for name in MODELS]
        for table in by_model[0].index:
            row(table, *(_cell(frame.loc[table], scores) for frame in by_model))
        row("mean", *(_cell(frame.mean(), scores) for frame in by_model))
        print()


def _cell(values, scores):
    return ", ".join(f"{value:.4f}" for value in values[scores].dropna())


def classes(options):
    """Classes: AUC, log loss"""
    print_scores(options, "classification", ["AUC", "log loss"])


def amounts(options):
    """Amounts: R², and the share of rows inside the 90% interval"""
    print_scores(options, "regression", ["R²", "held"])


def speed(options):
    """Seconds of a fit, side by side on the first draw"""
    header("task", "labels", "fewfit", "CatBoost", "ratio of means", "geometric mean", "least")
    for task, sizes in SIZES.items():
        for size in sizes:
            seconds = results(MODELS[:2], runs(options, task, size, 1))["seconds"]
            ours, theirs = seconds["fewfit"], seconds["CatBoost"]
            ratios = theirs / ours
            row(
                task,
                f"{size:,}" if size else "all",
                *(f"{times.mean():.3g} s" for times in (ours, theirs)),
                *(
                    f"{ratio:.1f}×"
                    for ratio in (theirs.mean() / ours.mean(), geometric_mean(ratios))
                ),
                f"{ratios.min():.1f}× ({ratios.idxmin()})",
            )


def warm_up():
    X = np.random.default_rng(0).normal(size=(2_000, 4))
    for has_classes, y in (True, X[:, 0] > 0), (False, np.sin(9 * X[:, 0] * X[:, 1])):
        new_model("fewfit", has_classes, X, 0).fit(X, y).predict(X)
    CatBoostRegressor(5, verbose=0, allow_writing_files=False).fit(X, X[:, 0])


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--draws", type=int, default=5, help="of the training rows, for each size")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' scores")
    run_tables(__doc__, [classes, amounts, speed], warm_up, parser)
