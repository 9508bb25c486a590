"""What `scoring=` may name, and the scorer that each name stands for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from fewfit.common.messages import InputError, parameter
from fewfit.scores.measures import FROM_RECALLS, SCORES, Score, sought_class
from fewfit.scores.outcomes import Outcomes

Scoring = str | Callable[..., float]


def check_scoring(scoring: Any, of_amounts: bool = False) -> None:
    """Refuse all but the names in `SCORES` for this kind of target, and scikit-learn's scorers."""
    own = [
        name
        for name, score in SCORES.items()
        if score.is_for_amounts == of_amounts and score.judges != "intervals"
    ]
    others = [name for name in get_scorer_names() if name not in SCORES]
    if not callable(scoring) and scoring not in (*own, *others):
        raise InputError(
            f"{'Amounts' if of_amounts else 'Classes'} cannot be scored by {scoring!r}; give "
            f"{parameter('scoring')} one of {', '.join(own)}, or another scikit-learn scorer."
        )


def scorer_of(scoring: Scoring, positive: int | None = None) -> Callable[..., float]:
    """`scorer(model, X, y, sample_weight=None)`. Higher is better, so an error is negated.

    `positive` is a position in the model's `classes_`. The result is NaN where y leaves it open.
    """
    if isinstance(scoring, str) and scoring in SCORES:
        return partial(_score_model, SCORES[scoring], positive)
    return get_scorer(scoring)


def title_of(scoring: Scoring) -> str:
    """What to call the values of `scorer_of(scoring)`."""
    if not isinstance(scoring, str):
        return "score"
    if scoring not in SCORES:
        return scoring
    return "minus " * SCORES[scoring].is_error + SCORES[scoring].title


def treats_classes_equally(scoring: Scoring) -> bool:
    return scoring in FROM_RECALLS and scoring != "accuracy"


def moves_decision(scoring: Scoring) -> bool:
    """Whether any class but the likeliest could score better."""
    is_of_detail = isinstance(scoring, str) and scoring in SCORES and SCORES[scoring].needs_detail
    return scoring != "accuracy" and not is_of_detail


def _score_model(
    score: Score, positive: int | None, model: Any, X: Any, y: Any, sample_weight: Any = None
) -> float:
    if score.is_for_amounts:
        outcomes = Outcomes(np.asarray(y, float), model.predict(X), weights=sample_weight)
    else:
        outcomes = _class_outcomes(score, model, X, y, sample_weight)
    value = score.measure(outcomes, sought_class(outcomes, positive))
    return -value if score.is_error else value


def _class_outcomes(score: Score, model: Any, X: Any, y: Any, weights: Any) -> Outcomes:
    """A class that the model has not seen comes last, and has no probability."""
    code_of = {name: code for code, name in enumerate(model.classes_.tolist())}

    def codes(labels: Any) -> Any:
        names, places = np.unique(labels, return_inverse=True)
        return np.array([code_of.setdefault(name, len(code_of)) for name in names.tolist()])[places]

    truth = codes(y)
    if not score.needs_detail:
        return Outcomes(truth, codes(model.predict(X)), weights=weights).counted(len(code_of))
    if hasattr(model, "predict_proba"):
        values = model.predict_proba(X)
    elif score.judges == "ranking":
        values = model.decision_function(X)
    else:
        raise InputError(f"The {score.title} needs probabilities, and this model gives none.")
    values = np.column_stack([-values, values]) if values.ndim == 1 else values
    detail = np.pad(values, ((0, 0), (0, len(code_of) - values.shape[1])))
    return Outcomes(truth, detail.argmax(axis=1), detail, weights=weights).counted(len(code_of))
