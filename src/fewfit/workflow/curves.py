"""Learning curves: what they say of each strategy, and their picture."""

from dataclasses import dataclass
from itertools import cycle
from os import PathLike
from typing import Any

import numpy as np

from fewfit.active import STRATEGIES
from fewfit.common.arrays import Floats, Indices
from fewfit.common.plotting import check_drawable, new_figure
from fewfit.scores import Scoring, title_of

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PALETTE = ("#56B4E9", "#0072B2", "#D55E00", "#CC79A7", "#009E73", "#E69F00", "#000000")
COLOURS = dict(zip(STRATEGIES, cycle(_PALETTE)))
_LEAST_RISE = 0.01  # of a score: less is no gain, however well the seeds agree


@dataclass(frozen=True)
class Simulation:
    """Learning curves: `scores[strategy][seed, step]` was reached with `labels[step]` labels.

    `baseline` is the score of always giving the pool's commonest class, or its mean amount.
    `method` names the model that was scored: None for the estimator.
    """

    labels: Indices
    scores: dict[str, Floats]
    pool_size: int
    test_size: int
    baseline: float = 0.0
    scoring: Scoring = "accuracy"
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
        check_drawable(path)
        figure = new_figure(7, 4.5)
        axes = figure.subplots()
        draw_curves(axes, self.labels, self.scores)
        axes.axhline(self.baseline, color="grey", linestyle=":", label="doing nothing")
        axes.set(xlabel="labels", ylabel=f"{title_of(self.scoring)} on held-out rows")
        axes.legend(loc="lower right")
        figure.savefig(path, dpi=120)


def _is_a_rise(differences: Floats) -> bool:
    """Whether the seeds' mean is above two standard errors, and large enough to matter."""
    error = differences.std() / max(len(differences) - 1, 1) ** 0.5
    return bool(differences.mean() > max(2 * error, _LEAST_RISE))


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
