"""The default model on 40 of TabArena's tables, beside the published errors of 64 methods.

The data folder has `arena/`. An error is 1 - AUC for two classes, the log loss for more, and the
RMSE for amounts. A table's rank is the number of published methods with a lower error, plus a half.
"""

import multiprocessing
import warnings
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd
from sklearn import metrics

import fewfit
from benchmarks.common import arguments, geometric_mean, header, in_release, row, run_tables, timed

CATBOOST = "CAT (default)"
LEVEL = 0.9
BESIDE_FIT = 4  # seconds, at most, in which CatBoost's process reads a table and predicts


@cache
def published(folder):
    return pd.read_csv(folder / "arena" / "published.csv").pivot(
        index="name", columns="method", values="error"
    )


def tables(options):
    """Each table's path, whether it has classes, and its half."""
    listed = pd.read_csv(options.data / "arena" / "tables.csv")
    listed = listed[listed["half"].isin(options.half)][: 4 if options.quick else None]
    return [
        (options.data / "arena" / f"{own.name}.parquet", own.problem_type != "regression", own.half)
        for own in listed.itertuples()
    ]


def split(path, size=None, draw=0):
    """X and y to train on, or a draw of `size` of them, and X and y to test on."""
    frame = pd.read_parquet(path)
    if "test" not in frame:
        frame["test"] = np.random.default_rng(0).random(len(frame)) < 0.25
    is_test = frame.pop("test")
    training = frame[~is_test]
    training = training.sample(min(size, len(training)), random_state=draw) if size else training
    return [(part.drop(columns="label"), part["label"]) for part in (training, frame[is_test])]


def error_of(model, X, y, n_trained):
    """A class that a draw missed gets the probability of half a row."""
    if not hasattr(model, "classes_") or not len(model.classes_):
        return metrics.root_mean_squared_error(y, model.predict(X))
    truth = pd.get_dummies(y)
    known = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    p = known.reindex(columns=truth.columns, fill_value=0.5 / n_trained).to_numpy()
    if truth.shape[1] == 2:
        return 1 - metrics.roc_auc_score(truth.iloc[:, 1], p[:, 1])
    return metrics.log_loss(truth, p / p.sum(axis=1, keepdims=True))


def interval_scores(model, X, y):
    """The share of rows inside, that share in the worst fifth, and Winkler's interval score."""
    (low, high), y = model.predict_interval(X, LEVEL), y.to_numpy()
    inside = (low <= y) & (y <= high)
    fifths = np.array_split(inside[np.argsort(model.predict(X), kind="stable")], 5)
    misses = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    score = np.mean(high - low + 2 / (1 - LEVEL) * misses)
    return {"inside": inside.mean(), "worst fifth": min(map(np.mean, fifths)), "score": score}


def run_fewfit(path, has_classes, size=None, draw=0, effort="auto"):
    (X, y), test = split(path, size, draw)
    kind = fewfit.AutoClassifier if has_classes else fewfit.AutoRegressor
    settings = {} if effort == "auto" else {"effort": effort}
    with warnings.catch_warnings(action="ignore"):
        model, seconds = timed(kind(random_state=draw, **settings).fit, X, y)
        found = {"error": error_of(model, *test, len(y)), "seconds": seconds}
        return found | ({} if has_classes else interval_scores(model, *test))


def run_catboost(path, has_classes, size=None, draw=0):
    from catboost import CatBoostClassifier, CatBoostRegressor

    (X, y), (X_test, y_test) = split(path, size, draw)
    texts = list(X.select_dtypes(exclude="number"))
    X, X_test = (
        own.assign(**{c: own[c].map(str).astype(object).fillna("") for c in texts})
        for own in (X, X_test)
    )
    kind = CatBoostClassifier if has_classes else CatBoostRegressor
    model = kind(cat_features=texts, random_seed=draw, verbose=0, allow_writing_files=False)
    _, seconds = timed(model.fit, X, y)
    return {"error": error_of(model, X_test, y_test, len(y)), "seconds": seconds}


def import_catboost():
    import_module("catboost")


@cache
def catboost_process():
    process = multiprocessing.get_context("spawn").Pool(1)
    process.apply(import_catboost)
    return process


def capped_catboost(cap, *case):
    """A fit that is stopped has no error, and counts as `cap` seconds, which favours CatBoost."""
    try:
        return catboost_process().apply_async(run_catboost, case).get(cap and cap + BESIDE_FIT)
    except multiprocessing.TimeoutError:
        catboost_process().terminate()
        catboost_process.cache_clear()
        return {"error": np.nan, "seconds": cap}


@cache
def measured(model, release, cap, *case):
    """`model` is an effort, "CatBoost", or "release" for the default of another checkout."""
    if model == "release":
        return in_release(release, warm_up, run_fewfit, *case)
    return capped_catboost(cap, *case) if model == "CatBoost" else run_fewfit(*case, effort=model)


