"""Draws learning curves."""

from itertools import cycle
from os import PathLike
from typing import Any

from fewfit.active.strategies import STRATEGIES
from fewfit.common.arrays import Floats, Indices
from fewfit.common.plotting import check_drawable, new_figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PALETTE = ("#56B4E9", "#0072B2", "#D55E00", "#CC79A7", "#009E73", "#E69F00", "#000000")
COLOURS = dict(zip(STRATEGIES, cycle(_PALETTE)))
SCORE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "r2": "R²",
}


def save_curves(
    labels: Indices,
    scores: dict[str, Floats],
    baseline: float,
    scoring: str,
    path: str | PathLike[str],
) -> None:
    """Draw each strategy's scores against the labels so far, with a line at the baseline."""
    check_drawable(path)
    figure = new_figure(7, 4.5)
    axes = figure.subplots()
    draw_curves(axes, labels, scores)
    axes.axhline(baseline, color="grey", linestyle=":", label="doing nothing")
    axes.set(xlabel="labels", ylabel=f"{SCORE_NAMES[scoring]} on held-out rows")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=120)


def draw_curves(axes: Any, steps: Indices, scores: dict[str, Floats]) -> None:
    """Each strategy's mean over the seeds, in a band of one standard error."""
    for name, runs in scores.items():
        mean = runs.mean(axis=0)
        error = runs.std(axis=0) / max(len(runs) - 1, 1) ** 0.5
        style = "--" if name == "random" else "-"
        colour = COLOURS[name]
        axes.plot(steps, mean, style, color=colour, label=name, marker="o", markersize=2.5)
        axes.fill_between(steps, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    axes.grid(alpha=0.3)
