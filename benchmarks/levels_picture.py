"""Draws the levels of MultilevelSVC on two-dimensional data, for the docs."""

import math

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.common import IMAGES
from fewfit.compute.threads import workers
from fewfit.multilevel.coarsening import label_propagation
from fewfit.multilevel.local import LocalLevels, WeightedRows
from fewfit.multilevel.scoring import Scorer
from fewfit.multilevel.tuning import TuningOptions, tune

COLOURS = np.array(["#1f77b4", "#ff7f0e"])


def flower(n, rng):
    """A disc with a wavy rim, whose small waves show only when there are many points."""
    X = rng.uniform(-1, 1, (n, 2))
    angle = np.arctan2(*X.T)
    rim = 0.72 + 0.16 * np.sin(5 * angle) + 0.05 * np.sin(23 * angle)
    return X, (np.hypot(*X.T) < rim).astype(np.int64)


def draw(axes, tuned, nodes):
    support = tuned.machines.support
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 250)] * 2), axis=-1)
    kernel = rbf_kernel(grid.reshape(-1, 2), tuned.X[support], tuned.gamma)
    values = kernel @ tuned.machines.weights[support].toarray() + tuned.machines.intercepts
    level = next(level for level in tuned.levels if level["chosen"])
    area = 12_000 / level["size"]
    axes.scatter(*tuned.X[nodes].T, s=area, c=COLOURS[tuned.codes[nodes]], alpha=0.35, linewidths=0)
    axes.scatter(*tuned.X[support].T, s=max(area, 5), c=COLOURS[tuned.codes[support]], linewidths=0)
    axes.contour(*grid.transpose(2, 0, 1), values.reshape(250, 250), [0], colors="k", linewidths=1)
    axes.set_title(
        f"{level['size']:,} nodes, {len(support):,} support vectors\nscore {level['score']:.3f}",
        size=11,
    )
    axes.set(xticks=[], yticks=[], aspect=1, xlim=(-1, 1), ylim=(-1, 1))


def main():
    rng = np.random.default_rng(0)
    X, codes = flower(11_000, rng)
    scorer = Scorer("accuracy", np.arange(2), np.ones(2), may_shift=False)
    figure = Figure(figsize=(11, 4))
    with workers(-1) as pool:
        data = WeightedRows(X.__getitem__, codes, np.ones(len(X)))
        levels = LocalLevels(data, scorer, label_propagation, True, rng, pool)
        depths = levels.depths
        for index, axes in enumerate(figure.subplots(1, len(depths), gridspec_kw={"wspace": 0.04})):
            levels.depths = depths[: index + 1]
            tuned = tune(
                levels, len(X), TuningOptions("margin", False, math.inf, lambda _: None), pool
            )
            draw(axes, tuned, levels.level(index).folds != 0)
    figure.savefig(IMAGES / "levels.png", dpi=110, bbox_inches="tight")


if __name__ == "__main__":
    main()
