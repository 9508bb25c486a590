"""The k-nearest-neighbour classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import validate_data

from fewfit.common.arrays import Floats
from fewfit.common.checks import (
    FLOAT_MATRIX,
    check_choice,
    check_count,
    draw_seed,
)
from fewfit.common.labels import encode_labels
from fewfit.compute.partitions import refuse_lazy
from fewfit.compute.scaling import Scale
from fewfit.compute.threads import workers
from fewfit.neighbors.indexed import IndexedEstimator
from fewfit.neighbors.space import METRICS, fit_scaler, to_space
from fewfit.neighbors.tuning import INDEXES, open_index

_TIE_BREAK = 1e-9  # of a vote


class KNNClassifier(ClassifierMixin, IndexedEstimator):
    """A vote among the nearest training rows. Of tied classes, the nearer one wins.

    Parameters
    ----------
    n_neighbors : int
        The voters. With fewer training rows than this, they all vote.
    index : "auto", "exact" or "lsh"
        How neighbours are found. "auto" hashes where the data suggest that it is faster, building
        included, for as many queries as there are rows.
    metric : "euclidean" or "cosine"
    scale : "auto", True or False
        Whether to standardise columns. "auto" leaves alone those that share a unit, and all
        columns under the cosine metric.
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

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        index: str = "auto",
        metric: str = "euclidean",
        scale: Scale = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.index = index
        self.metric = metric
        self.scale = scale
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Index the training rows."""
        check_count("n_neighbors", self.n_neighbors)
        check_choice("index", self.index, INDEXES)
        check_choice("metric", self.metric, METRICS)
        refuse_lazy(X, "KNNClassifier")
        X, y = validate_data(self, X, y, order="C", **FLOAT_MATRIX)
        self.classes_, self.codes_ = encode_labels(y)
        self.scaler_ = fit_scaler(X, self.scale, self.metric)
        rows, seed = to_space(X, self.scaler_, self.metric), draw_seed(self.random_state)
        with workers(self.n_jobs) as pool:
            self._keep(rows, open_index(rows, self.index, rows.shape[0], seed, pool))
        self.index_ = "lsh" if self.hashing_ else "exact"
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the vote. Tied classes differ by 1e-9 at most, the nearer ahead."""
        X = self._checked(X)
        k = min(self.n_neighbors, len(self.codes_))
        voters = self.codes_[self._nearest(to_space(X, self.scaler_, self.metric), k).ids]
        queries = np.arange(len(voters))
        votes, nearness = np.zeros((2, len(voters), len(self.classes_)))
        for place in reversed(range(k)):
            votes[queries, voters[:, place]] += 1
            nearness[queries, voters[:, place]] = 1 - place / k
        votes += _TIE_BREAK * nearness
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
