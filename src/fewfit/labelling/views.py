"""What the page is sent, as plain JSON values."""

from collections import Counter
from itertools import islice
from typing import Any

from fewfit.labelling.scoring import FEWEST_CHECKS, advise
from fewfit.labelling.session import Session, Tab, labels_of

Json = dict[str, Any]

_MAPPED_LABELS = 2_000


def state(session: Session, tab: Tab) -> Json:
    view = session.view(tab)
    counts = Counter(answer.label for answer in view.answers)
    skipped = counts.pop(None, 0)
    counts.update(session.file_counts)
    guesses = {row: g for row, g in session.guesses.items() if g.label in view.classes}
    queue = [
        card(session, row)
        | {"spot_check": check}
        | {"guess": None if check or row not in guesses else guesses[row]._asdict()}
        for row, check in view.queue.items()
    ]
    return {
        "data": session.store.token,
        "name": session.pool.name,
        "rows": session.pool.n_rows,
        "labelled": counts.total(),
        "skipped": skipped,
        "classes": [{"name": name, "count": counts[name]} for name in view.classes],
        "hand": queue,
        "undo": view.undoable,
        "revision": f"{session.started}-{view.revision}",
        "busy": session.is_busy,
        "model": session.assessment.serial,
        "problem": session.problem,
    }


def card(session: Session, row: int) -> Json:
    image = f"images/{row}" if session.pool.has_images else None
    item = session.pool.item(row)._asdict() | {"image": image}
    return {"row": row, "item": item, "place": session.map.place([row])[0]}


def history(session: Session, only: str, limit: int) -> Json:
    """The newest answers: `only` is "all", "skipped", or "class:" and a name."""
    answers = sorted(session.answers(), reverse=True)
    if only == "skipped" or only.startswith("class:"):
        label = None if only == "skipped" else only.removeprefix("class:")
        answers = [answer for answer in answers if answer.label == label]
    entries = [
        {
            "id": answer.id,
            "row": answer.row,
            "label": answer.label,
            "summary": session.pool.item(answer.row).summary,
            "thumbnail": f"images/{answer.row}?thumbnail" if session.pool.has_images else None,
        }
        for answer in answers[:limit]
    ]
    return {"answers": entries, "total": len(answers)}


def assessment(session: Session) -> Json:
    found = session.assessment
    checks = len(found.checks)
    score = {
        "checks": checks,
        "baseline": max(Counter(found.checks).values()) / checks if checks else 0,
        "checks_needed": FEWEST_CHECKS,
        "curve": [point._asdict() for point in found.curve],
        "verdict": advise(found.curve, checks)._asdict(),
    }
    position = {name: index for index, name in enumerate(session.store.classes)}

    def points(places: list[list[float]], labels: list[str | None]) -> list[list[float]]:
        return [[*xy, position.get(y or "", -1)] for xy, y in zip(places, labels, strict=True)]

    labelled = dict(islice(session.pool.file_labels.items(), _MAPPED_LABELS))
    labelled.update(labels_of(session.answers())[-_MAPPED_LABELS:])
    places = session.map.sample_places
    return {
        "score": score,
        "map": {
            "sample": points(places, list(found.sample_classes) or [None] * len(places)),
            "labelled": points(session.map.place(list(labelled)), list(labelled.values())),
        },
    }
