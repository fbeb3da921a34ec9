"""The per-item cache, shared through S3. Outputs travel in packs, since a request costs more than most items."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from bias_assets.models.item_cache import Entry, ItemCache, Vector
from bias_assets.readers.locations import s3

PACK_BYTES = 2**26
PACK_SECONDS = 300
PACK = pa.schema([("key", pa.binary()), ("vector", pa.large_binary()), ("checksum", pa.int64())])


class SharedCache(ItemCache):
    """Starts by fetching the packs of its code version that this machine lacks."""

    def __init__(self, path: Path, version: str, address: str) -> None:
        super().__init__(path, version)
        self._folder = f"{address.rstrip('/')}/{version[:16]}"
        self._unsent: list[Entry] = []
        self._bytes, self._sent_at = 0, time.monotonic()
        try:
            self._fetch()
        except BaseException:
            super().close()
            raise

    def put(self, keys: Sequence[str], vectors: Sequence[Vector]) -> list[Entry]:
        with self._lock:
            self._unsent += (entries := super().put(keys, vectors))
            self._bytes += sum(vector.nbytes for vector in vectors)
            if self._bytes > PACK_BYTES or time.monotonic() - self._sent_at > PACK_SECONDS:
                self._send()
        return entries

    def close(self) -> None:
        try:
            if self._unsent:
                self._send()
        finally:
            super().close()

    def _fetch(self) -> None:
        self._database.execute("CREATE TABLE IF NOT EXISTS packs (name TEXT PRIMARY KEY)")
        known = {name for [name] in self._database.execute("SELECT name FROM packs")}
        with s3(self._folder) as storage:
            for name in {Path(file).name for file in storage.find(self._folder)} - known:
                content = storage.cat_file(f"{self._folder}/{name}")
                with suppress(pa.ArrowException):  # a damaged pack is computed again
                    pack = pq.read_table(pa.BufferReader(content), schema=PACK)
                    self._insert(zip(*pack.to_pydict().values(), strict=True))
                self._note(name)

    def _send(self) -> None:
        name, sink = f"{uuid4().hex}.parquet", pa.BufferOutputStream()
        pq.write_table(pa.table(list(zip(*self._unsent, strict=True)), PACK), sink, use_dictionary=False)
        with s3(self._folder) as storage:
            storage.pipe_file(f"{self._folder}/{name}", sink.getvalue().to_pybytes())
        self._note(name)
        self._unsent, self._bytes, self._sent_at = [], 0, time.monotonic()

    def _note(self, name: str) -> None:
        with self._database:
            self._database.execute("INSERT OR IGNORE INTO packs VALUES (?)", [name])
