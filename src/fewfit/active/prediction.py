"""What a learner predicts for new rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewfit.active.guided import guided
from fewfit.active.state import PoolState
from fewfit.active.surrogate import Surrogate, surrogate
from fewfit.common.arrays import Matrix
from fewfit.common.messages import InputError
from fewfit.compute.nearest import Found
from fewfit.compute.threads import workers
from fewfit.datasets import Target
from fewfit.neighbors.tuning import open_index

NO_LABELS = "There are no labels to predict from; call teach first."


def predictor(state: PoolState, with_surrogate: bool) -> Callable[[Matrix], NDArray[Any]]:
    """A function from unscaled features to labels, which can be pickled: the user's estimator,
    or else the surrogate if there is one, or else the nearest labelled row."""
    if state.settings.estimator is not None and state.has_two_classes():
        return state.fitted_estimator.predict
    if with_surrogate and (own := guided(state)):
        return partial(_by_surrogate, state, own.model, own.guessed)
    if with_surrogate and (model := surrogate(state)) is not None:
        return partial(_by_surrogate, state, model, state.target)
    if not len(state.labelled()):
        raise InputError(NO_LABELS)
    return partial(_by_nearest_label, state)


def _by_surrogate(state: PoolState, model: Surrogate, target: Target, X: Matrix) -> NDArray[Any]:
    predicted = np.asarray(model.predict(state.to_space(X)))
    return target.classes_[predicted] if target.classes else predicted


def _by_nearest_label(state: PoolState, X: Matrix) -> NDArray[Any]:
    settings, rows, found = state.settings, state.labelled(), Found.empty(X.shape[0], 1)
    with workers(settings.n_jobs) as threads:
        index = open_index(state.features(rows), settings.index, X.shape[0], settings.seed, threads)
        index.search(state.to_space(X), found, threads, rows)
    return state.labels(found.ids[:, 0])
