"""Replays labelling on rows whose labels are known, to compare strategies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fewfit.active import NEED_CLASSES, STRATEGIES, ActiveLearner
from fewfit.active.inputs import first_copies
from fewfit.active.strategies import check_pool
from fewfit.active.validation import check_estimator, check_task
from fewfit.common.arrays import Floats, Indices
from fewfit.common.checks import check_choice, check_count, draw_seed
from fewfit.common.messages import InputError, notify, parameter
from fewfit.common.progress import listening, report
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.scaling import Scale
from fewfit.datasets import Dataset, Task, dataset_of, with_guesses
from fewfit.datasets.kinds import holds_amounts
from fewfit.features import ColumnChoices, Features, encode, table_of
from fewfit.models import MODELS
from fewfit.models.methods import METHODS, Settings
from fewfit.neighbors import KNNClassifier
from fewfit.neighbors.space import METRICS, scale_for
from fewfit.scores import Scoring, check_scoring
from fewfit.workflow.curves import Simulation
from fewfit.workflow.replaying import Replay

_TEST_SHARE, _MOST_TEST_ROWS = 0.25, 5000  # 5,000 rows give an accuracy within 0.007
_QUICK_ROWS = 5000  # beyond, a strategy that has a limit takes longer than all the others together
_DEFAULT_SCORING = {"classification": "accuracy", "regression": "r2"}


def simulate(
    X: Any,
    y: Any,
    strategies: Sequence[str] | None = None,
    *,
    n_labels: int = 600,
    batch_size: int = 25,
    n_seeds: int = 5,
    pool_size: int | None = None,
    test_size: int | None = None,
    method: str | None = None,
    scoring: Scoring | None = None,
    task: Task | None = None,
    text: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    embedding: str | Path | None = None,
    guesses: Any = None,
    estimator: Any = None,
    metric: str = "euclidean",
    scale: Scale = "auto",
    n_jobs: int | None = -1,
    random_state: Any = 0,
) -> Simulation:
    """Hide the labels `y`, reveal them as each strategy asks, and score on held-out rows.

    Each seed draws its own pool and test rows, which all strategies share. Rows whose label is
    None or NaN are left out, and copies of a row count once.

    Parameters
    ----------
    strategies : names or None
        By default "auto" and "coverage". With "nearest" or an estimator, which are quick, all,
        though "minimax" only on pools of up to 5,000 rows. "random" always runs.
    n_labels, batch_size : int
        Labels are added `batch_size` at a time, up to `n_labels` or the whole pool.
    pool_size, test_size : int or None
        By default a quarter of the rows, at most 5,000, are the test rows and the rest the pool.
    method : "auto", "gp", "svm", "knn", "nearest" or None
        Score the `AutoClassifier` or `AutoRegressor` of this method, or the nearest labelled row.
        By default the `estimator` is scored, and without one "auto": the model that `fit` makes.
    scoring : str, callable or None
        As for `AutoClassifier`; an error is negated. By default accuracy, or R² for amounts.
    X, task, text, ignore, keep, types, embedding, guesses, estimator, metric, scale, n_jobs
        As for `ActiveLearner`.

    Returns
    -------
    An object with `labels`, `scores`, `baseline`, `labels_to_match_random` and `plot(path)`.
    """
    refuse_lazy(X, "simulate")
    for name, count in {"n_labels": n_labels, "batch_size": batch_size, "n_seeds": n_seeds}.items():
        check_count(name, count)
    check_choice("metric", metric, METRICS)
    check_estimator(estimator)
    named = _checked_names(strategies)
    method = method or ("auto" if estimator is None else None)
    check_choice("method", method or "auto", [*METHODS, "nearest"])
    needs_classes = estimator is not None or not NEED_CLASSES.isdisjoint(named or ())
    check_task(task, needs_classes)
    data = _labelled(X, y, task or ("classification" if needs_classes else None), guesses)
    if data.guesses and not (method in METHODS and METHODS[method].takes_guesses):
        raise InputError(
            f"That model cannot learn from {parameter('guesses')}; pass "
            f"{parameter('method', 'auto')}."
        )
    target, scale = data.target, scale_for(metric, scale)
    scoring = scoring or _DEFAULT_SCORING[target.task]
    check_scoring(scoring, of_amounts=not target.classes)

    choices = ColumnChoices(text, ignore, keep, types, embedding)
    choices = data.guesses.hidden_by(choices, data.inputs) if data.guesses else choices
    n_labels = min(n_labels, data.n_labelled)
    features = encode(data.inputs, choices, n_labels, scale)
    rows = _distinct(features, target.rows)
    pool_size, test_size = _split_sizes(len(rows), pool_size, test_size)
    names = _strategy_names(named, pool_size, target.task, method in METHODS)
    last = min(n_labels, pool_size)
    labels = np.append(np.arange(batch_size, last, batch_size), last)
    model = estimator
    if method is not None:
        model = _model(method, target.task, scoring, features, metric, n_jobs)
    # The scale is a choice about picking. The model scales as `fit` does.
    is_rescaled = method in METHODS and scale != "auto"
    data = replace(data, inputs=encode(data.inputs, choices, n_labels) if is_rescaled else features)
    if data.guesses:  # the copies are left out
        data = replace(data, guesses=replace(data.guesses, copies=np.arange(len(features))))

    settings = {"estimator": estimator, "metric": metric, "task": target.task, "n_jobs": n_jobs}
    scores: dict[str, Floats] = {name: np.empty((n_seeds, len(labels))) for name in names}
    first_seed, baselines = draw_seed(random_state), []
    for seed in range(n_seeds):
        order = rows[np.random.default_rng([first_seed, seed]).permutation(len(rows))]
        pool, test, seeded = order[:pool_size], order[-test_size:], clone(model)
        if method in METHODS:
            seeded.set_params(random_state=first_seed + seed)
        replay = Replay(data.take(pool), data.take(test), seeded, scoring)
        baselines.append(replay.baseline)
        settings["guesses"] = replay.pool.guesses
        # Guesses and an estimator's settings name classes. Otherwise names make no difference.
        truth = target.y[pool] if estimator is None and not data.guesses else target.values(pool)
        for done, name in enumerate(names, seed * len(names)):
            learner = ActiveLearner(
                features.take(pool), name, random_state=first_seed + seed, **settings
            )
            picks = np.empty(0, np.int64)
            for step, count in enumerate(labels):
                report("Simulating", done + step / len(labels), n_seeds * len(names))
                with listening(None):
                    batch = learner.query(count - len(picks))
                    learner.teach(batch, truth[batch])
                    picks = np.append(picks, batch)
                    scores[name][seed, step] = replay.score(picks, at_random=name == "random")
    report("Simulating", n_seeds * len(names), n_seeds * len(names))
    baseline = float(np.mean(baselines))
    return Simulation(labels, scores, pool_size, test_size, baseline, scoring, method)


def _model(
    method: str,
    task: Task,
    scoring: Scoring,
    features: Features,
    metric: str,
    n_jobs: int | None,
) -> Any:
    """The unfitted model of this method, which aims at the score where it can."""
    if method == "nearest":
        if task == "regression":
            raise InputError(f"{parameter('method', method)} predicts classes; leave it out.")
        nearest = KNNClassifier(1, index="exact", metric=metric, scale=False, n_jobs=n_jobs)
        return make_pipeline(FunctionTransformer(features.transform.scaler_.apply), nearest)
    model = MODELS[task](method, n_jobs=n_jobs)
    if "scoring" in METHODS[method].settings and "scoring" in model.get_params():
        model.set_params(scoring=scoring)
    Settings.of(model).check(task)
    return model


def _distinct(features: Features, rows: Indices) -> Indices:
    """One of each set of copies among `rows`, so that no test row is also in the pool."""
    copies = first_copies(features.matrix, features.transform.feature_columns)
    kept = np.sort(rows[np.unique(copies[rows], return_index=True)[1]])
    if len(kept) < len(rows):
        notify(f"Leaving out {len(rows) - len(kept):,} rows that are copies of others.")
    return kept


def _checked_names(strategies: Sequence[str] | None) -> list[str] | None:
    """The names of strategies as a list, which may have been one name."""
    if strategies is None:
        return None
    names = [strategies] if isinstance(strategies, str) else list(strategies)
    for name in names:
        check_choice("strategy", name, STRATEGIES)
    return names


def _labelled(X: Any, y: Any, task: Task | None, guesses: Any) -> Dataset:
    """The rows with their labels. The command passes its own `Dataset` as X."""
    if not isinstance(X, Dataset):
        table = table_of(X)
        is_open = task is None and np.shape(y) == (len(table),)
        is_amount = is_open and holds_amounts(y, None, table, np.arange(len(table)))
        X = dataset_of(table, y, task or ("regression" if is_amount else "classification"))
    data = with_guesses(X, guesses)
    assert isinstance(data, Dataset)
    data.require_labels()
    return data.for_training()


def _split_sizes(n: int, pool_size: int | None, test_size: int | None) -> tuple[int, int]:
    if pool_size is not None:
        check_count("pool_size", pool_size)
    if test_size is None:
        test_size = max(1, min(int(_TEST_SHARE * n), _MOST_TEST_ROWS, n - (pool_size or 0)))
    check_count("test_size", test_size)
    pool_size = max(1, n - test_size) if pool_size is None else pool_size
    if pool_size + test_size > n:
        raise InputError(
            f"A pool of {pool_size:,} and a test set of {test_size:,} need more than the {n:,} "
            "labelled rows there are; make one smaller."
        )
    return pool_size, test_size


def _strategy_names(
    named: list[str] | None, pool_size: int, task: Task, is_slow: bool
) -> list[str]:
    if named is None:
        is_large = pool_size > _QUICK_ROWS
        quick = [name for name, each in STRATEGIES.items() if not (each.most_rows and is_large)]
        named = ["auto", "coverage"] if is_slow else quick
        named = [name for name in named if task == "classification" or name not in NEED_CLASSES]
    for name in named:
        check_pool(name, pool_size)
    return list(dict.fromkeys([*named, "random"]))
