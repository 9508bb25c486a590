"""Pictures of a model's answers: precision against recall and calibration, or amounts."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.common.messages import InputError, parameter
from fewfit.common.plotting import new_figure
from fewfit.scores import Outcomes
from fewfit.tables import atomic

_MOST_POINTS = 3_000
_CALIBRATION_BINS = 10


def draw(
    outcomes: Outcomes, classes: list[str] | None, sought: int | None, path: str | PathLike[str]
) -> None:
    """Curves for the class `sought`, or with None for all classes pooled."""
    figure = new_figure(10 if classes else 5, 4.5)
    if classes is None:
        _draw_amounts(figure.subplots(), outcomes)
    elif outcomes.detail is None:
        raise InputError(f"{parameter('plot')} needs probabilities, and this model gives none.")
    else:
        shown = np.arange(len(classes)) if sought is None else np.array([sought])
        is_true, probabilities = outcomes.truth[:, None] == shown, outcomes.detail[:, shown]
        left, right = figure.subplots(1, 2)
        _draw_precision(left, is_true.ravel(), probabilities.ravel())
        _draw_calibration(right, is_true.ravel(), probabilities.ravel())
        title = "All classes, pooled" if sought is None else f"Class “{classes[sought]}”"
        figure.suptitle(title, parse_math=False)
    with atomic(Path(path)) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=120)


def _draw_precision(axes: Any, is_true: Any, probabilities: Any) -> None:
    from sklearn.metrics import precision_recall_curve

    precision, recall, _ = precision_recall_curve(is_true, probabilities, drop_intermediate=True)
    axes.plot(recall, precision, drawstyle="steps-post", label="the model")
    axes.axhline(is_true.mean(), linestyle="--", color="grey", label="rows at random")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend()


def _draw_calibration(axes: Any, is_true: Any, probabilities: Any) -> None:
    from sklearn.calibration import calibration_curve

    seen, said = calibration_curve(is_true, probabilities.clip(0, 1), n_bins=_CALIBRATION_BINS)
    axes.plot(said, seen, marker="o", label="the model")
    axes.plot([0, 1], [0, 1], linestyle="--", color="grey", label="true probabilities")
    axes.set(xlabel="probability given", ylabel="share of such rows that are of the class")
    axes.grid(alpha=0.3)
    axes.legend()


def _draw_amounts(axes: Any, outcomes: Outcomes) -> None:
    some = outcomes.at(np.random.default_rng(0).permutation(len(outcomes.truth))[:_MOST_POINTS])
    axes.scatter(some.predicted, some.truth, s=8, alpha=0.4, linewidths=0)
    axes.axline((some.truth.mean(),) * 2, slope=1, linestyle="--", color="grey")
    axes.set(xlabel="predicted amount", ylabel="true amount")
    axes.grid(alpha=0.3)
