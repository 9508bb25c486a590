"""What a member of the ensemble is given, and what it gives."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fewfit.common.arrays import Floats, Indices
from fewfit.compute.threads import ThreadPool
from fewfit.gp.covariance import Covariance
from fewfit.gp.effects import Effects
from fewfit.gp.likelihoods import Likelihood, Normal, for_classes
from fewfit.gp.radial import Radial
from fewfit.gp.ramps import Ramps

Mask = NDArray[np.bool_]

_HOPELESS = 3.0


def loss_of(n_classes: int) -> Likelihood:
    """The one whose losses are the log loss, or for amounts the squared error."""
    return for_classes(n_classes) if n_classes else Normal(0.5)


class Member(Protocol):
    @property
    def title(self) -> str: ...

    def predict(self, X: Floats, threads: ThreadPool) -> Floats:
        """Rows × outputs: log odds as the Gaussian process gives them, or a standardised amount."""

    def fits(self, n_features: int, n_outputs: int) -> bool:
        """Whether it leads from so many features to so many outputs; a file's member may not."""


class Training(NamedTuple):
    """Rows in memory, and what the Gaussian process has learned of their columns."""

    X: Floats
    y: NDArray[Any]  # class codes, or amounts of mean 0 and variance 1
    weights: Floats
    n_classes: int  # 0 for amounts
    folds: list[tuple[Mask, Mask]]  # the rows to train on, and those to test on
    judged: Indices  # those of the tested rows that weigh the members
    ramps: Ramps  # whose coordinates say which rows are near
    categorical: Indices  # the features whose values have effects of their own
    deadline: float
    process_loss: float  # its mean on held-out rows: the log loss, or the squared error

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def trains_on_every_row(self) -> bool:
        return bool(np.any([is_trained for is_trained, _ in self.folds], axis=0).all())

    def is_hopeless(self, loss: float, share_done: float) -> bool:
        """Whether a held-out loss that fell as 1 / steps would end far above the process's."""
        return loss * share_done > _HOPELESS * self.process_loss

    def held_out(self, members: Iterable[Member], X: Floats, threads: ThreadPool) -> Floats:
        """The answers for the judged rows of X, each from the member of its own fold."""
        answers = np.zeros((len(self.judged), self.n_outputs))
        for member, (_, is_tested) in zip(members, self.folds, strict=True):
            if (own := is_tested[self.judged]).any():
                answers[own] = member.predict(X[self.judged[own]], threads)
        return answers

    def targets(self, rows: Any = slice(None)) -> Floats:
        """What least squares aims at: the amount, or 0 and 1 for each output's class."""
        y = self.y[rows, None]
        return (y == np.arange(self.n_classes) if self.n_classes > 2 else y).astype(np.float32)


class Candidate(NamedTuple):
    """A fitted member, with its held-out answers."""

    member: Member
    held_out: Floats  # judged rows × outputs


def learned_columns(covariance: Covariance) -> tuple[Ramps, Indices]:
    """`Training.ramps` and `Training.categorical`, from a Gaussian process's covariance."""
    (ramps,) = (term.ramps for term in covariance.terms if isinstance(term, Radial))
    features = [term.categories.features for term in covariance.terms if isinstance(term, Effects)]
    return ramps, np.concatenate([np.zeros(0, np.int64), *features])
