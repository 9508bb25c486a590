"""The latent function as a linear model: φ(x)·β, with a standard normal prior on β.

φ is a constant, and then each term's whitened design. Sparse designs come last.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fewfit.common.arrays import Floats, Indices, Matrix
from fewfit.compute.threads import ThreadPool
from fewfit.gp import linalg
from fewfit.gp.covariance import Covariance, Points

_TASK_ROWS = 256


class Design(NamedTuple):
    """A matrix of dense columns, followed by sparse ones."""

    dense: Floats
    sparse: Matrix

    def times(self, beta: Floats) -> Floats:
        first, last = np.split(beta.astype(np.float32), [self.dense.shape[1]])
        return self.dense @ first + self.sparse @ last if len(last) else self.dense @ first

    def transposed_times(self, values: Floats) -> Floats:
        values = values.astype(np.float32)
        first = self.dense.T @ values
        return np.vstack([first, self.sparse.T @ values]) if self.sparse.shape[1] else first

    def rows(self, rows: slice | Indices) -> "Design":
        return Design(self.dense[rows], self.sparse[rows] if self.sparse.shape[1] else self.sparse)


class Basis(NamedTuple):
    """`spans` has the place of each term's coefficients in β. Those with few come first."""

    covariance: Covariance
    centres: Points
    whitenings: list[Floats | None]
    spans: list[slice]

    @classmethod
    def on(cls, covariance: Covariance, centres: Points) -> "Basis":
        pairs = list(zip(covariance.terms, centres, strict=True))
        whitenings = [term.whitening(own) for term, own in pairs]
        designs = [term.design(own[:1], own) for term, own in pairs]
        spans, start = [slice(0)] * len(pairs), 1
        for at in np.lexsort(
            ([W is not None for W in whitenings], [*map(sparse.issparse, designs)])
        ):
            spans[at] = slice(start, start := start + designs[at].shape[1])
        return cls(covariance, centres, whitenings, spans)

    @property
    def size(self) -> int:
        return max(span.stop for span in self.spans)

    def design(self, points: Points) -> Design:
        """φ of each row. Without `whitenings`, it is the design that multiplies `coefficients`."""
        dense = [np.full((len(points), 1), self.covariance.bias**0.5, np.float32)]
        others: list[Matrix] = []
        for at in np.argsort([span.start for span in self.spans]):
            own = self.covariance.terms[at].design(points.arrays[at], self.centres.arrays[at])
            if self.whitenings and (W := self.whitenings[at]) is not None:
                linalg.times_transposed(own, W)
            (others if sparse.issparse(own) else dense).append(own)
        empty = sparse.csr_array((len(points), 0), dtype=np.float32)
        return Design(np.hstack(dense), sparse.hstack(others, "csr") if others else empty)

    def shared_design(self, points: Points, threads: ThreadPool) -> Design:
        """`design`, with the rows shared among threads."""
        dense = np.empty((len(points), self.design(points[:1]).dense.shape[1]), np.float32)

        def fill(start: int, stop: int) -> Matrix:
            dense[start:stop], others = self.design(points[start:stop])
            return others

        return Design(dense, sparse.vstack(threads.spans(fill, len(points), _TASK_ROWS), "csr"))

    def coefficients(self, beta: Floats) -> Floats:
        """What multiplies the designs before whitening, to give φ·β."""
        alpha = beta.copy()
        for span, W in zip(self.spans, self.whitenings, strict=True):
            if W is not None:
                alpha[span] = W.T.astype(np.float64) @ beta[span]
        return alpha

    def by_beta(self, by_coefficients: Floats) -> Floats:
        """A derivative by `coefficients`, carried back to β."""
        slope = by_coefficients.copy()
        for span, W in zip(self.spans, self.whitenings, strict=True):
            if W is not None:
                slope[span] = W @ by_coefficients[span]
        return slope


def choose_centres(Z: Floats, priorities: Floats, size: int, rng: np.random.Generator) -> Indices:
    """Up to `size` distinct rows, drawn in proportion to their priorities, in that order."""
    order = np.argsort(rng.standard_exponential(len(Z)) / priorities)
    signatures = np.einsum("ij,j->i", Z, rng.standard_normal(len(Z[0]), np.float32))
    firsts = np.unique(signatures[order], return_index=True)[1]
    return order[np.sort(firsts)[:size]]
