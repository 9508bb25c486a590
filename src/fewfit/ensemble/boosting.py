"""Growing boosted trees with LightGBM: one model for each fold, stopped where its test rows say."""

import re
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.common.messages import notify
from fewfit.common.progress import report
from fewfit.compute.threads import ThreadPool
from fewfit.ensemble.members import Candidate, Mask, Training
from fewfit.ensemble.trees import LEAF, Trees
from fewfit.gp.effects import Categories

# One thread each: folds run side by side, and so the result cannot depend on the thread count.
_FIXED: dict[str, Any] = {
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
    "feature_pre_filter": False,  # so that the styles can share one binned copy of the rows
    "lambda_l2": 3.0,
}
_FEWEST_ROUNDS, _MOST_ROUNDS, _PATIENCE = 100, 1_500, 30
_NEGLIGIBLE = 1e-4  # of the labels' variance: a smaller gain does not renew the patience
_UNHURRIED_ROUNDS = 500  # where fewer are affordable, each takes a longer step
_ROWS_A_WORK, _TREE_ROWS = 5, 5_000  # rows in all trees together; what a tree costs without any
_MOST_CLASSES = 8  # each class has trees of its own
_GROWTH_ROWS = (5_000, 100_000)  # between which trees grow larger, and learn faster
_MEAN_FOLDS, _PRIOR_ROWS = 10, 10.0
_MARGIN = 2e-6  # of a feature's size, so that rounding moves no value across a threshold

# How trees grow. Random splits give smoother sums, which suit noisy labels.
GREEDY = {"num_leaves": 24, "feature_fraction": 0.5, "min_data_in_leaf": 10, "learning_rate": 0.06}
RANDOM = GREEDY | {
    "extra_trees": True,
    "num_leaves": 31,
    "feature_fraction": 0.7,
    "min_data_in_leaf": 5,
    "learning_rate": 0.08,
}


