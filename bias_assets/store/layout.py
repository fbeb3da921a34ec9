"""Where things are in the store, its format version and its lock."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bias_assets.errors import InputError
from bias_assets.store.atomic import write_atomically
from bias_assets.store.hashing import FileHashes

FORMAT = "1"


class Store:
    def __init__(self, project_root: Path) -> None:
        self.path = project_root / "store"
        self.catalog = self.path / "audits.duckdb"
        self.catalogs = self.path / "catalogs"
        self.runs = self.path / "runs"
        self.sign_offs = self.path / "sign_offs"
        self.outbox = self.path / "outbox"
        self.report = self.path / "report.html"
        self.exports = self.path / "exports"
        self.dagster_home = self.path / "dagster"
        self.item_cache = self.path / "items.sqlite"
        self.scratch = self.path / "scratch"
        self.hashes = FileHashes(project_root, self.path / "file_hashes.json")
        self.decoded: dict[Path, Any] = {}  # an artifact that the run holds in memory
        self._format = self.path / "format"
        self._lock = FileLock(self.path / "lock", thread_local=False)
        if self._format.exists() and (found := self._format.read_text(errors="replace").strip()) != FORMAT:
            raise InputError(
                f"{self.path} has format {found}, and this bias-assets reads {FORMAT}. Upgrade bias-assets."
            )

    def artifact(self, content_hash: str) -> Path:
        return self.path / "artifacts" / f"{content_hash}.parquet"

    def kept(self, content_hash: str) -> Path:
        """History's own copy of an artifact, which nothing deletes."""
        return self.path / "history" / f"{content_hash}.parquet"

    def receipt(self, recipe_hash: str) -> Path:
        return self.path / "receipts" / f"{recipe_hash}.json"

    def cache_files(self) -> list[Path]:
        return list(self.path.glob(f"{self.item_cache.name}*"))

    def is_whole(self, file: Path) -> bool:
        """Whether a file that is named by its hash exists, and still has that content."""
        return self.hashes(str(file.relative_to(self.path.parent))) == file.stem

    def is_busy(self) -> bool:
        try:
            with self._lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time. The system frees the lock when a process dies; it may be nested."""
        self.path.mkdir(exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            print("Waiting for another run on this project to finish.", file=sys.stderr)
            self._lock.acquire()
        try:
            if not self._format.exists():
                write_atomically(self._format, FORMAT.encode())
            if self._lock.lock_counter == 1:  # what a killed run left
                shutil.rmtree(self.scratch, ignore_errors=True)
                self.scratch.mkdir(exist_ok=True)
            yield
        except Exception as error:  # each library has its own kind of error for this
            if (
                re.search("No space left|disk is full|quota exceeded", str(error))
                or shutil.disk_usage(self.path).free < 2**18
            ):
                raise InputError(
                    f"The disk of {self.path} is full. The last results stand. Free some space, and run again."
                ) from error
            raise
        finally:
            self._lock.release()