def results(options, model, cases):
    found = [measured(model, options.release, options.cap, *case) for case in cases]
    return pd.DataFrame(found, [path.stem for path, *_ in cases])


def whole(options, model):
    """With each table's rank, and its error over that published for CatBoost."""
    listed = tables(options)
    found = results(options, model, [case[:2] for case in listed])
    others = published(options.data).loc[found.index]
    return found.assign(
        half=[half for *_, half in listed],
        rank=others.lt(found["error"], axis=0).sum(axis=1) + 0.5,
        ratio=found["error"] / others[CATBOOST],
    )


def models(options):
    return [*options.effort, *["release"] * bool(options.release)]


def each_table(options):
    """Rank, error over default CatBoost's, and seconds"""
    found = {model: whole(options, model) for model in models(options)}
    header("table", *found)
    for name in found[options.effort[0]].index:
        cells = (own.loc[name, ["rank", "ratio", "seconds"]] for own in found.values())
        row(name, *("{:.1f}, {:.3f}, {:.2f} s".format(*own) for own in cells))


def ranks(options):
    """Mean rank; error over default CatBoost's; and seconds, as geometric means"""
    header("model", *options.half, "all", "place", "error", "worst", "seconds")
    others = published(options.data).loc[[path.stem for path, *_ in tables(options)]]
    their_ranks = others.rank(axis=1).mean() - 0.5
    for model in models(options):
        found = whole(options, model)
        means = [*found.groupby("half")["rank"].mean()[options.half], found["rank"].mean()]
        row(
            model,
            *(f"{mean:.1f}" for mean in means),
            1 + (their_ranks < means[-1]).sum(),
            f"{geometric_mean(found['ratio']):.3f}",
            f"{found['ratio'].max():.2f} ({found['ratio'].idxmax()})",
            f"{geometric_mean(found['seconds']):.2f}",
        )


def intervals(options):
    """90% intervals: the share inside, that in the worst fifth, and the interval score"""
    cases = [case[:2] for case in tables(options) if not case[1]]
    cases += [(path, False) for path in sorted(options.data.glob("tables/regression/*.parquet"))]
    found = [results(options, model, cases) for model in models(options)]
    header("table", *models(options))
    for at, name in enumerate(found[0].index):
        cells = (own.iloc[at][["inside", "worst fifth", "score"]] for own in found)
        row(name, *("{:.1%}, {:.1%}, {:.4g}".format(*own) for own in cells))


def speed(options):
    """One default CatBoost's time over fewfit's"""
    header("model", "geometric mean", "least", "CatBoost was stopped")
    theirs = whole(options, "CatBoost")
    for model in options.effort:
        ratios = theirs["seconds"] / whole(options, model)["seconds"]
        least = f"{ratios.min():.1f}× ({ratios.idxmin()})"
        row(model, f"{geometric_mean(ratios):.1f}×", least, theirs["error"].isna().sum())


def few_labels(options):
    """Random labels, here and on `tables/`: a peer's error and time over fewfit's"""
    header("labels", "peer", "error", "time", "stopped")
    everyday = sorted(options.data.glob("tables/*/*.parquet"))[: 2 if options.quick else None]
    listed = [case[:2] for case in tables(options)]
    listed += [(path, path.parent.name == "classification") for path in everyday]
    for size in 200, 1_000:
        for peer in ["CatBoost", "release"][: 1 + bool(options.release)]:
            draws = range(1 if peer == "CatBoost" else options.draws)
            cases = [(*case, size, draw) for case in listed for draw in draws]
            ours, theirs = (results(options, model, cases) for model in ("auto", peer))
            ratios = (theirs / ours)[["error", "seconds"]]
            means = (f"{geometric_mean(own.dropna()):.3f}" for _, own in ratios.items())
            row(f"{size:,}", peer, *means, theirs["error"].isna().sum())


def warm_up():
    X = np.random.default_rng(0).normal(size=(2_000, 4)).astype(np.float32)
    fewfit.AutoClassifier().fit(X, np.digitize(X[:, 0] * X[:, 1], [-1, 1])).predict(X)
    fewfit.AutoRegressor().fit(X, np.sin(9 * X[:, 0] * X[:, 1])).predict(X)


if __name__ == "__main__":
    parser = arguments(__doc__, with_release=True)
    parser.add_argument("--half", nargs="+", default=["tune", "check"], choices=["tune", "check"])
    parser.add_argument("--effort", nargs="+", default=["auto"], choices=["fast", "auto", "full"])
    parser.add_argument("--draws", type=int, default=3, help="of few labels, beside --release")
    parser.add_argument("--cap", type=float, help="seconds for each fit by CatBoost")
    run_tables(__doc__, [each_table, ranks, intervals, speed, few_labels], warm_up, parser)
