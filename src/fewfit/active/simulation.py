"""Replays labelling on rows whose labels are known, to compare strategies."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_X_y

from fewfit.active import minimax
from fewfit.active.curves import save_curves
from fewfit.active.learner import ActiveLearner
from fewfit.active.strategies import STRATEGIES
from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.common.checks import check_choice, check_count, draw_seed
from fewfit.common.labels import encode_labels
from fewfit.common.progress import listening, report
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.scaling import Scale

_TEST_SHARE, _MOST_TEST_ROWS = 0.25, 5000  # 5,000 rows give an accuracy within 0.007
_QUICK_MINIMAX_ROWS = 5000  # beyond, minimax would take longer than all the others together


@dataclass(frozen=True)
class Simulation:
    """Learning curves: `accuracy[strategy][seed, step]` was reached with `labels[step]` labels."""

    labels: Indices
    accuracy: dict[str, Floats]
    pool_size: int
    test_size: int

    @property
    def labels_to_match_random(self) -> dict[str, int | None]:
        """Where each mean curve first reaches the final accuracy of random picks, if it does."""
        goal = self.accuracy["random"].mean(axis=0)[-1]
        reached = {name: runs.mean(axis=0) >= goal for name, runs in self.accuracy.items()}
        return {
            name: int(self.labels[steps.argmax()]) if steps.any() else None
            for name, steps in reached.items()
        }

    def plot(self, path: str | PathLike[str]) -> None:
        """Draw the curves into a PNG, SVG or PDF file. Needs Matplotlib."""
        save_curves(self.labels, self.accuracy, path)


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
    estimator: Any = None,
    metric: str = "euclidean",
    scale: Scale = "auto",
    n_jobs: int | None = -1,
    random_state: Any = 0,
) -> Simulation:
    """Hide the labels `y`, reveal them as each strategy asks, and score on held-out rows.

    Each seed draws its own pool and test rows, which all strategies share.

    Parameters
    ----------
    strategies : names or None
        By default all, though "minimax" only on pools of up to 5,000 rows. "random" always runs.
    n_labels, batch_size : int
        Labels are added `batch_size` at a time, up to `n_labels` or the whole pool.
    pool_size, test_size : int or None
        By default a quarter of the rows, at most 5,000, are the test rows and the rest the pool.
    estimator, metric, scale, n_jobs
        As for `ActiveLearner`. Without an estimator, the nearest labelled row predicts.

    Returns
    -------
    An object with `labels`, `accuracy`, `labels_to_match_random` and `plot(path)`.
    """
    refuse_lazy(X, "simulate")
    for name, count in {"n_labels": n_labels, "batch_size": batch_size, "n_seeds": n_seeds}.items():
        check_count(name, count)
    X, y = check_X_y(X, y, accept_sparse="csr")
    _, codes = encode_labels(y)
    y = codes if estimator is None else y  # an estimator's settings may name classes
    pool_size, test_size = _split_sizes(len(y), pool_size, test_size)
    names = _strategy_names(strategies, pool_size)
    last = min(n_labels, pool_size)
    labels = np.append(np.arange(batch_size, last, batch_size), last)

    settings = {"estimator": estimator, "metric": metric, "scale": scale, "n_jobs": n_jobs}
    accuracy: dict[str, Floats] = {name: np.empty((n_seeds, len(labels))) for name in names}
    first_seed = draw_seed(random_state)
    for seed in range(n_seeds):
        order = np.random.default_rng([first_seed, seed]).permutation(len(y))
        pool, test = order[:pool_size], order[-test_size:]
        pool_X, test_X = X[pool], X[test]
        for done, name in enumerate(names, seed * len(names)):
            report("Simulating", done, n_seeds * len(names))
            learner = ActiveLearner(pool_X, name, random_state=first_seed + seed, **settings)
            with listening(None):
                accuracy[name][seed] = _replay(learner, labels, y[pool], test_X, y[test])
    report("Simulating", n_seeds * len(names), n_seeds * len(names))
    return Simulation(labels, accuracy, pool_size, test_size)


def _replay(
    learner: ActiveLearner, labels: Indices, y: NDArray[Any], test_X: Matrix, test_y: NDArray[Any]
) -> list[float]:
    curve = []
    for count in np.diff(labels, prepend=0):
        rows = learner.query(count)
        learner.teach(rows, y[rows])
        curve.append(float(np.mean(learner.predict(test_X) == test_y)))
    return curve


def _split_sizes(n: int, pool_size: int | None, test_size: int | None) -> tuple[int, int]:
    if pool_size is not None:
        check_count("pool_size", pool_size)
    if test_size is None:
        test_size = max(1, min(int(_TEST_SHARE * n), _MOST_TEST_ROWS, n - (pool_size or 0)))
    check_count("test_size", test_size)
    pool_size = max(1, n - test_size) if pool_size is None else pool_size
    if pool_size + test_size > n:
        raise ValueError(
            f"A pool of {pool_size:,} and a test set of {test_size:,} need more than the {n:,} "
            "labelled rows there are; make one smaller."
        )
    return pool_size, test_size


def _strategy_names(strategies: Sequence[str] | None, pool_size: int) -> list[str]:
    if strategies is None:
        is_small = pool_size <= _QUICK_MINIMAX_ROWS
        return [name for name in STRATEGIES if name != "minimax" or is_small]
    names = [strategies] if isinstance(strategies, str) else list(strategies)
    for name in names:
        check_choice("strategy", name, STRATEGIES)
    if "minimax" in names:
        minimax.check_size(pool_size)
    return list(dict.fromkeys([*names, "random"]))