def fit_trees(
    training: Training,
    rng: np.random.Generator,
    threads: ThreadPool,
    styles: Sequence[dict[str, Any]],
    pace: float,
    work: float,
) -> Candidate | None:
    """The mean of the folds' models, whose `styles` take turns; or one on all rows, if the folds
    leave some untrained on. None if rows × outputs × filled features pass `work`."""
    n, some = len(training.X), training.X[:: 1 + len(training.X) // 1_000]
    cost = n * training.n_outputs * np.count_nonzero(some) / len(some)
    if training.n_classes > _MOST_CLASSES or cost > work:
        return None
    growth = float(np.interp(np.log(n), np.log(_GROWTH_ROWS), (0, 1)))
    affordable = _ROWS_A_WORK * work / ((n + _TREE_ROWS) * training.n_outputs)
    most_rounds = int(np.clip(affordable, _FEWEST_ROUNDS, _MOST_ROUNDS))
    pace *= max(_UNHURRIED_ROUNDS / most_rounds, 1) ** 0.5
    try:
        lightgbm = import_module("lightgbm")
    except OSError as error:
        notify(
            "Boosted trees were not tried, as LightGBM does not load; it needs OpenMP (on macOS, "
            f"`brew install libomp`; on Debian, libgomp1). {str(error)[:200]}"
        )
        return None
    categories, means, inputs = _with_category_means(training, rng)
    objective = {0: "regression", 2: "binary"}.get(training.n_classes, "multiclass")
    settings = _FIXED | {"objective": objective, "num_class": training.n_outputs}
    seed = int(rng.integers(2**30))
    whole = lightgbm.Dataset(inputs, training.y, weight=training.weights, params=settings)
    whole.construct()
    margins = _MARGIN * np.abs(inputs[:: 1 + len(inputs) // 1_000]).mean(axis=0)
    negligible = _NEGLIGIBLE * training.targets().var(axis=0).sum()

    def subsets(*masks: Mask) -> list[Any]:
        return [whole.subset(np.flatnonzero(mask)).construct() for mask in masks]

    def grow(task: tuple[int, list[Any]], n_rounds: int = most_rounds) -> Trees:
        number, (own, *tests) = task
        style = styles[number % len(styles)] | {"seed": seed + number}
        style["learning_rate"] *= pace * (1 + 0.6 * growth)
        style["num_leaves"] = round(style["num_leaves"] * (1 + growth))
        # Made in the thread that uses it, since LightGBM keeps its verbosity for each thread.
        booster = lightgbm.Booster(settings | style, own)
        for test in tests:
            booster.add_valid(test, "test")
        least, best = np.inf, 0
        for done in range(1, n_rounds + 1):
            threads.check()
            report("Growing trees", done)
            booster.update()
            loss = sum(result[2] for result in booster.eval_valid()) or -done
            if loss < least - negligible:
                least, best = loss, done
            if done >= best + _PATIENCE + best // 10 or time.monotonic() > training.deadline:
                break
            if done >= _FEWEST_ROUNDS and training.is_hopeless(loss, done / n_rounds):
                break
        return _as_arrays(booster.model_to_string(best), margins, means)

    forests = threads.map(grow, enumerate(subsets(*fold) for fold in training.folds))
    held_out = training.held_out(forests, inputs, threads)
    if not training.trains_on_every_row:
        n_rounds = max(len(trees.roots) for trees in forests) // training.n_outputs
        forests = [grow((0, [whole]), n_rounds)]
    return Candidate(_mean_of(forests)._replace(categories=categories), held_out)


def _with_category_means(
    training: Training, rng: np.random.Generator
) -> tuple[Categories | None, Floats, Floats]:
    """The categories that have effects, their mean targets, and the features with those means.

    A training row gets the means of other rows, or the trees would read its own label there.
    """
    if not len(training.categorical):
        return None, np.zeros((1, training.n_outputs)), training.X
    categories = Categories.of(training.X, training.categorical)
    numbers, targets = categories.numbers(training.X), training.targets()
    targets = targets - targets.mean(axis=0)

    def means_of(rows: Mask) -> Floats:
        own, size = numbers[rows].ravel(), len(categories.values) + 1
        sums = [np.bincount(own, t.repeat(numbers.shape[1]), size) for t in targets[rows].T]
        return np.column_stack(sums) / (np.bincount(own, minlength=size)[:, None] + _PRIOR_ROWS)

    parts = rng.integers(_MEAN_FOLDS, size=len(numbers))
    unseen = np.empty((*numbers.shape, training.n_outputs), np.float32)
    for part in range(_MEAN_FOLDS):
        unseen[parts == part] = means_of(parts != part)[numbers[parts == part]]
    inputs = np.hstack([training.X, unseen.reshape(len(numbers), -1)], dtype=np.float32)
    return categories, means_of(parts >= 0).astype(np.float32), inputs


def _as_arrays(text: str, margins: Floats, means: Floats) -> Trees:
    """From LightGBM's text, in which a child ~k is leaf k. Split j's children become nodes 2j + 1
    and 2j + 2 of their tree."""

    def field(name: str, dtype: type) -> Any:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

    n_leaves, values = field("num_leaves", np.int64), field("leaf_value", float)
    first_leaves = np.cumsum(n_leaves) - n_leaves
    first_splits = first_leaves - np.arange(len(n_leaves))
    roots, owners = (
        first_leaves + first_splits,
        np.repeat(np.arange(len(n_leaves)), 2 * n_leaves - 1),
    )
    children = np.column_stack([field("left_child", np.int64), field("right_child", np.int64)])
    nodes: Indices = np.insert(children.ravel(), 2 * first_splits, -(n_leaves == 1).astype(int))
    is_leaf, splits = nodes < 0, (first_splits[owners] + nodes)[nodes >= 0]
    features, numbers = np.full(len(nodes), LEAF, np.int32), np.empty(len(nodes), np.float32)
    features[~is_leaf], thresholds = (
        field("split_feature", np.int64)[splits],
        field("threshold", float)[splits],
    )
    numbers[~is_leaf] = thresholds + margins[features[~is_leaf]] + _MARGIN * np.abs(thresholds)
    numbers[is_leaf] = values[(first_leaves[owners] + ~nodes)[is_leaf]]
    lefts = np.where(is_leaf, 0, roots[owners] + 1 + 2 * nodes).astype(np.int32)
    outputs = np.arange(len(roots), dtype=np.int32) % means.shape[1]
    return Trees(roots.astype(np.int32), outputs, features, numbers, lefts, None, means)


def _mean_of(forests: list[Trees]) -> Trees:
    starts = np.cumsum([0, *(len(trees.features) for trees in forests[:-1])], dtype=np.int32)
    moved = [
        (t.roots + start, t.outputs, t.features, t.numbers, np.where(t.lefts, t.lefts + start, 0))
        for t, start in zip(forests, starts, strict=True)
    ]
    roots, outputs, features, numbers, lefts = map(np.concatenate, zip(*moved, strict=True))
    numbers[features == LEAF] /= len(forests)
    return Trees(roots, outputs, features, numbers, lefts, None, forests[0].means)
