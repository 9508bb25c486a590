"""Draws learning curves."""

from os import PathLike
from pathlib import Path
from typing import Any

from fewfit.active.strategies import STRATEGIES
from fewfit.common.arrays import Floats, Indices
from fewfit.common.extras import require_extra

_FORMATS = (".png", ".svg", ".pdf")
# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PALETTE = ("#0072B2", "#D55E00", "#CC79A7", "#009E73", "#E69F00", "#000000")
COLOURS = dict(zip(STRATEGIES, _PALETTE, strict=True))


def check_drawable(path: str | PathLike[str]) -> None:
    """Refuse now what `save_curves` would refuse after a long simulation."""
    path = Path(path)
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"Cannot draw {path.name!r}; end the name in {', '.join(_FORMATS)}.")
    if not path.parent.is_dir():
        raise ValueError(
            f"Cannot draw {path.name!r}: create the folder {str(path.parent)!r} first."
        )
    require_extra("plot", "Drawing")


def save_curves(labels: Indices, accuracy: dict[str, Floats], path: str | PathLike[str]) -> None:
    check_drawable(path)
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    draw_curves(axes, labels, accuracy)
    axes.set(xlabel="labels", ylabel="accuracy on held-out rows")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=120)


def draw_curves(axes: Any, steps: Indices, accuracy: dict[str, Floats]) -> None:
    """Each strategy's mean over the seeds, in a band of one standard error."""
    for name, runs in accuracy.items():
        mean = runs.mean(axis=0)
        error = runs.std(axis=0) / max(len(runs) - 1, 1) ** 0.5
        style = "--" if name == "random" else "-"
        colour = COLOURS[name]
        axes.plot(steps, mean, style, color=colour, label=name, marker="o", markersize=2.5)
        axes.fill_between(steps, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    axes.grid(alpha=0.3)
