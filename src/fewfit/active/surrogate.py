"""The model that `auto` fits to the labels so far, to see where it is uncertain."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.active.ridge import OneHotRidge
from fewfit.active.state import PoolSettings, PoolState
from fewfit.common.arrays import Indices, Matrix
from fewfit.common.progress import listening
from fewfit.compute.blocks import NO_BLOCK, wide_blocks
from fewfit.gp import GPClassifier, GPRegressor

Surrogate = GPClassifier | GPRegressor | OneHotRidge
Process = TypeVar("Process", GPClassifier, GPRegressor)

FEW_CLASSES = 5  # one covariance can stand for so many classes; for more, it fits none
FEWEST_LABELS = 20  # with fewer, a model's uncertainty says no more than distance does
_RAMP_ROWS = 4096  # of the pool, for the ramps' quantiles


def surrogate(state: PoolState) -> Surrogate | None:
    """The model of the labels so far, which takes `state.features`.

    It is a Gaussian process, or for classes of pixels or embeddings a kernel ridge model. There is
    none for few labels, equal labels or sparse rows.
    """
    is_ready = len(state.labelled()) >= FEWEST_LABELS and state.has_two_classes()
    if not is_ready or sparse.issparse(state.X):
        return None
    return state.until_labels_change("surrogate", lambda: _fit(state))


def class_examples(state: PoolState) -> Indices:
    """Each class's first labelled row, rising. The surrogate numbers the classes in this order, so
    neither their names nor the order of teaching changes a pick."""
    rows = state.labelled()
    return np.sort(rows[np.unique(state.codes[rows], return_index=True)[1]])


def fit_process(kind: type[Process], state: PoolState, X: Matrix, y: NDArray[Any]) -> Process:
    """A Gaussian process for some of `state.features`, with ramps that suit the whole pool."""
    settings, ramp_rows = state.settings, state.features(state.fixed_sample(_RAMP_ROWS))
    if settings.metric == "cosine":  # the angle is the user's choice, so no column is weighed
        columns, blocks = None, np.zeros(X.shape[1], np.int64)
    else:
        columns, blocks = settings.columns, wide_blocks(settings.blocks)
    process = kind(n_jobs=settings.n_jobs, random_state=settings.seed)
    with listening(None):
        return process.fit(X, y, pool=ramp_rows, columns=columns, blocks=blocks)


def _fit(state: PoolState) -> Surrogate:
    X = state.features(rows := state.labelled())
    if state.has_amounts():
        return fit_process(GPRegressor, state, X, state.labels(rows).astype(float))
    numbers, examples = np.empty(len(state.classes), np.int64), class_examples(state)
    numbers[state.codes[examples]] = np.arange(len(examples))
    y = numbers[state.codes[rows]]
    if _needs_no_weights(state.settings, len(examples)):
        return OneHotRidge(X, y)
    return fit_process(GPClassifier, state, X, y)


def _needs_no_weights(settings: PoolSettings, n_classes: int) -> bool:
    """Whether most features are pixels or an embedding. A narrow block with few classes may as
    well be a survey's answers, of which only some matter."""
    blocks = settings.blocks if n_classes > FEW_CLASSES else wide_blocks(settings.blocks)
    return settings.metric == "cosine" or bool(np.mean(blocks != NO_BLOCK) > 0.5)
