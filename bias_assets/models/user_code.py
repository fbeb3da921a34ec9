"""Importing a function that the settings name. This is the only way in which a user's code runs."""

import sys
from collections.abc import Callable
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from bias_assets.errors import InputError


def source_paths(function: str, root: Path) -> tuple[Path, ...]:
    """Its module or package, if that is in the project's folder."""
    top = function.partition(":")[0].partition(".")[0]
    return tuple(path for path in (Path(f"{top}.py"), Path(top)) if (root / path).exists())[:1]


def import_function(function: str) -> Callable[..., Any]:
    """From the working folder first. Its code is read anew, since this process may have seen an earlier version."""
    top, folder = function.partition(":")[0].partition(".")[0], str(Path.cwd())
    if source_paths(function, Path()):
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
    invalidate_caches()
    sys.path.insert(0, folder)
    compiled, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # a cached copy could outlive a quick edit
    try:
        return resolve_name(function)
    except Exception as error:
        raise InputError(f"Cannot import {function}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = compiled
