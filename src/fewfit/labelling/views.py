"""What the page is sent, as plain JSON values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewfit.common.messages import with_flags
from fewfit.labelling.advice import FEWEST_CHECKS, Advice
from fewfit.labelling.items import shortened
from fewfit.labelling.known import KnownLabels, examples_of
from fewfit.labelling.session import FILE_ANSWER, Session, Tab
from fewfit.labelling.trainer import Guess

Json = dict[str, Any]

_MAPPED_LABELS = 2_000  # of the file's and of the page's; more would hide the pool


def state(session: Session, tab: Tab) -> Json:
    view, guesses = session.view(tab), session.trainer.guesses
    known = view.known
    queue = [
        card(session, row)
        | {"spot_check": check, "guess": None if check else _guess(session, row, guesses.get(row))}
        for row, check in view.queue.items()
    ]
    return {
        "data": session.store.token,
        "name": session.pool.name,
        "rows": session.pool.n_rows,
        "labelled": known.counts.total(),
        "in_file": len(known.in_file),
        "target": session.pool.dataset.target.name,
        "skipped": session.pool.n_rows - known.n_left - known.counts.total(),
        "left": known.n_left,
        "classes": [each._asdict() | {"count": known.counts[each.name]} for each in view.classes],
        "free_keys": view.free_keys,
        "find": known.find,
        "left_to_find": _left_to_find(session, known),
        "hand": queue,
        "undo": view.undoable,
        "revision": f"{session.started}-{known.revision}",
        "busy": session.is_busy,
        "model": session.trainer.assessment.serial,
        "problem": session.problem,
        "notices": list(map(with_flags, session.notices)),
    }


def card(session: Session, row: int, whole: bool = False) -> Json:
    items = session.items
    item = (items.whole if whole else items.brief)(row)._asdict()
    item["image"] = f"images/{row}" if items.has_images else None
    return {"row": row, "item": item, "place": session.map.place([row])[0]}


def _guess(session: Session, row: int, guess: Guess | None) -> Json | None:
    if guess is None or guess.label not in session.store.classes:
        return None
    columns = [name for name in guess.columns if name in session.pool.dataset.table.columns]
    cells = session.items.cells(row, columns) if columns else {}
    reasons = [(name, shortened(cell)) for name, cell in cells.items()]
    return {"label": guess.label, "probability": guess.probability, "reasons": reasons}


def _left_to_find(session: Session, known: KnownLabels) -> float | None:
    name, in_all = session.picker.expected or (None, 0.0)
    if known.find is None or name != known.find:
        return None
    return min(max(in_all - known.counts[known.find], 0), known.n_left)


def history(session: Session, only: str, limit: int) -> Json:
    """The newest answers, and then the file's labels.

    `only` is "all", "page", "file", "skipped", or "class:" and a name.
    """
    known = session.known
    answered = (
        [] if only == "file" else [a.row for a in sorted(known.latest.values(), reverse=True)]
    )
    in_file = known.in_file.rows[: 0 if only in ("page", "skipped") else None]
    if only == "skipped" or only.startswith("class:"):
        label = None if only == "skipped" else only.removeprefix("class:")
        answered = [row for row in answered if past(known, row)["label"] == label]
        codes, names = known.in_file.labels
        in_file = in_file[np.array([name == label for name in names], bool)[codes[in_file]]]
    in_file = in_file[~np.isin(in_file, answered)]
    has_images = session.items.has_images
    entries = [
        past(known, row)
        | {"summary": session.items.brief(row).summary}
        | {"thumbnail": f"images/{row}?thumbnail" if has_images else None}
        for row in [*answered, *in_file[:limit].tolist()][:limit]
    ]
    return {"answers": entries, "total": len(answered) + len(in_file)}


def past(known: KnownLabels, row: int) -> Json:
    """A row's label, with the id by which a correction names it."""
    answer = known.latest.get(row)
    if answer is not None and (answer.label is not None or row not in known.in_file):
        return {"id": answer.id, "row": row, "label": answer.label, "in_file": False}
    answer_id = answer.id if answer else FILE_ANSWER
    return {"id": answer_id, "row": row, "label": known.in_file[row], "in_file": True}


def assessment(session: Session) -> Json:
    found, known = session.trainer.assessment, session.known
    score = found.score if known.n_left else found.score._replace(advice=Advice("done"))
    figures = _plain(score)
    figures |= {"verdict": figures.pop("advice"), "checks_needed": FEWEST_CHECKS}
    return {"score": figures, "map": _map(session, known, found.sample_classes)}


def _map(session: Session, known: KnownLabels, sample_classes: Sequence[str]) -> Json:
    """Points as x, y and the position of their class, or -1."""
    classes = session.store.stored_classes
    position = {each.name: index for index, each in enumerate(classes)}

    def points(places: list[list[float]], labels: Sequence[str]) -> list[list[float]]:
        return [[*xy, position.get(y, -1)] for xy, y in zip(places, labels, strict=True)]

    labelled = {row: known.in_file[row] for row in known.in_file.rows[:_MAPPED_LABELS].tolist()}
    labelled.update(examples_of(known.answers)[-_MAPPED_LABELS:])
    places = session.map.sample_places
    return {
        "sample": points(places, sample_classes or [""] * len(places)),
        "labelled": points(session.map.place(list(labelled)), list(labelled.values())),
        "colours": [each.colour for each in classes],
    }


def _plain(value: Any) -> Any:
    """Named tuples as dictionaries, at any depth."""
    if hasattr(value, "_asdict"):
        return {name: _plain(field) for name, field in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
