"""Importing a function that the settings name. This is the only way in which a user's code runs."""

import ast
import os
import sys
from collections.abc import Callable
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from bias_assets.errors import InputError
from bias_assets.readers.unfinished import WEIGHTS


def source_paths(function: str, root: Path) -> tuple[Path, ...]:
    """Its module or package in the project's folder, the modules there that it imports, and the files that they name.

    So retrained weights are noticed, wherever the code spells out their path.
    """
    found, waiting = set[Path](), _local_module(function.partition(":")[0], root)
    while waiting:
        if (path := waiting.pop()) in found:
            continue
        found.add(path)
        for file in [root / path] if path.suffix == ".py" else (root / path).rglob("*.py"):
            try:
                nodes = list(ast.walk(ast.parse(file.read_bytes())))
            except (SyntaxError, ValueError):
                continue  # importing it gives the message
            modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
            modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
            waiting += [local for module in modules for local in _local_module(module, root)]
            texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
            found |= {Path(text) for text in texts if _names_a_model(root, text)}
    return tuple(sorted(found))


def _local_module(module: str, root: Path) -> list[Path]:
    top = module.partition(".")[0]
    return [path for path in (Path(f"{top}.py"), Path(top)) if (root / path).exists()][:1]


def _names_a_model(root: Path, text: str) -> bool:
    """A file, or a folder with weights in it. Any other folder could be all of the project, or its store."""
    path = root / text
    return os.path.isfile(path) or (
        bool(text.strip("./")) and os.path.isdir(path) and any(file.suffix in WEIGHTS for file in path.iterdir())
    )


def import_function(function: str) -> Callable[..., Any]:
    """From the working folder first. Its code is read anew, since this process may have seen an earlier version."""
    folder = str(Path.cwd())
    own = {path.stem for path in source_paths(function, Path()) if path.suffix == ".py" or any(path.glob("*.py"))}
    for name in [name for name in sys.modules if name.partition(".")[0] in own]:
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
