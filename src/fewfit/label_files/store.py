"""The label store: a SQLite file that logs every answer.

A row's latest answer counts, so a correction is one more answer and undoing is deleting one.
The journal stays in SQLite's default mode, in which the one file is always the whole store.
"""

import sqlite3
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"fewL")
_SCHEMA = [
    """CREATE TABLE data (
        token TEXT NOT NULL, -- new whenever the data, and so the meaning of a row number, is
        row_digests BLOB NOT NULL -- 8 bytes for each row of the data, as last seen
    )""",
    "CREATE TABLE classes (position INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
    """CREATE TABLE answers (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        row INTEGER, -- NULL once the row has left the data
        label TEXT, -- NULL for a skip
        spot_check INTEGER NOT NULL,
        tab TEXT NOT NULL,
        time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
    )""",
    "CREATE INDEX answers_by_row ON answers (row)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
]
_ANSWERS = "SELECT id, row, label, spot_check, tab FROM answers"

Digests = NDArray[np.uint64]


class Answer(NamedTuple):
    id: int
    row: int
    label: str | None
    spot_check: bool
    tab: str


class ConflictError(Exception):
    """The row's answer is no longer the one that the tab saw."""


def is_store(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


class LabelStore:
    """One connection to a store. Its callers take turns; other processes may use the file too."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self.answers: dict[int, Answer] = {}
        """Each row's latest answer, in the order in which the rows were first answered."""
        self.classes: list[str] = []
        self.revision = 0
        """Rises whenever `answers` or `classes` change."""
        self._file_version = None
        with self._explained():
            address = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
            self._db = sqlite3.connect(
                address, uri=True, isolation_level=None, check_same_thread=False, timeout=10
            )
            self._db.execute("PRAGMA synchronous = EXTRA")
            if create:
                self._create_if_empty()
            self._check_format()
            self.token: str = self._value("SELECT token FROM data")
        self.refresh()

    def close(self) -> None:
        self._db.close()

    def refresh(self) -> None:
        """Take in what another process has written."""
        with self._explained():
            version = self._value("PRAGMA data_version")
            if version != self._file_version:
                if self.token != self._value("SELECT token FROM data"):
                    raise OSError(f"Another `fewfit label` opened {self.path} for changed data.")
                self._file_version = version
                self._load()

    def record(
        self, row: int, label: str | None, *, spot_check: bool, tab: str, replaces: int | None
    ) -> None:
        """Commit an answer, provided that the row's latest is still the one numbered `replaces`."""
        with self._writing():
            latest = self.answers.get(row)
            if latest and latest.label == label:
                return
            # A skip is no judgement, so another tab's label may replace it.
            if latest and latest.id != replaces and latest.label is not None:
                raise ConflictError(f"Row {row} was labelled “{latest.label}” in another tab.")
            spot_check = latest.spot_check if latest else spot_check
            if label is not None:
                self._db.execute("INSERT OR IGNORE INTO classes (name) VALUES (?)", (label,))
            self._db.execute(
                "INSERT INTO answers (row, label, spot_check, tab) VALUES (?, ?, ?, ?)",
                (row, label, spot_check, tab),
            )
        self._reload_row(row)

    def erase(self, answer_id: int) -> Answer | None:
        """Delete an answer, so that the row's earlier one, if any, counts again."""
        with self._writing():
            answer = next((a for a in self.answers.values() if a.id == answer_id), None)
            if answer is None:
                return None
            self._db.execute("DELETE FROM answers WHERE id = ?", (answer_id,))
            self._db.execute(
                "INSERT OR IGNORE INTO classes (name) "
                "SELECT label FROM answers WHERE row = ? ORDER BY id DESC LIMIT 1",
                (answer.row,),
            )
        self._reload_row(answer.row)
        return answer

    def add_classes(self, names: Collection[str]) -> None:
        with self._writing():
            insert = "INSERT OR IGNORE INTO classes (name) VALUES (?)"
            self._db.executemany(insert, [(name,) for name in names])
        self._load()

    def remove_class(self, name: str) -> None:
        with self._writing():
            if any(answer.label == name for answer in self.answers.values()):
                raise ConflictError(f"The class “{name}” is in use.")
            self._db.execute("DELETE FROM classes WHERE name = ?", (name,))
        self._load()

    def row_digests(self) -> Digests:
        with self._explained():
            return np.frombuffer(self._value("SELECT row_digests FROM data"), "<u8")

    def follow(self, digests: Digests, new_rows: NDArray[np.intp]) -> None:
        """Adopt the data with these digests, where old row i is `new_rows[i]`, or -1 if gone."""
        with self._writing():
            moves = [
                (int(new_rows[row]) if new_rows[row] >= 0 else None, answer_id)
                for answer_id, row, *_ in self._db.execute(f"{_ANSWERS} WHERE row IS NOT NULL")
            ]
            self._db.executemany("UPDATE answers SET row = ? WHERE id = ?", moves)
            self.token, blob = uuid.uuid4().hex, digests.astype("<u8").tobytes()
            self._db.execute("UPDATE data SET token = ?, row_digests = ?", (self.token, blob))
        self._load()

    def _create_if_empty(self) -> None:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            if self._value("SELECT count(*) FROM sqlite_master") == 0:
                for statement in _SCHEMA:
                    self._db.execute(statement)
                self._db.execute("INSERT INTO data VALUES (?, x'')", (uuid.uuid4().hex,))

    def _check_format(self) -> None:
        if self._value("PRAGMA application_id") != _APPLICATION_ID:
            raise ValueError(f"{self.path} is a database, but not one that 'fewfit label' wrote.")
        if (version := self._value("PRAGMA user_version")) > VERSION:
            raise ValueError(
                f"{self.path} is a label store of version {version}, and this fewfit reads up to "
                f"version {VERSION}: upgrade fewfit."
            )

    def _load(self) -> None:
        log = self._db.execute(f"{_ANSWERS} WHERE row IS NOT NULL ORDER BY id")
        self.answers = {answer.row: answer for answer in map(Answer._make, log)}
        self._load_classes()

    def _reload_row(self, row: int) -> None:
        query = f"{_ANSWERS} WHERE row = ? ORDER BY id DESC LIMIT 1"
        if latest := self._db.execute(query, (row,)).fetchone():
            self.answers[row] = Answer._make(latest)
        else:
            del self.answers[row]
        self._load_classes()

    def _load_classes(self) -> None:
        self.classes = [
            n for (n,) in self._db.execute("SELECT name FROM classes ORDER BY position")
        ]
        self.revision += 1

    def _value(self, query: str) -> Any:
        return self._db.execute(query).fetchone()[0]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self.refresh()
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise OSError(
                f"Cannot use the label store {self.path} ({error}); check the file and its disk, "
                "or give `fewfit label` another with --store."
            ) from error
