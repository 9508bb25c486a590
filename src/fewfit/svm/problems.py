"""The quadratic problem that every SVM reduces to, alone or one for each pair of classes.

    maximise  pᵀβ - ½ βᵀKβ    subject to  lower ≤ β ≤ upper,  and each group's Σβᵢ as at the start.

Pairs come in LIBSVM's order, (0, 1), (0, 2), … (1, 2), …, and the first class is the positive one.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.common.labels import MAX_CLASSES
from fewfit.common.messages import InputError


class Problem(NamedTuple):
    """One entry of each array for each variable."""

    positions: Indices  # its row of the kernel matrix; variables that share one are adjacent
    linear: Floats  # p
    lower: Floats
    upper: Floats
    start: Floats | None = None  # within the bounds; None is zero
    groups: NDArray[np.bool_] | None = None  # which of two sums it counts in; None for one sum

    def take(self, variables: Any) -> "Problem":
        """The problem on some of the variables, given as a mask, a slice or indices."""
        return Problem._make(None if field is None else field[variables] for field in self)

    def scaled(self, factor: float) -> "Problem":
        """With the bounds multiplied by `factor`."""
        return self._replace(lower=self.lower * factor, upper=self.upper * factor)


def two_class(positions: Indices, bounds: Floats) -> Problem:
    """C-classification, from each row's yᵢCᵢ: p = y, and βᵢ = yᵢαᵢ lies between 0 and yᵢCᵢ."""
    return Problem(positions, np.sign(bounds), np.minimum(bounds, 0), np.maximum(bounds, 0))


class Problems(ABC):
    """Several problems on one kernel matrix."""

    sizes: Indices  # each one's number of variables
    ends: Indices  # (problems, 2): its first and last position

    @staticmethod
    def of(problems: Iterable[Problem]) -> "Problems":
        """These problems. Either all have a start or none has, and likewise groups."""
        return _Listed(list(problems))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, index: int) -> Problem:
        return self.joined(np.array([index]))

    @property
    @abstractmethod
    def n_rows(self) -> int:
        """How many rows of the kernel matrix take part in any of them."""

    @property
    def runs(self) -> list[Indices]:
        """If these are all pairs of classes that lie on consecutive rows, each class's rows."""
        return []

    @abstractmethod
    def joined(self, indices: Indices) -> Problem:
        """The variables of these problems, end to end."""

    @abstractmethod
    def scaled(self, factor: float) -> "Problems":
        """With all bounds multiplied by `factor`."""


class _Listed(Problems):
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems
        self.sizes = np.array([len(problem.positions) for problem in problems])
        self.ends = np.array(
            [each.positions[[0, -1]] if len(each.positions) else (0, 0) for each in problems]
        )

    @property
    def n_rows(self) -> int:
        rows = np.concatenate([problem.positions for problem in self.problems])
        return int(np.count_nonzero(np.bincount(rows)))

    def joined(self, indices: Indices) -> Problem:
        fields = zip(*(self.problems[index] for index in indices), strict=True)
        return Problem._make(None if part[0] is None else np.concatenate(part) for part in fields)

    def scaled(self, factor: float) -> Problems:
        return _Listed([problem.scaled(factor) for problem in self.problems])


class _ClassPairs(Problems):
    """There may be half a million pairs, so a pair's arrays are formed only when it is solved."""

    def __init__(self, members: Sequence[Indices], bounds: Floats) -> None:
        self.positions = np.concatenate(members)
        self.bounds = bounds[self.positions]
        self.counts = np.array([len(positions) for positions in members])
        self.stops = np.cumsum(self.counts)
        self.pairs = np.column_stack(np.triu_indices(len(members), 1))
        self.sizes = self.counts[self.pairs].sum(axis=1)
        first_and_last = self.stops[self.pairs] - self.counts[self.pairs] * [1, 0] - [0, 1]
        self.ends = np.append(self.positions, 0)[first_and_last]  # a class may be empty

    @property
    def n_rows(self) -> int:
        return len(self.positions)

    @property
    def runs(self) -> list[Indices]:
        consecutive = self.counts.all() and (np.diff(self.positions) == 1).all()
        return np.split(self.positions, self.stops[:-1]) if consecutive else []

    def joined(self, indices: Indices) -> Problem:
        classes = self.pairs[indices].ravel()
        counts = self.counts[classes]
        jumps = np.repeat(self.stops[classes] - np.cumsum(counts), counts)
        members = np.arange(len(jumps)) + jumps
        signs = np.repeat(np.tile([1.0, -1.0], len(indices)), counts)
        return two_class(self.positions[members], signs * self.bounds[members])

    def scaled(self, factor: float) -> Problems:
        scaled = copy(self)
        scaled.bounds = self.bounds * factor
        return scaled


def pair_problems(members: Sequence[Indices], bounds: Floats) -> Problems:
    """Each pair's C-classification, from each class's positions and each position's bound."""
    if len(members) > MAX_CLASSES:
        raise InputError(
            f"An SVM takes at most {MAX_CLASSES} classes, got {len(members)}; use k-NN instead."
        )
    return _ClassPairs(members, bounds)
