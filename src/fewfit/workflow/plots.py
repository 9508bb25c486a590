"""Pictures of a model's answers, for `--plot` and for the report."""

import base64
import io
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewfit.common.messages import InputError, parameter
from fewfit.common.plotting import new_figure
from fewfit.scores import Outcomes, wilson_interval
from fewfit.tables import atomic

_MOST_POINTS = 2_000
_BINS, _FEWEST_IN_A_BIN = 10, 5
_MODEL = {"color": "#4f5bd5"}
_REFERENCE = {"color": "#8a91a3", "linestyle": "--", "linewidth": 1}
_PAGE_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fewfit",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c5cad6",
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], "#4a5163"),
}


def draw(
    outcomes: Outcomes, classes: list[str] | None, sought: int | None, path: str | PathLike[str]
) -> None:
    """Curves for the class `sought`, or with None for all classes pooled."""
    figure = new_figure(10 if classes else 5, 4.5)
    if classes is None:
        amounts(figure.subplots(), outcomes)
    elif outcomes.detail is None:
        raise InputError(f"{parameter('plot')} needs probabilities, and this model gives none.")
    else:
        shown = np.arange(len(classes)) if sought is None else np.array([sought])
        is_true, probabilities = outcomes.truth[:, None] == shown, outcomes.detail[:, shown]
        left, right = figure.subplots(1, 2)
        precision(left, is_true.ravel(), probabilities.ravel())
        calibration(right, is_true.ravel(), probabilities.ravel())
        title = "All classes, pooled" if sought is None else f"Class “{classes[sought]}”"
        figure.suptitle(title, parse_math=False)
    with atomic(Path(path)) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=120)


def embedded(drawer: Callable[..., None], *arguments: Any, size: Any = (4.2, 3.1)) -> str:
    """The picture of `drawer(axes, *arguments)`, as the address of an image that holds it."""
    from matplotlib import style

    with style.context(["default", _PAGE_STYLE]):
        figure = new_figure(*size)
        drawer(figure.subplots(), *arguments)
        figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def precision(axes: Any, is_true: Any, probabilities: Any) -> None:
    from sklearn.metrics import precision_recall_curve

    precisions, recalls, _ = precision_recall_curve(is_true, probabilities, drop_intermediate=True)
    axes.plot(recalls, precisions, drawstyle="steps-post", label="the model", **_MODEL)
    axes.axhline(is_true.mean(), label="rows at random", **_REFERENCE)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    _finish(axes, shares="xy")


def calibration(axes: Any, is_true: Any, probabilities: Any) -> None:
    from sklearn.calibration import calibration_curve

    probabilities = probabilities.clip(0, 1)
    seen, said = calibration_curve(is_true, probabilities, n_bins=_BINS, pos_label=True)
    bins = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], probabilities)
    sizes = np.unique(bins, return_counts=True)[1]
    seen, said, sizes = (
        own[sizes >= min(_FEWEST_IN_A_BIN, sizes.max())] for own in (seen, said, sizes)
    )
    ends = list(map(wilson_interval, seen, sizes))
    axes.vlines(said, *np.transpose(ends), alpha=0.35, **_MODEL)
    axes.plot(said, seen, marker="o", markersize=4, label="the model", **_MODEL)
    axes.plot([0, 1], [0, 1], label="true probabilities", **_REFERENCE)
    axes.set(xlabel="probability given", ylabel="share that came true")
    _finish(axes, shares="xy")


def answers(axes: Any, table: list[dict[str, Any]]) -> None:
    lines = [line for line in table if line["rows"]]
    answered, right = ([line[key] for line in lines] for key in ("answered", "accuracy"))
    ends = np.transpose([line["accuracy_interval"] for line in lines])
    axes.fill_between(answered, *ends, alpha=0.15, linewidth=0, **_MODEL)
    axes.plot(answered, right, marker="o", markersize=4, **_MODEL)
    axes.set(xlabel="rows answered", ylabel="accuracy on them", xlim=(0, 1.02))
    _finish(axes, shares="xy")


def amounts(axes: Any, outcomes: Outcomes) -> None:
    some = _scattered(outcomes)
    axes.scatter(some.predicted, some.truth, s=8, alpha=0.4, linewidths=0, **_MODEL)
    axes.axline((some.truth.mean(),) * 2, slope=1, **_REFERENCE)
    axes.set(xlabel="predicted amount", ylabel="true amount")
    _finish(axes)


def residuals(axes: Any, outcomes: Outcomes) -> None:
    some = _scattered(outcomes)
    axes.scatter(some.predicted, some.truth - some.predicted, s=8, alpha=0.4, lw=0, **_MODEL)
    axes.axhline(0, **_REFERENCE)
    axes.set(xlabel="predicted amount", ylabel="true less predicted")
    _finish(axes)


def dependence(axes: Any, values: Any, means: Any, limits: Any, are_shares: bool) -> None:
    from matplotlib import dates

    axes.plot(values, means, marker="o", markersize=3, **_MODEL)
    axes.set_ylim(limits)
    axes.locator_params("y", nbins=4, min_n_ticks=3)
    if values.dtype.kind == "M":
        axes.xaxis.set_major_locator(ticks := dates.AutoDateLocator(minticks=2, maxticks=5))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))
    else:
        axes.locator_params("x", nbins=4, min_n_ticks=3, integer=not (values % 1).any())
    _finish(axes, shares="y" * are_shares)


def _scattered(outcomes: Outcomes) -> Outcomes:
    return outcomes.at(np.random.default_rng(0).permutation(len(outcomes.truth))[:_MOST_POINTS])


def _finish(axes: Any, shares: str = "") -> None:
    for name in shares:
        getattr(axes, f"{name}axis").set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    if axes.get_legend_handles_labels()[1]:
        axes.legend()
    axes.grid(alpha=0.3)
