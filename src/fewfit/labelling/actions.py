"""What a tab can ask the session to do: each request's fields, its message and its inverse."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from starlette.exceptions import HTTPException

from fewfit.common.labels import UNLABELLED
from fewfit.common.messages import InputError
from fewfit.labelling.history import past
from fewfit.labelling.items import shortened
from fewfit.labelling.session import Session, Tab
from fewfit.labelling.views import Json
from fewfit.tables import Labels, tidy_label
from fewfit.tables.spelling import PLAIN_NUMBER

_LONGEST_CLASS, _LARGEST_AMOUNT = 200, 1e30


class Reply(NamedTuple):
    message: str | None = None
    undo: Json | None = None
    """The request that takes this one back."""


def tab_of(session: Session, body: Any) -> Tab:
    """The tab that sent a request, which must be about the session's data and store."""
    match body:
        case {"data": token} if token != session.store.token:
            raise HTTPException(410, "The server now has other data.")
        case {"asked_in": token} if not session.store.has_had(str(token)):
            raise InputError("That change was for another label store, and was not applied.")
        case {"tab": str(name), "hand": list(queue)} if all(map(_is_queued_row, queue)):
            return Tab(name, [(checked_row(session, row), check) for row, check in queue])
    raise InputError("A request needs a 'tab' and its 'hand'.")


def checked_row(session: Session, row: Any) -> int:
    if type(row) is not int or not 0 <= row < session.pool.n_rows:
        raise HTTPException(404, f"The data has no row {row!r}.")
    return row


def _answer(session: Session, tab: Tab, body: Json) -> Reply:
    read = _amount_label if session.pool.has_amounts else _class_label
    row, label = _row(session, body), None if body.get("label") is None else read(session, body)
    replaces, check = _field(body, "replaces", int | None), _field(body, "spot_check", bool | None)
    answer = session.answer(tab, row, label, replaces, check)
    return Reply(undo={"action": "undo", "id": answer.id})


def _undo(session: Session, tab: Tab, body: Json) -> Reply:
    if (answer_id := _field(body, "id", int | None)) is None:
        return Reply("There is nothing to undo.")
    if (undone := session.undo(tab, answer_id)) is None:
        return Reply()
    known, name = session.known, session.items.name(undone.row)
    if undone.row in known.in_file or undone.row in known.latest:
        label = past(known, undone.row)["label"]
        return Reply(f"{name} is {f'“{label}”' if label else 'skipped'} again.")
    return Reply(f"{name}: took back {f'“{undone.label}”' if undone.label else 'the skip'}.")


def _pass(session: Session, tab: Tab, body: Json) -> Reply:
    """Leave a doubtful label as it is, and out of later reviews."""
    row = _row(session, body)
    with session.changing(tab):
        session.store.set_passed(row, True)
    return Reply(undo={"action": "undo-pass", "row": row})


def _undo_pass(session: Session, tab: Tab, body: Json) -> Reply:
    row = _row(session, body)
    with session.changing(tab):
        session.store.set_passed(row, False)
    return Reply()


def _add_class(session: Session, tab: Tab, body: Json) -> Reply:
    with session.changing(tab):
        session.store.add_classes([name := _class(body, "name")])
    return Reply(f"“{name}” is a class again.")


def _remove_class(session: Session, tab: Tab, body: Json) -> Reply:
    session.remove_class(tab, name := _field(body, "name", str))
    return Reply(undo={"action": "add-class", "name": name})


def _rename_class(session: Session, tab: Tab, body: Json) -> Reply:
    old, new = _field(body, "name", str), _class(body, "to")
    new = _as_listed(new, [name for name in session.store.classes if name != old])
    if old == new:
        return Reply()
    with session.changing(tab):
        rename = session.store.rename_class(old, new)
    return Reply(f"“{old}” is now “{new}”.", {"action": "undo-rename", "id": rename.id})


def _undo_rename(session: Session, tab: Tab, body: Json) -> Reply:
    with session.changing(tab):
        undone = session.store.undo_rename(_field(body, "id", int))
    return Reply(f"“{undone.old}” is back." if undone else None)


def _find(session: Session, tab: Tab, body: Json) -> Reply:
    session.find(tab, _field(body, "name", str | None))
    return Reply()


Action = Callable[[Session, Tab, Json], Reply]
ACTIONS: dict[str, Action] = {
    "sync": lambda session, tab, body: Reply(),
    "answer": _answer,
    "undo": _undo,
    "pass": _pass,
    "undo-pass": _undo_pass,
    "add-class": _add_class,
    "remove-class": _remove_class,
    "rename-class": _rename_class,
    "undo-rename": _undo_rename,
    "find": _find,
}


def _is_queued_row(entry: Any) -> bool:
    return isinstance(entry, list) and len(entry) == 2 and isinstance(entry[1], bool)


def _row(session: Session, body: Json) -> int:
    """The number now of the row that the request names, which may be from before a restart."""
    row = body.get("row")
    if "asked_in" in body and type(row) is int:
        row = session.row_since(_field(body, "asked_in", str), row)
        if row is None:
            raise InputError("An item has changed since it was shown, so its answer was not saved.")
    return checked_row(session, row)


def _amount_label(session: Session, body: Json) -> str:
    text = _field(body, "label", str)
    if not (PLAIN_NUMBER.fullmatch(text) and abs(float(text)) < _LARGEST_AMOUNT):
        raise InputError(f"“{shortened(text)}” was not saved: it is no number, or too large.")
    return f"{float(text) + 0.0:.15g}"


def _class_label(session: Session, body: Json) -> str:
    """`known` says that the label was a class in the tab, so a rename since then applies to it."""
    label, classes = _class(body, "label"), session.store.classes
    if body.get("known") and label not in classes:
        label = session.store.current_name(label)
    if (listed := _as_listed(label, classes)) != label:
        raise InputError(
            f"“{label}” was not saved: a model would take it for the class “{listed}”. "
            "Choose that, or another name."
        )
    return label


def _class(body: Json, field: str) -> str:
    name = tidy_label(_field(body, field, str))
    if not 0 < len(name) <= _LONGEST_CLASS:
        raise InputError(f"A class's name has 1 to {_LONGEST_CLASS} characters, and is not “?”.")
    return name


def _as_listed(name: str, classes: list[str]) -> str:
    """The class that a model would take the name for, as `1` for `1.0`, or else the name."""
    (code,) = Labels(np.zeros(1, int), [name]).renamed([name], classes).codes
    return name if code == UNLABELLED else classes[code]


def _field(body: Json, name: str, kind: Any) -> Any:
    if not isinstance(value := body.get(name), kind):
        raise InputError(f"The request's {name!r} is missing or of the wrong type.")
    return value
