"""Model outputs kept per item, so that new items cost only themselves and a stopped run resumes."""

import hashlib
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]


class ItemCache:
    """Vectors by key. `version` identifies the code that made them; with no path nothing is kept."""

    def __init__(self, path: Path | str = ":memory:", version: str = "") -> None:
        self._version = version
        self.counts: Counter[str] = Counter()  # of the work done and spared, for the run's record
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._lock = threading.Lock()
        # With one writer, an exclusive lock lets the write-ahead log work on network mounts too.
        self._database.executescript(
            """PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"""
        )

    def get(self, keys: Iterable[str]) -> list[Vector] | None:
        """The vectors of all the keys, or None if any is missing."""
        query = "SELECT vector FROM vectors WHERE key = ?"
        with self._lock:
            rows = [self._database.execute(query, [self._digest(key)]).fetchone() for key in keys]
        return [np.frombuffer(row[0], np.float32) for row in rows] if all(rows) else None

    def find(self, keys: Iterable[str]) -> dict[str, Vector]:
        """The vectors of those keys that have one."""
        return {key: found[0] for key in keys if (found := self.get([key]))}

    def put(self, keys: Sequence[str], vectors: Sequence[Vector]) -> None:
        rows = [(self._digest(k), v.tobytes()) for k, v in zip(keys, vectors, strict=True)]
        with self._lock, self._database:
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def close(self) -> None:
        self._database.close()

    def _digest(self, key: str) -> bytes:
        return hashlib.sha256(f"{self._version}/{key}".encode()).digest()
