"""Writing a file so that readers see all of it or none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A name to write under. The file is deleted unless it is given to `commit`."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{uuid4().hex}.partial"
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def commit(draft: Path, path: Path) -> None:
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(path)


def write_atomically(path: Path, content: bytes) -> None:
    with draft_in(path.parent) as draft:
        draft.write_bytes(content)
        commit(draft, path)
