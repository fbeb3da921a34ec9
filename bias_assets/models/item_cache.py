"""Model outputs kept per item, so that new items cost only themselves and a stopped run resumes."""

import hashlib
import sqlite3
import threading
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]
Entry = tuple[bytes, bytes, int]  # a key's hash, the vector, and a checksum of both


class ItemCache:
    """Vectors by key. `version` identifies the code that made them; with no path nothing is kept."""

    def __init__(self, path: Path | str = ":memory:", version: str = "") -> None:
        self._version = version
        self.counts: Counter[str] = Counter()  # of the work done and spared, for the run's record
        self._database = sqlite3.connect(path, check_same_thread=False)
        self._lock = threading.RLock()
        # With one writer, an exclusive lock lets the write-ahead log work on network mounts too.
        self._database.executescript(
            """PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL, checksum INTEGER)"""
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return ItemCache, ("",)  # a worker gets a temporary one of its own

    def get(self, keys: Iterable[str]) -> list[Vector] | None:
        """The vectors of all the keys, or None if any is missing or damaged."""
        vectors = []
        for key in map(self._digest, keys):
            with self._lock:
                row = self._database.execute("SELECT vector, checksum FROM vectors WHERE key = ?", [key]).fetchone()
            if row is None or zlib.crc32(key + row[0]) != row[1]:
                return None
            vectors.append(np.frombuffer(row[0], np.float32))
        return vectors

    def find(self, keys: Iterable[str]) -> dict[str, Vector]:
        """The vectors of those keys that have one."""
        return {key: found[0] for key in keys if (found := self.get([key]))}

    def put(self, keys: Sequence[str], vectors: Sequence[Vector]) -> list[Entry]:
        pairs = [(self._digest(key), vector.tobytes()) for key, vector in zip(keys, vectors, strict=True)]
        self._insert(entries := [(key, vector, zlib.crc32(key + vector)) for key, vector in pairs])
        return entries

    def close(self) -> None:
        self._database.close()

    def _insert(self, entries: Iterable[Entry]) -> None:
        with self._lock, self._database:
            self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", entries)

    def _digest(self, key: str) -> bytes:
        return hashlib.sha256(f"{self._version}/{key}".encode()).digest()
