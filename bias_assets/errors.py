"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message names the file, the row or key, and the fix."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists the choices when none is near."""
    options = sorted(choices)
    if nearest := get_close_matches(word, options, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(options[:40]) or 'nothing is available'}."


def require(module: str, *, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f'These settings need {module}. Install bias-assets with its extra: pip install ".[{extra}]"')
