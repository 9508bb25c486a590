"""What all stages of one fit share: the rows, their folds, the clock and the threads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewfit.common.arrays import Floats, Split
from fewfit.common.labels import stratified_folds
from fewfit.compute.threads import ThreadPool
from fewfit.gp.coordinates import FeatureLayout
from fewfit.gp.prior_mean import PriorMean
from fewfit.gp.rows import Sample, TrainingRows

N_FOLDS = 5


class FitJob(NamedTuple):
    rows: TrainingRows | None  # None where the sample is to stand for them
    sample: Sample  # of `rows`, in memory
    layout: FeatureLayout
    splits: Sequence[Split]  # of `rows`; the first is the most telling
    are_independent: bool  # whether those splits are by chance alone
    deadline: float
    rng: np.random.Generator
    threads: ThreadPool
    prior_mean: PriorMean | None = None
    work: float = 1.2e8  # of one step towards the mode: rows × centres × outputs

    @property
    def offsets(self) -> Floats | None:
        """The prior mean's function at the sample's rows."""
        return None if self.prior_mean is None else self.prior_mean.values[self.sample.rows]

    def splits_testing(self, n_rows: float) -> Sequence[Split]:
        """As many splits as it takes to test so many rows of the sample, and at least two."""
        counts = np.cumsum([np.isin(self.sample.rows, test).sum() for _, test in self.splits])
        return self.splits[: max(int(counts.searchsorted(n_rows)) + 1, 2)]


def random_splits(sample: Sample, has_classes: bool, rng: np.random.Generator) -> list[Split]:
    """Folds for rows that are independent. A class's only row is never tested on."""
    folds = stratified_folds(sample.y if has_classes else 0 * sample.rows, N_FOLDS, rng)
    tested = np.unique(folds[folds >= 0])
    return [(sample.rows[folds != fold], sample.rows[folds == fold]) for fold in tested]
