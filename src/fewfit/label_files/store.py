"""The label store: a SQLite file that logs every answer.

A row's latest answer counts, so a correction is one more answer and undoing is deleting one.
The journal stays in SQLite's default mode, in which the one file is always the whole store.
"""

import json
import sqlite3
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewfit.common.arrays import Indices
from fewfit.common.messages import InputError
from fewfit.datasets import Task
from fewfit.label_files import classes, marks, schema
from fewfit.label_files.classes import ConflictError, Rename, StoredClass
from fewfit.label_files.digests import DataDigest
from fewfit.tables.spelling import PLAIN_NUMBER

_ANSWERS = "SELECT id, row, label, spot_check, tab, corrects FROM answers"
_DIGESTS = "row_digests, columns, content_digests, files"
_BUSY_SECONDS = 10  # to wait for another process's commit
_MOST_OWED = 0.05  # of the spot checks; so few cannot move a share by over 5 points

Queue = dict[int, bool]
"""The rows assigned to a tab in the order of showing, each with whether it is a spot check."""


class Answer(NamedTuple):
    id: int
    row: int
    label: str | None
    spot_check: bool
    tab: str
    corrects: str | None = None
    """The row's label in the data, which this answer overrules."""


def is_store(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def connect(path: Path, timeout: float = _BUSY_SECONDS) -> sqlite3.Connection:
    """By path and not by URI, since SQLite refuses the URI of a Windows share."""
    return sqlite3.connect(path.absolute(), timeout, isolation_level=None, check_same_thread=False)


@contextmanager
def explained(store: Path) -> Iterator[None]:
    """Turns SQLite's errors into one that names the store and the cure."""
    try:
        yield
    except sqlite3.Error as error:
        raise OSError(
            f"Cannot use the label store {store} ({error}); check the file and its disk, "
            "or give `fewfit label` another with --store."
        ) from error


class LabelStore:
    """One connection to a store. Its callers take turns; other processes may use the file too.

    With `snapshot` it is a copy in memory, and the file is left as it is, whatever its version.

    answers : each row's latest answer, in the order in which the rows were first answered
    revision : rises whenever the answers or the classes change
    token : new whenever row numbers change their meaning
    find : the class that the page is looking for, if any
    task : with "regression", each label is a number as `float` reads it, and there are no classes
    """

    answers: dict[int, Answer]
    stored_classes: list[StoredClass]
    free_keys: list[str]
    renames: list[Rename]
    find: str | None
    task: Task

    def __init__(self, path: Path, *, create: bool = False, snapshot: bool = False) -> None:
        if not (create or path.exists()):
            raise FileNotFoundError(f"There is no file {path}; check the name.")
        self.path, self.revision, self._file_version = path, 0, None
        with explained(self.path):
            self._db = connect(path)
            if snapshot:
                with closing(self._db) as file:
                    self._db = sqlite3.connect(":memory:", isolation_level=None)
                    file.backup(self._db)
            self._db.execute("PRAGMA synchronous = EXTRA")
            self._db.execute("PRAGMA fullfsync = ON")  # macOS's fsync stops at the drive's cache
            schema.migrate(self._db, path, create)
            self.token = self._token()
        self.refresh()

    def close(self) -> None:
        self._db.close()

    @property
    def classes(self) -> list[str]:
        return [entry.name for entry in self.stored_classes]

    @property
    def owed_checks(self) -> list[int]:
        """Rows that joined the data later and were drawn as spot checks, but have no answer yet."""
        return [row for row in self._drawn if row not in self.answers]

    @property
    def has_fair_checks(self) -> bool:
        """Whether the spot checks stand for all rows, also for those that joined later."""
        return len(self.owed_checks) <= _MOST_OWED * len(self._checks())

    def refresh(self) -> None:
        """Take in what another process has written."""
        with explained(self.path):
            version = self._value("PRAGMA data_version")
            if version != self._file_version:
                if self.token != self._token():
                    raise OSError(f"Another `fewfit label` opened {self.path} for changed data.")
                self._file_version = version
                self._load()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All changes inside this are committed together as it ends, or none is."""
        if self._db.in_transaction:
            yield
            return
        revision = self.revision
        try:
            with explained(self.path), self._db:
                self._db.execute("BEGIN IMMEDIATE")
                self.refresh()
                yield
        except BaseException:
            if self.revision != revision:
                self._file_version = None  # memory may be ahead of the file: load it again
            raise

    def record(
        self,
        row: int,
        label: str | None,
        *,
        spot_check: bool,
        tab: str,
        replaces: int | None,
        corrects: str | None = None,
    ) -> Answer:
        """Log an answer, unless that would overwrite another label than the one in `replaces`."""
        with self.writing():
            latest = self.answers.get(row)
            if latest and latest.id != replaces:
                if (latest.label, latest.tab) == (label, tab):  # sent twice
                    return latest
                if latest.label not in (None, label):
                    raise ConflictError(f"That was labelled “{latest.label}” in another tab.")
            self._list_class(label)
            self._db.execute(
                "INSERT INTO answers (row, label, spot_check, tab, corrects) VALUES (?,?,?,?,?)",
                (row, label, latest.spot_check if latest else spot_check, tab, corrects),
            )
            self._load_row(row)
        return self.answers[row]

    def erase(self, answer_id: int) -> Answer | None:
        """Delete a row's latest answer, so that its earlier one, if any, counts again."""
        with self.writing():
            answer = self.logged(answer_id)
            if answer is None or answer != self.answers[answer.row]:
                return None
            self._db.execute("DELETE FROM answers WHERE id = ?", (answer_id,))
            if earlier := self._latest(answer.row):
                self._list_class(earlier.label)
            self._load_row(answer.row)
        return answer

    def logged(self, answer_id: int) -> Answer | None:
        """An answer whose row is still in the data, whether it counts or has been replaced."""
        found = self._rows(f"{_ANSWERS} WHERE id = ? AND row IS NOT NULL", answer_id)
        return Answer._make(found[0]) if found else None

    def reviewed_rows(self) -> set[int]:
        """The rows whose label has had a second look."""
        query = """SELECT row FROM answers WHERE row IS NOT NULL
            GROUP BY row HAVING count(label) + count(corrects) > 1"""
        with explained(self.path):
            return {*marks.rows(self._db, "passed"), *(row for (row,) in self._db.execute(query))}

    def set_passed(self, row: int, is_passed: bool) -> None:
        """Note that a review left the row's label as it is, or take that back."""
        with self.writing():
            (marks.add if is_passed else marks.remove)(self._db, "passed", [row])

    def set_task(self, task: Task) -> None:
        """Take the labels so far, and all that follow, as classes or as amounts."""
        labels = [answer.label for answer in self.answers.values() if answer.label is not None]
        words = [label for label in labels if not PLAIN_NUMBER.fullmatch(label)]
        if task == "regression" and words:
            raise InputError(
                f"{self.path.name} holds classes such as {words[0]!r}, which are no amounts; "
                "leave out --task, or give a new --store."
            )
        with self.writing():
            self._db.execute("UPDATE data SET task = ?", (task,))
            classes.add(self._db, labels if task == "classification" else [])
            self._load_classes()

    def add_classes(self, names: Collection[str]) -> None:
        with self.writing():
            classes.add(self._db, names)
            self._load_classes()

    def remove_class(self, name: str) -> None:
        with self.writing():
            if any(answer.label == name for answer in self.answers.values()):
                raise ConflictError(f"The class “{name}” is in use.")
            classes.remove(self._db, name)
            self._load_classes()

    def rename_class(self, old: str, new: str) -> Rename:
        """Rename a class, or merge it into the class `new`."""
        with self.writing():
            is_repeat = old not in self.classes and self.current_name(old) == new
            if not is_repeat:
                classes.rename(self._db, old, new)
                self._load()
        return next(rename for rename in reversed(self.renames) if rename.old == old)

    def undo_rename(self, rename_id: int) -> Rename | None:
        with self.writing():
            if undone := next((r for r in self.renames if r.id == rename_id), None):
                classes.undo_rename(self._db, undone)
                self._load()
        return undone

    def current_name(self, name: str) -> str:
        return classes.renamed(name, self.renames)

    def set_find(self, name: str | None) -> None:
        with self.writing():
            self._db.execute("UPDATE data SET find = ?", (name,))
            self._load_classes()

    def queues(self) -> dict[str, Queue]:
        """The rows that each tab held when they were last saved."""
        queues: dict[str, Queue] = {}
        for _, tab, row, check in self._rows("SELECT * FROM queues ORDER BY position"):
            queues.setdefault(tab, {})[row] = bool(check)
        return queues

    def save_queues(self, queues: Mapping[str, Queue]) -> None:
        entries = [(tab, *entry) for tab, queue in queues.items() for entry in queue.items()]
        with self.writing():
            self._db.execute("DELETE FROM queues")
            self._db.executemany("INSERT INTO queues VALUES (NULL, ?, ?, ?)", entries)

    def data_digest(self) -> DataDigest:
        """Of the data as it was last seen."""
        [(rows, columns, rest, files)] = self._rows(f"SELECT {_DIGESTS} FROM data")
        contents = None if rest is None else np.frombuffer(rest, "<u8")
        columns, files = (text and json.loads(text) for text in (columns, files))
        return DataDigest(np.frombuffer(rows, "<u8"), columns, contents, files)

    def follow(self, digest: DataDigest, new_rows: Indices, unlabelled: Indices) -> None:
        """Adopt the data with this digest, where old row i is `new_rows[i]`, or -1 if gone.

        `unlabelled` are the rows that have no label in the data, for which spot checks stand.
        """
        with self.writing():
            rows, rest = (np.asarray(d, "<u8").tobytes() for d in (digest.rows, digest.contents))
            values = (
                rows,
                json.dumps(digest.columns),
                rest,
                digest.files and json.dumps(digest.files),
            )
            self._db.execute(f"UPDATE data SET ({_DIGESTS}) = (?, ?, ?, ?)", values)
            if (shifts := new_rows - np.arange(len(new_rows))).any():
                moves = [
                    (int(new_rows[row]) if new_rows[row] >= 0 else None, answer_id)
                    for answer_id, row, *_ in self._rows(f"{_ANSWERS} WHERE row IS NOT NULL")
                ]
                self._db.executemany("UPDATE answers SET row = ? WHERE id = ?", moves)
                self._db.execute("DELETE FROM queues")
                marks.move(self._db, new_rows)
                packed = zlib.compress(shifts.astype("<i8").tobytes())
                self._db.execute("UPDATE data SET generation = generation + 1, moves = ?", [packed])
            self.token = self._token()
            self._load()
            if len(joined := unlabelled[~np.isin(unlabelled, new_rows)]):
                marks.redraw_checks(self._db, self._checks(), joined, len(unlabelled))
                self._load()

    def has_had(self, token: str) -> bool:
        """Whether a token is this store's, of now or of before rows moved."""
        return token.partition("-")[0] == self.token.partition("-")[0]

    def row_since(self, token: str, row: int) -> int | None:
        """The number now of what was `row` under `token`, if that is this token or the last."""
        if token == self.token:
            return row
        if token != self._token(back=1):
            return None
        shifts = np.frombuffer(zlib.decompress(self._value("SELECT moves FROM data")), "<i8")
        return row + int(shifts[row]) if 0 <= row < len(shifts) and row + shifts[row] >= 0 else None

    def copy_to(self, path: Path) -> None:
        with explained(self.path), closing(connect(path)) as copy:
            self._db.backup(copy)

    def _token(self, back: int = 0) -> str:
        [(token, generation)] = self._rows("SELECT token, max(generation - ?, 0) FROM data", back)
        return f"{token}-{generation}" if generation else token

    def _checks(self) -> list[int]:
        return [row for row, answer in self.answers.items() if answer.spot_check]

    def _list_class(self, label: str | None) -> None:
        if label is not None and self.task == "classification":
            classes.add(self._db, [label])

    def _latest(self, row: int) -> Answer | None:
        found = self._rows(f"{_ANSWERS} WHERE row = ? ORDER BY id DESC LIMIT 1", row)
        return Answer._make(found[0]) if found else None

    def _load(self) -> None:
        log = self._rows(f"{_ANSWERS} WHERE row IS NOT NULL ORDER BY id")
        self.answers = {answer.row: answer for answer in map(Answer._make, log)}
        self._drawn = marks.rows(self._db, "drawn")
        self._load_classes()

    def _load_row(self, row: int) -> None:
        if latest := self._latest(row):
            self.answers[row] = latest
        else:
            del self.answers[row]
        self._load_classes()

    def _load_classes(self) -> None:
        [(find, self.task)] = self._rows("SELECT find, task FROM data")
        self.stored_classes = classes.listed(self._db) if self.task == "classification" else []
        self.free_keys, self.renames = classes.free_keys(self._db), classes.renames(self._db)
        self.find = find if find in self.classes else None
        self.revision += 1

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with explained(self.path):
            return self._db.execute(query, values).fetchall()

    def _value(self, query: str) -> Any:
        return self._rows(query)[0][0]
