"""Replays labelling on rows whose labels are known, to compare strategies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.active.curves import save_curves
from fewfit.active.held_out import HeldOutScorer, checked_scoring
from fewfit.active.inputs import PoolFeatures
from fewfit.active.learner import ActiveLearner
from fewfit.active.strategies import NEED_CLASSES, STRATEGIES, check_pool
from fewfit.active.validation import check_estimator, check_task
from fewfit.common.arrays import Floats, Indices
from fewfit.common.checks import check_choice, check_count, draw_seed
from fewfit.common.messages import InputError
from fewfit.common.progress import listening, report
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.scaling import Scale
from fewfit.datasets import Dataset, Task, dataset_of
from fewfit.datasets.kinds import holds_amounts
from fewfit.features import ColumnChoices
from fewfit.neighbors.space import METRICS, scale_for

_TEST_SHARE, _MOST_TEST_ROWS = 0.25, 5000  # 5,000 rows give an accuracy within 0.007
_QUICK_MINIMAX_ROWS = 5000  # beyond, minimax would take longer than all the others together
_LEAST_RISE = 0.01  # of a score: less is no gain, however well the seeds agree


@dataclass(frozen=True)
class Simulation:
    """Learning curves: `scores[strategy][seed, step]` was reached with `labels[step]` labels.

    `baseline` is the score of always giving the pool's commonest class, or its mean amount.
    `method` names the model that was scored: None for the nearest labelled row or the estimator.
    """

    labels: Indices
    scores: dict[str, Floats]
    pool_size: int
    test_size: int
    baseline: float = 0.0
    scoring: str = "accuracy"
    method: str | None = None

    @property
    def why_no_saving(self) -> str | None:
        """Why it would mean nothing to match the final score of random picks, if so."""
        runs = self.scores["random"]
        if not _is_a_rise(runs[:, -1] - self.baseline):
            return "random picks end no better than doing nothing"
        if not _is_a_rise(runs[:, -1] - runs[:, 0]):
            return "the curve of random picks is flat"
        return None

    @property
    def labels_to_match_random(self) -> dict[str, int | None]:
        """Where each mean curve first reaches the final score of random picks.

        None for a curve that never does, and for all if there is a `why_no_saving`.
        """
        goal = np.inf if self.why_no_saving else self.scores["random"].mean(axis=0)[-1]
        reached = {name: runs.mean(axis=0) >= goal for name, runs in self.scores.items()}
        return {
            name: int(self.labels[steps.argmax()]) if steps.any() else None
            for name, steps in reached.items()
        }

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw the curves into a PNG, SVG or PDF file. Needs Matplotlib."""
        save_curves(self.labels, self.scores, self.baseline, self.scoring, path)


def _is_a_rise(differences: Floats) -> bool:
    """Whether the seeds' mean is above two standard errors, and large enough to matter."""
    error = differences.std() / max(len(differences) - 1, 1) ** 0.5
    return bool(differences.mean() > max(2 * error, _LEAST_RISE))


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
    scoring: str | None = None,
    task: Task | None = None,
    text: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    embedding: str | Path | None = None,
    estimator: Any = None,
    metric: str = "euclidean",
    scale: Scale = "auto",
    n_jobs: int | None = -1,
    random_state: Any = 0,
) -> Simulation:
    """Hide the labels `y`, reveal them as each strategy asks, and score on held-out rows.

    Each seed draws its own pool and test rows, which all strategies share. Rows whose label is
    None or NaN are left out.

    Parameters
    ----------
    strategies : names or None
        By default all, though "minimax" only on pools of up to 5,000 rows. With a `method`, whose
        fits take longer, "auto" and "coverage". "random" always runs.
    n_labels, batch_size : int
        Labels are added `batch_size` at a time, up to `n_labels` or the whole pool.
    pool_size, test_size : int or None
        By default a quarter of the rows, at most 5,000, are the test rows and the rest the pool.
    method : "auto", "gp", "svm", "knn" or None
        Score the `AutoClassifier` or `AutoRegressor` of this method. By default the `estimator`
        is scored; without one, the nearest labelled row for accuracy, and otherwise "auto".
    scoring : "accuracy", "balanced_accuracy", "auc", "r2" or None
        By default accuracy for classes, and R² for amounts.
    X, task, text, ignore, keep, types, embedding, estimator, metric, scale, n_jobs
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
    needs_classes = estimator is not None or not NEED_CLASSES.isdisjoint(named or ())
    check_task(task, needs_classes)
    data = _labelled(X, y, task or ("classification" if needs_classes else None))
    scoring, method = checked_scoring(data.target.task, scoring, method, estimator)
    rows = data.target.rows
    pool_size, test_size = _split_sizes(len(rows), pool_size, test_size)
    names = _strategy_names(named, pool_size, data.target.task, method)
    last = min(n_labels, pool_size)
    labels = np.append(np.arange(batch_size, last, batch_size), last)

    is_rich = method is not None or "auto" in names
    choices = ColumnChoices(text, ignore, keep, types, embedding)
    features = PoolFeatures.of(
        X, choices, scale_for(metric, scale), is_rich and metric == "euclidean" and scale == "auto"
    )
    scorer = HeldOutScorer(data, features, scoring, method, estimator, metric, n_jobs)
    settings = {
        "estimator": estimator,
        "metric": metric,
        "task": data.target.task,
        "n_jobs": n_jobs,
    }
    scores: dict[str, Floats] = {name: np.empty((n_seeds, len(labels))) for name in names}
    first_seed, baselines = draw_seed(random_state), []
    for seed in range(n_seeds):
        order = rows[np.random.default_rng([first_seed, seed]).permutation(len(rows))]
        split = scorer.split(order[:pool_size], order[-test_size:], first_seed + seed)
        baselines.append(scorer.baseline(split))
        for done, name in enumerate(names, seed * len(names)):
            learner = ActiveLearner(split.features, name, random_state=split.seed, **settings)
            picks = np.empty(0, np.int64)
            for step, count in enumerate(labels):
                report("Simulating", done + step / len(labels), n_seeds * len(names))
                with listening(None):
                    batch = learner.query(count - len(picks))
                    learner.teach(batch, scorer.labels(split.pool[batch]))
                    picks = np.append(picks, batch)
                    scores[name][seed, step] = scorer.score(split, picks)
    report("Simulating", n_seeds * len(names), n_seeds * len(names))
    baseline = float(np.mean(baselines))
    return Simulation(labels, scores, pool_size, test_size, baseline, scoring, method)


def _checked_names(strategies: Sequence[str] | None) -> list[str] | None:
    """The names of strategies as a list, which may have been one name."""
    if strategies is None:
        return None
    names = [strategies] if isinstance(strategies, str) else list(strategies)
    for name in names:
        check_choice("strategy", name, STRATEGIES)
    return names


def _labelled(X: Any, y: Any, task: Task | None) -> Dataset:
    """The rows with their labels. The command passes its own `Dataset` as X."""
    if not isinstance(X, Dataset):
        is_amount = task is None and np.ndim(y) == 1 and holds_amounts(y)
        X = dataset_of(X, y, task or ("regression" if is_amount else "classification"))
    return X.for_training()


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
    named: list[str] | None, pool_size: int, task: Task, method: str | None
) -> list[str]:
    if named is None and method is None:
        return [
            name for name in STRATEGIES if name != "minimax" or pool_size <= _QUICK_MINIMAX_ROWS
        ]
    if named is None:
        named = ["auto"] if task == "regression" else ["auto", "coverage"]
    for name in named:
        check_pool(name, pool_size)
    return list(dict.fromkeys([*named, "random"]))
