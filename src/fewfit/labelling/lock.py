"""One server for each store. A second learns where the first is.

The lock is an open SQLite transaction on a file beside the store. That works on every system,
and the system releases it when its process is killed. Others can still read the file.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path

from fewfit.label_files.store import connect, explained


class ServerLock:
    """Held if `is_mine`, until `close`."""

    def __init__(self, store: Path) -> None:
        self._store, file = store, store.resolve()
        self._path = file.with_name(f".{file.name}.lock")
        with explained(store):
            self._db = connect(self._path, timeout=0.2)  # longer than a reader takes
            self.is_mine = self._begin()
            if self.is_mine:
                self.publish(None)

    def publish(self, address: str | None) -> None:
        """Tell later commands where the page is."""
        with explained(self._store):
            self._db.execute("CREATE TABLE IF NOT EXISTS server (address TEXT)")
            self._db.execute("DELETE FROM server")
            self._db.execute("INSERT INTO server VALUES (?)", (address,))
            self._db.execute("COMMIT")
            self._db.execute("BEGIN IMMEDIATE")

    def address(self) -> str | None:
        """Of the page of the lock's holder, or None if it has none yet."""
        with suppress(sqlite3.OperationalError):
            return self._db.execute("SELECT max(address) FROM server").fetchone()[0]
        return None

    def close(self) -> None:
        self._db.close()
        if self.is_mine:
            with suppress(OSError):  # On Windows, another command may have it open.
                self._path.unlink()

    def _begin(self) -> bool:
        try:
            self._db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True
