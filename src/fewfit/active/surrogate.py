"""The model that `auto` fits to the labels so far, to see where it is uncertain."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewfit.active.ridge import OneHotRidge
from fewfit.active.state import PoolState
from fewfit.common.arrays import Matrix
from fewfit.common.progress import listening
from fewfit.compute.blocks import WIDE_BLOCK
from fewfit.datasets import Amounts, Target
from fewfit.gp import GPClassifier, GPRegressor
from fewfit.gp.coordinates import FeatureLayout
from fewfit.gp.prior_mean import PriorMean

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


def fit_process(
    kind: type[Process],
    state: PoolState,
    X: Matrix,
    y: NDArray[Any],
    prior_mean: PriorMean | None = None,
) -> Process:
    """A Gaussian process for some of `state.features`, with ramps that suit the whole pool."""
    settings, ramp_rows = state.settings, state.features(state.fixed_sample(_RAMP_ROWS))
    _, columns, blocks = layout_of(state, X.shape[1])
    process = kind(n_jobs=settings.n_jobs, random_state=settings.seed)
    with listening(None):
        return process.fit(
            X, y, pool=ramp_rows, columns=columns, blocks=blocks, prior_mean=prior_mean
        )


def layout_of(state: PoolState, width: int) -> FeatureLayout:
    settings = state.settings
    if settings.metric == "cosine":  # the angle is the user's choice, so no column is weighed
        return FeatureLayout(None, np.arange(width), np.zeros(width, np.int64))
    return FeatureLayout(None, settings.columns, settings.blocks)


def needs_ridge(state: PoolState, target: Target) -> bool:
    """Whether these classes, on these features, suit least squares better than the process."""
    # A narrow block with few classes may as well be a survey's answers, of which only some matter.
    narrowest = 1 if len(target.classes) > FEW_CLASSES else WIDE_BLOCK
    is_round = state.settings.metric == "cosine" or state.settings.leading_block >= narrowest
    return is_round or sparse.issparse(state.X)


def _fit(state: PoolState) -> Surrogate:
    X, target = state.features(state.labelled()), state.target
    if isinstance(target, Amounts):
        return fit_process(GPRegressor, state, X, target.y)
    if needs_ridge(state, target):
        return OneHotRidge(X, target.y)
    return fit_process(GPClassifier, state, X, target.y)
