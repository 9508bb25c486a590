"""What the labels and the model say so far: the score's card, the counts and the map."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from fewfit.common.arrays import Floats, Indices
from fewfit.labelling.advice import Score
from fewfit.labelling.assigner import SPOT_CHECK_EVERY
from fewfit.labelling.known import KnownLabels, examples_of
from fewfit.labelling.pool import EncodedPool
from fewfit.labelling.session import Session
from fewfit.labelling.totals import Total
from fewfit.labelling.trainer import Assessment
from fewfit.labelling.wording import (
    Card,
    Progress,
    amount,
    counted,
    digits_for,
    finding_card,
    guesses_note,
    score_card,
)

_MAPPED_LABELS = 2_000  # of the file's and of the page's; more would hide the pool
_MOST_BANDS = 7


def insight(session: Session) -> dict[str, Any]:
    found, known, pool = session.trainer.assessment, session.known, session.pool
    is_training = found.revision != known.revision and not session.trainer.training.problem
    card, score = _card(session, known, found.score, is_training), found.score
    chart = {"points": [point._asdict() for point in score.curve], "baseline": score.baseline}
    shown = card._asdict() | {
        "guesses": _guesses(found, pool),
        "chart": chart if score.curve and card.trend != "finding" else None,
        "is_stale": is_training and card.trend != "finding",
    }
    in_file, own = known.in_file, examples_of(known.answers)
    labels = in_file.target.values(in_file.rows)
    labels = np.append(labels, np.array([pool.value_of(y) for _, y in own], labels.dtype))
    rows = np.append(in_file.rows, [row for row, _ in own]).astype(int)
    edges = band_edges(labels) if pool.has_amounts else None
    return {
        "score": shown,
        "bands": None if edges is None else _bands(labels, edges, pool.decimal),
        "totals": _totals(found.totals, pool) if found.totals else None,
        "map": _map(session, rows, labels, found.sample_answers, edges),
    }


def _card(session: Session, known: KnownLabels, score: Score, is_training: bool) -> Card:
    pool = session.pool
    if known.find is not None and known.n_left:
        return finding_card(known.find, known.counts[known.find], session.picker.left(known))
    due = (len(known.answers) + known.n_left) // SPOT_CHECK_EVERY
    to_come = min(max(due - sum(answer.spot_check for answer in known.answers), 0), known.n_left)
    progress = Progress(known.n_left, to_come, known.n_owed, is_training, pool.decimal)
    card = score_card(score, progress)
    if not len(known.in_file):
        return card
    origin = f"{counted(len(known.in_file), 'label')} came from column “{pool.dataset.target.name}”"
    return card._replace(method=f"{card.method} {origin}, for training only.".lstrip())


def _guesses(found: Assessment, pool: EncodedPool) -> str:
    if not (pool.dataset.guesses and found.agreement):
        return ""
    trust = found.model.trust_ if found.model else None
    return guesses_note(str(pool.dataset.guesses.column), found.agreement, trust, pool.has_amounts)


def _totals(totals: Sequence[Total], pool: EncodedPool) -> dict[str, Any]:
    """An estimate with its interval for each class, or a note of the mean amount."""
    if not pool.has_amounts:
        return {
            "classes": [
                (name, f"{n:,.0f} ({low:,.0f}–{high:,.0f})") for name, n, low, high in totals
            ]
        }
    [(_, *figures)] = totals
    width = figures[2] - figures[1]
    mean, low, high = (amount(each, pool.decimal, digits_for(each, width)) for each in figures)
    return {"note": f"The mean of all rows is about {mean}, likely {low} to {high}."}


def band_edges(amounts: Floats) -> Floats:
    """Round numbers that part the amounts, but for a few wild ones, into bands of one width."""
    if not len(amounts):
        return amounts
    low, high = np.quantile(amounts, [0.05, 0.95], method="nearest")
    if low == high:
        return amounts[:0]
    least = (high - low) / (_MOST_BANDS - 1)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    step = steps[np.searchsorted(steps[:-1], least)]
    edges = np.arange(np.floor(low / step) + 1, np.floor(high / step) + 1) * step
    return np.array([float(f"{edge:.12g}") for edge in edges])


def _bands(amounts: Floats, edges: Floats, decimal: str) -> list[dict[str, Any]]:
    if not len(edges):
        return [{"name": "all", "count": len(amounts)}] if len(amounts) else []
    ends = [amount(edge, decimal, digits=12) for edge in edges]
    names = [f"under {ends[0]}", *(f"{a} to {b}" for a, b in pairwise(ends)), f"from {ends[-1]}"]
    counts = np.bincount(np.digitize(amounts, edges), minlength=len(names)).tolist()
    return [{"name": name, "count": count} for name, count in zip(names, counts, strict=True)]


def _map(
    session: Session, rows: Indices, labels: Any, answers: Sequence[Any], edges: Floats | None
) -> dict[str, Any]:
    """Points as x, y and the position of their class or band, or -1."""
    classes = session.store.stored_classes
    position = {each.name: index for index, each in enumerate(classes)}

    def points(places: list[list[float]], values: Any) -> list[list[float]]:
        if not len(values):
            positions = [-1] * len(places)
        elif edges is None:
            positions = [position.get(name, -1) for name in values]
        else:
            positions = np.digitize(values, edges).tolist()
        return [[*place, at] for place, at in zip(places, positions, strict=True)]

    turns = np.arange(len(rows))
    is_shown = (turns < _MAPPED_LABELS) | (turns >= len(rows) - _MAPPED_LABELS)
    return {
        "sample": points(session.map.sample_places, answers),
        "labelled": points(session.map.place(rows[is_shown].tolist()), labels[is_shown]),
        "colours": [each.colour for each in classes],
    }
