"""Which members each `effort` tries beside the Gaussian process, and how much work they may do.

Work is counted in rows and multiply-adds, never in seconds, so that one seed gives one result.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fewfit.compute.threads import ThreadPool
from fewfit.ensemble.boosting import GREEDY, RANDOM, fit_trees
from fewfit.ensemble.cells import fit_cells
from fewfit.ensemble.members import Candidate, Training
from fewfit.ensemble.networks import fit_networks

# Gives None where the member does not suit the data, or the time runs out.
Recipe = Callable[[Training, np.random.Generator, ThreadPool], Candidate | None]


class Effort(NamedTuple):
    few_labels: int  # up to which the Gaussian process stays alone
    held_out_rows: int  # that weigh the members, if there are so many
    recipes: tuple[Recipe, ...]


EFFORTS = {
    "auto": Effort(
        1_000,
        8_000,
        (
            partial(fit_cells, work=3e10),
            partial(fit_trees, styles=(RANDOM, GREEDY), pace=1.0, work=1.2e7),
            partial(fit_networks, work=2e10),
        ),
    ),
    "full": Effort(
        100,
        30_000,
        (
            partial(fit_cells, work=2e11),
            partial(fit_trees, styles=(GREEDY,), pace=0.6, work=4e7),
            partial(fit_trees, styles=(RANDOM,), pace=0.6, work=4e7),
            partial(fit_networks, work=8e10),
        ),
    ),
}


def candidates(
    effort: Effort, training: Training, rng: np.random.Generator, threads: ThreadPool
) -> Iterator[Candidate]:
    for recipe, own in zip(effort.recipes, rng.spawn(len(effort.recipes)), strict=True):
        if time.monotonic() < training.deadline and (found := recipe(training, own, threads)):
            yield found
