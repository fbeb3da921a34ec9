"""Hashes of values, of code and of the user's files."""

import ast
import hashlib
import json
import os
import time
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from bias_assets.readers.locations import S3, remote_versions
from bias_assets.store.atomic import write_atomically

PACKAGE = Path(__file__).parents[1]
_MEMORY = TypeAdapter(dict[str, str])


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(value), sort_keys=True).encode()).hexdigest()


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def code_version(function: str) -> str:
    """Hash of the function's module and every project module that it imports, less comments and layout."""
    sources: dict[str, str] = {}
    waiting = [function.partition(":")[0]]
    while waiting:
        module = waiting.pop()
        if module not in sources and (parsed := _parse(module)):
            sources[module], imported = parsed
            waiting += imported
    return digest([function, sources])


@cache
def _parse(module: str) -> tuple[str, list[str]] | None:
    top, *parts = module.split(".")
    file = PACKAGE.joinpath(*parts).with_suffix(".py")
    if top != PACKAGE.name or not parts or not file.is_file():
        return None
    tree = ast.parse(file.read_bytes())
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imported += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return digest(ast.dump(tree)), imported


class FileHashes:
    """Content hashes of files, which are read again only when their size or time stamps change."""

    def __init__(self, root: Path, memory: Path) -> None:
        self._root, self._memory = f"{root}/", memory
        self._changed = False

    @cached_property
    def _known(self) -> dict[str, str]:
        """Each file's hash, followed by its stamps."""
        try:
            return _MEMORY.validate_json(self._memory.read_bytes())
        except (OSError, ValueError):
            return {}

    def of(self, paths: Iterable[str]) -> dict[str, str | None]:
        listing = {path: None if path.startswith(S3) else self(path) for path in paths}
        remote = [path for path in listing if path.startswith(S3)]
        return listing | remote_versions(remote) if remote else listing

    def __call__(self, path: str) -> str | None:
        file = path if path.startswith("/") else self._root + path
        try:
            status = os.stat(file)
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
            if (known := self._known.get(path, ""))[64:] == stamp:
                return known[:64]
            # A file written just now could change again within the same tick of its clock.
            settled = time.time() - status.st_ctime > 2
            if not os.path.isfile(file):  # a device or a pipe would never end
                return None
            sha256 = file_digest(file)
        except (OSError, ValueError):
            return None
        if settled:
            self._known[path], self._changed = sha256 + stamp, True
        return sha256

    def save(self) -> None:
        if self._changed:
            write_atomically(self._memory, _MEMORY.dump_json(self._known))
            self._changed = False
