"""A tab's state and the items' cards, as plain JSON values."""

from typing import Any

from fewfit.common.messages import with_flags
from fewfit.labelling.guessing import Guess
from fewfit.labelling.history import past
from fewfit.labelling.items import shortened
from fewfit.labelling.session import Session, Tab

Json = dict[str, Any]

_REVIEW_CARDS = 25  # sent at a time


def state(session: Session, tab: Tab) -> Json:
    view, guesses, pool = session.view(tab), session.trainer.guesses, session.pool
    known = view.known
    queue = [_queued(session, row, check, guesses.get(row)) for row, check in view.queue.items()]
    return {
        "data": session.store.token,
        "name": pool.name,
        "rows": pool.n_rows,
        "amounts": {"decimal": pool.decimal} if pool.has_amounts else None,
        "labelled": known.n_labelled,
        "in_file": len(known.in_file),
        "target": pool.dataset.target.name,
        "skipped": pool.n_rows - known.n_left - known.n_labelled,
        "left": known.n_left,
        "classes": [each._asdict() | {"count": known.counts[each.name]} for each in view.classes],
        "free_keys": view.free_keys,
        "find": known.find,
        "has_reasons": pool.has_reasons,
        "can_review": session.review.is_possible(known),
        "hand": queue,
        "undo": view.undoable,
        "revision": f"{session.started}-{known.revision}",
        "busy": session.is_busy,
        "model": session.trainer.assessment.serial + session.picker.serial,
        "problem": session.problem,
        "notices": list(map(with_flags, session.notices)),
    }


def card(session: Session, row: int, whole: bool = False) -> Json:
    items = session.items
    item = (items.whole if whole else items.brief)(row)._asdict()
    item |= {"image": f"images/{row}" if items.has_images else None, "texts": items.other_texts}
    return {"row": row, "name": items.name(row), "item": item, "place": session.map.place([row])[0]}


def review(session: Session) -> Json:
    """The next doubtful labels. A spot check gets no suggestion, which could sway the score."""
    known = session.known
    doubts, checks = session.review.doubts(known, session.reviewed_rows()), known.checks
    cards = [
        card(session, row)
        | {"past": past(known, row), "doubtful": len(doubts) - turn}
        | {"guess": None if row in checks else _guess(session, row, guess)}
        for turn, (row, guess) in enumerate(doubts[:_REVIEW_CARDS])
    ]
    return {"cards": cards}


def _queued(session: Session, row: int, is_check: bool, guess: Guess | None) -> Json:
    """A spot check has no guess, neither the model's nor a column's, since that could sway it."""
    shown: Json = card(session, row) | {"spot_check": is_check, "guess": None}
    if not is_check:
        shown["item"]["fields"] = [*session.items.given_guess(row), *shown["item"]["fields"]]
        shown["guess"] = _guess(session, row, guess)
    return shown


def _guess(session: Session, row: int, guess: Guess | None) -> Json | None:
    if guess is None or not (session.pool.has_amounts or guess.label in session.store.classes):
        return None
    columns = [name for name in guess.columns if name in session.pool.dataset.table.columns]
    cells = session.items.cells(row, columns) if columns else {}
    return guess._asdict() | {"reasons": [(name, shortened(cell)) for name, cell in cells.items()]}
