"""What a cross-validation asks of the data."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Indices, Split
from fewfit.common.messages import InputError, listing, notify, parameter
from fewfit.datasets.units import Units

_FEWEST_FAIR_ROWS = 30  # with fewer, a share is uncertain by about 20 points either way


class Folds(NamedTuple):
    """`repeats` splits into `n_folds` folds."""

    n_folds: int = 5
    repeats: int = 1
    seed: int = 0
    avoid_picked: bool = False  # test only on rows that no strategy chose, if there are enough
    latest_first: bool = False  # of stretches of time

    def check(self, classes: list[str], sizes: Indices) -> None:
        """Refuse too few rows, given how many each class has. Amounts count as one class."""
        if sizes.max() < self.n_folds or (len(sizes) > 1 and np.sort(sizes)[-2] < 2):
            raise InputError(
                f"{sizes.sum()} labelled rows are too few for {self.n_folds} folds"
                f"{' of two classes' * (len(sizes) > 1)}; "
                f"label more rows, or lower {parameter('folds')}."
            )
        if small := [name for at, name in enumerate(classes) if sizes[at] < self.n_folds]:
            notify(
                f"Some folds have no row of {listing(small)}, which have fewer than {self.n_folds}."
            )

    def tested(self, is_picked: NDArray[np.bool_], labelled: Indices) -> NDArray[np.bool_]:
        """For each row of the table, whether a fold may test on it."""
        has_enough = np.count_nonzero(~is_picked[labelled]) >= _FEWEST_FAIR_ROWS
        return ~is_picked | (not (self.avoid_picked and has_enough))

    def of(self, rows: Indices, strata: Indices, units: Units) -> list[Split]:
        """The training and the test rows of each fold, among these rows of the table."""
        places = units.take(rows).folds(self.n_folds, self.seed, strata[rows], self.repeats)
        step = -1 if self.latest_first and units.is_ordered else 1
        return [(rows[training], rows[test]) for training, test in places[::step]]
