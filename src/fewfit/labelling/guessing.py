"""What the model, or until there is one the column of guesses, says of the coming rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fewfit.datasets import Target
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.wording import digits_for

_REASONS = 3  # columns behind a guess: what one line has room for


class Guess(NamedTuple):
    label: str
    probability: float | None = None
    range: tuple[str, str] | None = None
    """Holds an amount with a chance of 90%."""
    columns: Sequence[str] = ()
    """Those that speak most for it, the strongest first."""


def amount_guess(amount: float, low: float, high: float) -> Guess:
    label, *ends = (
        f"{float(f'{y:.{digits_for(y, high - low)}g}'):.15g}" for y in (amount, low, high)
    )
    return Guess(label, range=(ends[0], ends[1]))


def given_guesses(guessed: Target | None, rows: list[int]) -> Sequence[Guess | None]:
    if guessed is None:
        return [None] * len(rows)
    own = guessed.take(np.array(rows))
    labels = dict(zip(own.rows.tolist(), own.written(own.rows), strict=True))
    return [Guess(labels[at]) if at in labels else None for at in range(len(rows))]


def guesses_of(model: Any, pool: EncodedPool, rows: list[int]) -> Sequence[Guess | None]:
    labels = model.predict(X := pool.encoded(rows))
    if pool.has_amounts:
        guesses = list(map(amount_guess, labels, *model.predict_interval(X)))
    else:  # the predicted class is not always the likeliest
        probabilities = model.predict_proba(X)[labels[:, None] == model.classes_]
        guesses = list(map(Guess, labels.tolist(), probabilities.tolist()))
    if not pool.has_reasons:
        return guesses
    names = model.explain(X, _REASONS).filter(like="column_").to_numpy()
    columns = [list(filter(None, own)) for own in names]
    return [guess._replace(columns=own) for guess, own in zip(guesses, columns, strict=True)]
