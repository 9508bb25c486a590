"""A store's classes: their number keys, and renames that can be undone.

A class keeps its key and colour for life. A removed one stays in the table, so that it has them
again if it returns, and so that its key goes to another class only when no other key is left.
Each function runs inside its caller's transaction.
"""

import json
import re
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

KEYS = "1234567890"  # as they lie on the keyboard
_DIGIT = re.compile(r"\+?0*([0-9])(?:[.,]0*)?")
_NUMBER = re.compile(r"[-+]?[0-9.,]*[0-9]")


class ConflictError(Exception):
    """The store is no longer as the tab saw it."""


class StoredClass(NamedTuple):
    name: str
    key: str | None
    colour: int


class Rename(NamedTuple):
    id: int
    old: str
    new: str


def listed(db: sqlite3.Connection) -> list[StoredClass]:
    query = "SELECT name, key, colour FROM classes WHERE NOT removed ORDER BY position"
    return list(map(StoredClass._make, db.execute(query)))


def free_keys(db: sqlite3.Connection) -> list[str]:
    """In the order of giving out: those never used, then those of removed classes."""
    removed = dict(db.execute("SELECT key, removed FROM classes WHERE key IS NOT NULL"))
    return sorted((key for key in KEYS if removed.get(key, True)), key=removed.__contains__)


def key_for(name: str, free: Sequence[str]) -> str | None:
    """A number gets its own digit or no key, since 1 must not give `0.0`. A word gets the next."""
    if digit := _DIGIT.fullmatch(name):
        return digit[1] if digit[1] in free else None
    return free[0] if free and not _NUMBER.fullmatch(name) else None


def add(db: sqlite3.Connection, names: Iterable[str]) -> None:
    """Put those that are not yet listed at the end of the list."""
    known = {entry.name for entry in listed(db)}
    added = [name for name in dict.fromkeys(names) if name not in known]
    for name in added:
        db.execute(
            """INSERT INTO classes (name, colour)
            VALUES (?, (SELECT coalesce(max(colour) + 1, 0) FROM classes))
            ON CONFLICT (name) DO UPDATE
            SET removed = 0, position = (SELECT max(position) + 1 FROM classes)""",
            (name,),
        )
    for name in sorted(added, key=lambda name: not _DIGIT.fullmatch(name)):  # digits choose first
        (has_key,) = db.execute("SELECT key FROM classes WHERE name = ?", (name,)).fetchone()
        if not has_key and (key := key_for(name, free_keys(db))):
            db.execute("UPDATE classes SET key = NULL WHERE key = ?", (key,))
            db.execute("UPDATE classes SET key = ? WHERE name = ?", (key, name))


def remove(db: sqlite3.Connection, name: str) -> None:
    db.execute("UPDATE classes SET removed = 1 WHERE name = ?", (name,))


def renames(db: sqlite3.Connection) -> list[Rename]:
    """The oldest first."""
    return list(map(Rename._make, db.execute("SELECT id, old, new FROM renames ORDER BY id")))


def renamed(name: str, renames: Iterable[Rename]) -> str:
    """What these renames have made of a class."""
    for each in renames:
        name = each.new if name == each.old else name
    return name


def rename(db: sqlite3.Connection, old: str, new: str) -> None:
    """Call the class `old` `new`, or merge it into `new` if that is a class already."""
    names, merged = [entry.name for entry in listed(db)], None
    if old not in names:
        raise ConflictError(f"There is no class “{old}” any more.")
    if new in names:
        moved = db.execute("SELECT id FROM answers WHERE label = ?", (old,))
        merged = json.dumps([answer_id for (answer_id,) in moved])
        db.execute("UPDATE answers SET label = ? WHERE label = ?", (new, old))
        remove(db, old)
    else:
        _change_name(db, old, new)
    db.execute("INSERT INTO renames (old, new, merged) VALUES (?, ?, ?)", (old, new, merged))


def undo_rename(db: sqlite3.Connection, undone: Rename) -> None:
    """Give a renamed class its old name, or a merged one the answers that it had."""
    rename_id, old, new = undone
    (merged,) = db.execute("SELECT merged FROM renames WHERE id = ?", (rename_id,)).fetchone()
    renamed_since = any(r.id > rename_id and {r.old, r.new} & {old, new} for r in renames(db))
    if renamed_since or (merged is None and old in [entry.name for entry in listed(db)]):
        raise ConflictError(f"“{old}” or “{new}” has changed in another tab, so both stay.")
    if merged is None:
        _change_name(db, new, old)
    else:
        moves = [(old, answer_id) for answer_id in json.loads(merged)]
        db.executemany("UPDATE answers SET label = ? WHERE id = ?", moves)
        db.execute("UPDATE classes SET removed = 0 WHERE name = ?", (old,))
    db.execute("DELETE FROM renames WHERE id = ?", (rename_id,))


def _change_name(db: sqlite3.Connection, old: str, new: str) -> None:
    db.execute("DELETE FROM classes WHERE name = ?", (new,))  # a removed class of that name
    db.execute("UPDATE classes SET name = ? WHERE name = ?", (new, old))
    db.execute("UPDATE answers SET label = ? WHERE label = ?", (new, old))
    db.execute("UPDATE data SET find = ? WHERE find = ?", (new, old))
