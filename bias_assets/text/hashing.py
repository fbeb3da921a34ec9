"""Short, stable ids for texts."""

import hashlib
from collections.abc import Iterable


def hashes(texts: Iterable[str]) -> list[str]:
    return [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]
