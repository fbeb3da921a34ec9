"""Files that may be on this machine or on S3. An object's version is its ETag, so listing it downloads nothing."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

from bias_assets.errors import InputError, require

S3 = "s3://"


def absolute(path: str) -> str:
    return path if path.startswith(S3) else os.path.join(os.getcwd(), path)


@contextmanager
def s3(where: str) -> Iterator[Any]:
    """The file system. Its address and keys come from the usual AWS variables and files."""
    require("s3fs", extra="s3")
    import fsspec
    from botocore.exceptions import BotoCoreError

    try:
        yield fsspec.filesystem("s3", use_listings_cache=False, default_cache_type="readahead")
    except (OSError, BotoCoreError) as error:
        raise InputError(f"Cannot use {where}: {error}. Check the address and the AWS settings.") from error


def remote_versions(paths: list[str]) -> dict[str, str | None]:
    """From one listing of each bucket's common folder."""
    found: dict[str, str] = {}
    for bucket in {path.split("/")[2] for path in paths}:
        folders = [os.path.dirname(path.removeprefix(S3)) for path in paths if path.split("/")[2] == bucket]
        with s3(S3 + (folder := os.path.commonpath(folders))) as storage:
            found |= {S3 + name: _version(about) for name, about in storage.find(folder, detail=True).items()}
    return {path: found.get(path) for path in paths}


@contextmanager
def open_unchanged(path: str, version: str) -> Iterator[BinaryIO]:
    """The file, if it is still the version that the run listed."""
    changed = InputError(f"{path} changed during the run. Run again.")
    if path.startswith(S3):
        with s3(path) as storage, storage.open(path) as remote:
            if _version(remote.details) != version:
                raise changed
            with tempfile.SpooledTemporaryFile(2**26) as copy:  # a broken connection must not look like bad audio
                shutil.copyfileobj(remote, copy)
                copy.seek(0)
                yield cast(BinaryIO, copy)
        return
    with open(path, "rb") as file:
        try:
            yield file
        finally:  # afterwards, so that a change while it was read shows too
            file.seek(0)
            if hashlib.file_digest(file, "sha256").hexdigest() != version:
                raise changed


def _version(about: Mapping[str, Any]) -> str:
    return hashlib.sha256(f"{about.get('ETag')} {about['size']}".encode()).hexdigest()
