"""The model that `auto` fits where the rows have guesses."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fewfit.active.state import PoolState
from fewfit.active.surrogate import FEWEST_LABELS, fit_process, layout_of, needs_ridge
from fewfit.common.arrays import Floats, Matrix
from fewfit.common.messages import InputError
from fewfit.compute.threads import workers
from fewfit.datasets import Target
from fewfit.gp import GPClassifier, GPRegressor
from fewfit.guiding import corrected, guidance_of, guide_of
from fewfit.guiding.guide import ROWS
from fewfit.tables import match_class

_POOL_ROWS = 1_000


class Guided(NamedTuple):
    model: GPClassifier | GPRegressor
    guessed: Target  # whose classes are the model's
    trust: float
    has_covariance: bool


def guided(state: PoolState) -> Guided | None:
    """None where the labels alone serve better."""
    if state.guesses is None:
        return None
    return state.until_labels_change("guided", lambda: _fit(state))


def remarks(state: PoolState) -> list[str]:
    """On the guesses. Labels that match none of them do not stop the picking."""
    if state.guesses is None:
        return []
    try:
        return state.guesses.remarks(_labels_of_all(state))
    except InputError as error:
        if not len(state.labelled()):
            raise
        return [str(error)]


def chances_of(state: PoolState, name: Any) -> Callable[[Matrix], Floats] | None:
    """The probability of a class that the guesses name, as a function of `state.features`."""
    own = guided(state)
    if own is None or (match := match_class(str(name), own.guessed.classes)) is None:
        return None
    return lambda X: own.model.predict_proba(X)[:, own.guessed.classes.index(match)]


def _labels_of_all(state: PoolState) -> Target:
    """`state.target`, with a place for each row of the pool."""
    assert state.guesses is not None
    if not len(rows := state.labelled()):
        return state.guesses.unlabelled("label", state.settings.task)
    y = np.full(state.n, state.target.blank)
    y[rows] = state.target.y
    return replace(state.target, y=y)


def _fit(state: PoolState) -> Guided | None:
    guesses, settings, target = state.guesses, state.settings, _labels_of_all(state)
    assert guesses is not None
    rows, guessed = target.rows, guesses.read(target)
    is_ready = len(rows) >= FEWEST_LABELS and state.has_two_classes()
    is_corrected = bool(guessed.classes) and (not is_ready or needs_ridge(state, guessed))
    if not (is_ready or len(guessed.classes) > 1) or len(rows) > ROWS:
        return None
    pool = state.features(state.fixed_sample(_POOL_ROWS))
    X, y = state.features(rows) if len(rows) else pool[:0], target.y[rows]
    layout = layout_of(state, pool.shape[1])
    with workers(settings.n_jobs) as threads:
        key = settings.scaler if settings.metric == "euclidean" else settings
        guide = guide_of(guesses, target, state.features, layout, key, threads)
        guidance = guide and guidance_of(guide, guesses, target, rows, X, None, threads)
    if guidance is None:
        return None
    if is_corrected:
        model = corrected(guidance, X, y, pool, is_needed=not is_ready)
        return model and Guided(model, guessed, guidance.trust, False)
    if guessed.classes:
        process = fit_process(GPClassifier, state, X, y, guidance.prior_mean)
        return Guided(process, guessed, guidance.trust, True)
    amounts = fit_process(GPRegressor, state, X, y, guidance.prior_mean)
    return Guided(amounts, guessed, guidance.trust, True)
