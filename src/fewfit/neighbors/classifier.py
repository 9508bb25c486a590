"""The k-nearest-neighbour classifier."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fewfit.common.arrays import Floats, Indices
from fewfit.common.checks import (
    FLOAT_MATRIX,
    check_choice,
    check_count,
    draw_seed,
    unchanged_on_failure,
    validate_numbers,
)
from fewfit.common.labels import encode_labels
from fewfit.common.messages import InputError
from fewfit.compute.nearest import Found
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.scaling import Scale, Scaler
from fewfit.compute.threads import workers
from fewfit.neighbors.indexed import IndexedEstimator
from fewfit.neighbors.space import METRICS, from_squared, scale_for, to_space
from fewfit.neighbors.tuning import INDEXES, open_index

_TIE_BREAK = 1e-9  # of a vote


@dataclass(eq=False, repr=False)
class KNNClassifier(ClassifierMixin, IndexedEstimator):
    """A vote among the nearest training rows. Of tied classes, the nearer one wins.

    Parameters
    ----------
    n_neighbors : int
        The voters. With fewer training rows than this, they all vote.
    weights : "uniform", "distance" or callable
        Each voter counts once, by 1 / distance, or as a function of the array of distances says.
        Under "distance", voters at distance 0 have the whole vote.
    index : "auto", "exact" or "lsh"
        How neighbours are found. "auto" hashes where the data suggest that it is faster, building
        included, for as many queries as there are rows.
    metric : "euclidean" or "cosine"
    scale : "auto", True or False
        Whether to standardise columns. "auto" keeps the proportions of those that share a unit,
        and leaves all columns alone under the cosine metric.
    n_jobs : int or None
        Threads; -1 uses every core.
    random_state : int, RandomState, Generator or None
        Seeds the hash functions. Exact search uses no randomness.

    Attributes
    ----------
    classes_ : array
    index_ : "exact" or "lsh"
        The search in use.
    """

    n_neighbors: int = 5
    _: KW_ONLY
    weights: str | Callable[[Floats], Floats] | None = "uniform"
    index: str = "auto"
    metric: str = "euclidean"
    scale: Scale = "auto"
    n_jobs: int | None = -1
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Index the training rows."""
        check_count("n_neighbors", self.n_neighbors)
        if self.weights is not None and not callable(self.weights):
            check_choice("weights", self.weights, ("uniform", "distance"))
        check_choice("index", self.index, INDEXES)
        check_choice("metric", self.metric, METRICS)
        refuse_lazy(X, "KNNClassifier")
        with unchanged_on_failure(self), workers(self.n_jobs) as threads:
            X, y = validate_numbers(self, X, y, order="C", **FLOAT_MATRIX)
            self.classes_, self.codes_ = encode_labels(y)
            self.scaler_ = Scaler(scale_for(self.metric, self.scale)).fit(X)
            seed = draw_seed(self.random_state)
            self._build(
                to_space(X, self.scaler_, self.metric),
                lambda rows: open_index(rows, self.index, len(y), seed, threads),
            )
            self.index_ = "lsh" if self.hashing_ else "exact"
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Indices] | Indices:
        """Distances and positions of each query's nearest training rows, nearest first.

        Distances are between scaled rows. Without `X`, each training row is a query, and is not
        its own neighbour.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        self._check_n_neighbors(k, spare=int(X is None))
        found = _without_self(self._nearest(self.rows_, k + 1)) if X is None else self._search(X, k)
        return (
            (from_squared(found.squared, self.metric), found.ids) if return_distance else found.ids
        )

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the vote. Tied classes differ by 1e-9 at most, the nearer ahead."""
        found = self._search(X, self.n_neighbors)
        voters, weights, k = self.codes_[found.ids], self._weights(found), found.ids.shape[1]
        queries = np.arange(len(voters))
        votes, nearness = np.zeros((2, len(voters), len(self.classes_)))
        for place in reversed(range(k)):
            votes[queries, voters[:, place]] += weights[:, place]
            nearness[queries, voters[:, place]] = 1 - place / k
        votes += _TIE_BREAK * nearness
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def _search(self, X: Any, k: int) -> Found:
        X = self._checked(X)
        return self._nearest(to_space(X, self.scaler_, self.metric), min(k, len(self.codes_)))

    def _weights(self, found: Found) -> Floats:
        """Each voter's weight. The largest for a query is 1."""
        if self.weights in ("uniform", None):
            return np.ones(found.ids.shape)
        distances = from_squared(found.squared, self.metric)
        if not callable(self.weights):
            nearest = distances[:, :1]
            return np.divide(nearest, distances, np.ones_like(distances), where=distances > nearest)
        weights = np.asarray(self.weights(distances), float)
        is_sound = weights.shape == distances.shape and np.isfinite(weights).all()
        if not (is_sound and weights.min() >= 0 and weights.any(axis=1).all()):
            raise InputError(
                "weights must give each distance a finite weight of zero or more, and each query "
                "some weight."
            )
        return weights / weights.max(axis=1, keepdims=True)


def _without_self(found: Found) -> Found:
    """Drop each row from its own neighbours, or the farthest where copies have crowded it out."""
    is_other = found.ids != np.arange(len(found.ids))[:, None]
    is_other[is_other.all(axis=1), -1] = False
    return Found(*(field[is_other].reshape(len(is_other), -1) for field in found))
