"""What a store notes of a row besides its answers. Each function runs inside a transaction."""

import sqlite3
from collections.abc import Collection, Iterable
from typing import Literal

import numpy as np

from fewfit.common.arrays import Indices

Mark = Literal["passed", "drawn"]
"""A doubted label that a review left as it was, or a row that is to be a spot check."""


def rows(db: sqlite3.Connection, mark: Mark) -> list[int]:
    query = "SELECT row FROM marks WHERE mark = ? ORDER BY id"
    return [row for (row,) in db.execute(query, (mark,))]


def add(db: sqlite3.Connection, mark: Mark, marked: Iterable[int]) -> None:
    query = "INSERT OR IGNORE INTO marks (mark, row) VALUES (?, ?)"
    db.executemany(query, [(mark, row) for row in marked])


def remove(db: sqlite3.Connection, mark: Mark, marked: Iterable[int]) -> None:
    db.executemany("DELETE FROM marks WHERE mark = ? AND row = ?", [(mark, row) for row in marked])


def move(db: sqlite3.Connection, new_rows: Indices) -> None:
    """Old row i is now `new_rows[i]`, or gone if that is -1."""
    marked = db.execute("SELECT mark, row FROM marks ORDER BY id").fetchall()
    db.execute("DELETE FROM marks")
    for mark, row in marked:
        add(db, mark, [int(new_rows[row])] if new_rows[row] >= 0 else [])


def redraw_checks(
    db: sqlite3.Connection, checks: Collection[int], new_rows: Indices, n_rows: int
) -> None:
    """Keep the spot checks a fair sample of `n_rows` rows, which `new_rows` have just joined.

    As in reservoir sampling, the new rows take their share of the places. The spot checks that
    make way become training labels.
    """
    places = sorted({*checks, *rows(db, "drawn")})
    random = np.random.default_rng([n_rows, len(places)])
    count = int(len(places) * len(new_rows) / n_rows + random.random())
    count = min(count, len(places), len(new_rows))
    retired = random.permutation(np.array(places, int))[:count].tolist()
    db.executemany("UPDATE answers SET spot_check = 0 WHERE row = ?", [(row,) for row in retired])
    remove(db, "drawn", retired)
    add(db, "drawn", random.choice(new_rows, count, replace=False).tolist())
