"""The prior covariance of the latent function: a constant plus a sum of terms.

Each term reads its own coordinates, which it makes from the scaled features. It knows its matrix,
that matrix's gradient, and its product with coefficients. Nothing else knows a term's formula.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fewfit.common.arrays import Floats, Matrix
from fewfit.compute.threads import ThreadPool
from fewfit.gp.contrasts import Contrasts, widened

# From twice a function's derivative by each entry of a matrix, its derivative by each log factor.
Backward = Callable[[Floats], Floats]

_TASK_ROWS = 2_048


class Term(Protocol):
    """One summand of the covariance. Learning multiplies its hyperparameters by `factors`."""

    def coordinates(self, X: Matrix) -> Floats:
        """What the term reads of each row."""

    def matrix(self, A: Floats, B: Floats) -> Floats:
        """The covariance of the coordinates A with the coordinates B, in their dtype."""

    def diagonal(self, Z: Floats) -> Floats:
        """Each row's variance."""

    def differentiated(self, Z: Floats, factors: Floats) -> tuple[Floats, Backward]:
        """The matrix that the rows Z would have under `scaled(factors)`, and its gradient."""

    def scaled(self, factors: Floats) -> Self: ...

    def times(self, factor: float) -> Self:
        """The term whose matrix is so many times this one's."""

    def design(self, Z: Floats, centres: Floats) -> Matrix:
        """The term's functions are this matrix times coefficients, and `product` is its answer."""

    def whitening(self, centres: Floats) -> Floats | None:
        """The triangular W for which coefficients Wᵀβ have the prior of a standard normal β.

        None stands for the identity.
        """

    def product(self, centres: Floats, coefficients: Floats) -> Callable[..., Floats]:
        """The function of (Z, threads) that these coefficients give. No row affects another."""


@dataclass(frozen=True, eq=False)
class Points:
    """Some rows, in the coordinates of each term."""

    arrays: list[Floats]

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __iter__(self) -> Iterator[Floats]:
        return iter(self.arrays)

    def __getitem__(self, rows: Any) -> "Points":
        return Points([Z[rows] for Z in self.arrays])

    def precise(self) -> "Points":
        return Points([Z.astype(np.float64) for Z in self.arrays])


class Covariance(NamedTuple):
    """`bias` is the variance of a constant. The first term's distances say which rows are near."""

    terms: Sequence[Term]
    bias: float
    contrasts: Contrasts | None = None  # which the terms read after the scaled features

    def points(self, X: Matrix, threads: ThreadPool | None = None) -> Points:
        if threads is None or X.shape[0] <= _TASK_ROWS:
            X = widened(X, self.contrasts)
            return Points([term.coordinates(X) for term in self.terms])
        arrays = [np.empty((X.shape[0], Z.shape[1]), Z.dtype) for Z in self.points(X[:1])]

        def fill(start: int, stop: int) -> None:
            for whole, part in zip(arrays, self.points(X[start:stop]), strict=True):
                whole[start:stop] = part

        threads.spans(fill, X.shape[0], _TASK_ROWS)
        return Points(arrays)

    def matrix(self, A: Points, B: Points) -> Floats:
        return self._sum([t.matrix(a, b) for t, a, b in zip(self.terms, A, B, strict=True)])

    def diagonal(self, points: Points) -> Floats:
        return self._sum([t.diagonal(Z) for t, Z in zip(self.terms, points, strict=True)])

    def differentiated(
        self, points: Points, factors: list[Floats]
    ) -> tuple[Floats, list[Backward]]:
        """The matrix, and each term's gradient."""
        parts = [
            term.differentiated(Z, own)
            for term, Z, own in zip(self.terms, points, factors, strict=True)
        ]
        return self._sum([K for K, _ in parts]), [backward for _, backward in parts]

    def scaled(self, factors: list[Floats]) -> "Covariance":
        terms = [term.scaled(own) for term, own in zip(self.terms, factors, strict=True)]
        return self._replace(terms=terms)

    def _sum(self, parts: list[Floats]) -> Floats:
        total = parts[0]
        for part in parts[1:]:
            total += part
        total += self.bias
        return total
