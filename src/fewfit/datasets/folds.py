"""Which labelled rows each fold of a cross-validation trains and tests on."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Indices
from fewfit.common.messages import InputError, listing, notify, parameter

Split = tuple[Indices, Indices]

_FEWEST_FAIR_ROWS = 30  # with fewer, a share is uncertain by about 20 points either way


class TooFewRows(InputError):
    """The labelled rows do not fill the folds."""


class Folds(NamedTuple):
    """`repeats` shuffled splits into `n_folds` folds.

    `groups` and `order` have a whole number for each row of the table. Rows of one group stay in
    one fold. With `order`, each fold tests on rows that come after all those it trains on.
    """

    n_folds: int = 5
    repeats: int = 1
    seed: int = 0
    groups: Indices | None = None
    order: Indices | None = None
    avoid_picked: bool = False  # test only on rows that no strategy chose, if there are enough

    def check(self, classes: list[str], sizes: Indices) -> None:
        """Refuse too few rows, given how many each class has, or for amounts how many in all."""
        if sizes.max() < self.n_folds or (len(sizes) > 1 and np.sort(sizes)[-2] < 2):
            raise TooFewRows(
                f"{sizes.sum()} labelled rows are too few for {self.n_folds} folds"
                f"{' of two classes' * (len(sizes) > 1)}; "
                f"label more rows, or lower {parameter('folds')}."
            )
        if small := [
            name for name, size in zip(classes, sizes, strict=False) if size < self.n_folds
        ]:
            notify(
                f"Some folds have no row of {listing(small)}, which have fewer than {self.n_folds}."
            )

    def tested(self, is_picked: NDArray[np.bool_], labelled: Indices) -> NDArray[np.bool_]:
        """For each row of the table, whether a fold may test on it."""
        has_enough = np.count_nonzero(~is_picked[labelled]) >= _FEWEST_FAIR_ROWS
        return ~is_picked | (not (self.avoid_picked and has_enough))

    def of(self, rows: Indices, codes: Indices) -> list[Split]:
        """The training and the test rows of each fold, among `rows` of classes `codes`."""
        if self.order is not None:
            places = self._in_order(self.order[rows])
        elif self.groups is not None:
            places = self._by_group(self.groups[rows], codes)
        else:
            places = self._shuffled(codes)
        return [(rows[training], rows[test]) for training, test in places]

    def _shuffled(self, codes: Indices) -> list[Split]:
        from sklearn.model_selection import RepeatedStratifiedKFold

        splitter = RepeatedStratifiedKFold(
            n_splits=self.n_folds, n_repeats=self.repeats, random_state=self.seed
        )
        with warnings.catch_warnings(action="ignore"):  # of small classes, which `check` names
            return list(splitter.split(codes, codes))

    def _by_group(self, groups: Indices, codes: Indices) -> list[Split]:
        """Groups go round the folds in random order, sorted by their rarest class to spread it."""
        groups = self._ranks(groups, self.n_folds, "groups")
        rarity = np.full(groups.max() + 1, len(codes))
        np.minimum.at(rarity, groups, np.bincount(codes)[codes])
        splits = []
        for random in np.random.default_rng(self.seed).spawn(self.repeats):
            turns = np.lexsort((random.random(len(rarity)), rarity)).argsort()
            folds = turns[groups] % self.n_folds
            splits += [_split(folds != fold, folds == fold) for fold in range(self.n_folds)]
        return splits

    def _in_order(self, order: Indices) -> list[Split]:
        """Stretches of about equal length, of which the first is only trained on."""
        ranks = self._ranks(order, self.n_folds + 1, "order")
        ideal = np.sort(ranks)[np.arange(1, self.n_folds + 1) * len(ranks) // (self.n_folds + 1)]
        # Equal values stay together, so a common one could leave a stretch empty: keep cuts apart.
        steps = np.arange(1, self.n_folds + 1)
        slack = np.clip(np.maximum.accumulate(ideal - steps), 0, ranks.max() - self.n_folds)
        stretches = np.searchsorted(slack + steps, ranks, "right")
        return [_split(stretches < fold, stretches == fold) for fold in steps]

    def _ranks(self, values: Indices, needed: int, option: str) -> Indices:
        distinct, ranks = np.unique(values, return_inverse=True)
        if len(distinct) < needed:
            raise InputError(
                f"The labelled rows have {len(distinct)} different values of {parameter(option)}, "
                f"and {self.n_folds} folds need {needed}; lower {parameter('folds')}."
            )
        return ranks


def _split(is_training: NDArray[Any], is_test: NDArray[Any]) -> Split:
    return np.flatnonzero(is_training), np.flatnonzero(is_test)
