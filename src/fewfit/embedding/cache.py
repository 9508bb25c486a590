"""Vectors already made, kept by content, so that nothing is embedded twice."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

import numpy as np
from numpy.typing import NDArray

from fewfit.embedding.pretrained import Pretrained

# Part of the folder's name: raise it whenever the same input would give another vector.
_VERSIONS = {"text": 1, "image": 3}

Vectors = dict[bytes, NDArray[np.float32]]


def content_key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


class VectorCache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def get(self, keys: Iterable[bytes]) -> Vectors:
        query = "SELECT vector FROM vectors WHERE key = ?"
        return {
            key: np.frombuffer(found[0], "<f4")
            for key in keys
            if (found := self._connection.execute(query, (key,)).fetchone())
        }

    def put(self, vectors: Mapping[bytes, NDArray[np.float32]]) -> None:
        rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
        with self._connection:
            self._connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)


@contextmanager
def open_cache(model: Pretrained) -> Iterator[VectorCache]:
    """The model's own file in the user's cache folder."""
    from platformdirs import user_cache_path

    version = f"vectors-{_VERSIONS[model.kind]}"
    folder = user_cache_path("fewfit", version=version, ensure_exists=True)
    path = folder / f"{model.kind}-{model.revision}.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            yield VectorCache(connection)
    except sqlite3.Error as error:
        raise OSError(f"The cache of vectors is unusable ({error}): delete {path}.") from error
