"""The label store's tables, and the migrations from each version to the next.

A new store is made as version 1 and migrated, so that old and new stores cannot differ.
"""

import sqlite3
import uuid
from pathlib import Path

from fewfit.common.messages import InputError
from fewfit.label_files import classes

_APPLICATION_ID = int.from_bytes(b"fewL")


def _create(db: sqlite3.Connection) -> None:
    db.execute(
        """CREATE TABLE data (
            token TEXT NOT NULL, -- tells this store from others
            row_digests BLOB NOT NULL -- 8 bytes for each row of the data, as last seen
        )"""
    )
    db.execute("INSERT INTO data VALUES (?, x'')", (uuid.uuid4().hex,))
    db.execute("CREATE TABLE classes (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)")
    db.execute(
        """CREATE TABLE answers (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            row INTEGER, -- NULL once the row has left the data
            label TEXT, -- NULL for a skip
            spot_check INTEGER NOT NULL,
            tab TEXT NOT NULL,
            time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
        )"""
    )
    db.execute("CREATE INDEX answers_by_row ON answers (row)")
    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")


def _to_version_2(db: sqlite3.Connection) -> None:
    names = [name for (name,) in db.execute("SELECT name FROM classes ORDER BY position")]
    db.execute("DELETE FROM classes")
    for table, column in [
        ("data", "columns TEXT"),  # JSON: each column's name and digest; NULL until the next start
        ("data", "generation INTEGER NOT NULL DEFAULT 0"),  # how often row numbers have changed
        ("data", "moves BLOB"),  # how far each row moved the last time
        ("data", "find TEXT"),  # the class that the page is looking for
        ("answers", "corrects TEXT"),  # the data's own label, where the answer overrules it
        ("classes", "key TEXT"),
        ("classes", "colour INTEGER NOT NULL DEFAULT 0"),
        ("classes", "removed INTEGER NOT NULL DEFAULT 0"),
    ]:
        db.execute(f"ALTER TABLE {table} ADD COLUMN {column}")
    db.execute(
        """CREATE TABLE renames (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            old TEXT NOT NULL,
            new TEXT NOT NULL,
            merged TEXT -- if `new` was a class already, the ids of the answers that moved, as JSON
        )"""
    )
    db.execute(
        """CREATE TABLE queues (
            position INTEGER PRIMARY KEY,
            tab TEXT NOT NULL,
            row INTEGER NOT NULL,
            spot_check INTEGER NOT NULL
        )"""
    )
    classes.add(db, names)


def _to_version_3(db: sqlite3.Connection) -> None:
    # Like `row_digests`, without the columns that only name a row. NULL until the next start.
    db.execute("ALTER TABLE data ADD COLUMN content_digests BLOB")


def _to_version_4(db: sqlite3.Connection) -> None:
    db.execute("ALTER TABLE data ADD COLUMN task TEXT NOT NULL DEFAULT 'classification'")
    db.execute("ALTER TABLE data ADD COLUMN files TEXT")  # JSON: the names of a folder's images
    db.execute(
        """CREATE TABLE marks (
            id INTEGER PRIMARY KEY,
            mark TEXT NOT NULL, -- 'passed' in a review, or 'drawn' to be a spot check
            row INTEGER NOT NULL,
            UNIQUE (mark, row)
        )"""
    )


_MIGRATIONS = (_create, _to_version_2, _to_version_3, _to_version_4)
VERSION = len(_MIGRATIONS)


def migrate(db: sqlite3.Connection, path: Path, create: bool) -> None:
    """Bring the store at `path` to `VERSION` in one transaction, or refuse it unchanged."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        (application,), (version,), (n_tables,) = (
            db.execute(query).fetchone()
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if application != _APPLICATION_ID and not (create and n_tables == version == 0):
            raise InputError(f"{path} is a database, but not one that 'fewfit label' wrote.")
        if version > VERSION:
            raise InputError(
                f"{path} is a label store of version {version}, and this fewfit reads up to "
                f"version {VERSION}: upgrade fewfit."
            )
        for reached, migration in enumerate(_MIGRATIONS[version:], version + 1):
            migration(db)
            db.execute(f"PRAGMA user_version = {reached}")
