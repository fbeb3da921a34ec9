"""Finding the checkpoint to audit in a folder of them."""

import re
from pathlib import Path

from bias_assets.readers.unfinished import WEIGHTS, unfinished_file

DESCRIPTIONS = ("config.json", "scorer.json")


def newest_checkpoint(root: Path, path: Path, *, described: bool) -> Path:
    """The path itself, or the newest complete checkpoint in it. `described` ones are folders with a description.

    Names that differ only in a number go by that number, since copying resets files' times.
    """
    folder = root / path
    if not folder.is_dir():
        return path.parent if described and folder.is_file() else path
    if any((folder / name).exists() for name in DESCRIPTIONS) and described:
        return path
    complete = [entry for entry in folder.iterdir() if _is_complete(entry, described)]
    if not complete:
        return path
    if len({re.sub(r"\d+", "", entry.name) for entry in complete}) == 1:
        return path / max(complete, key=lambda entry: list(map(int, re.findall(r"\d+", entry.name)))).name
    return (
        path
        / max(
            complete, key=lambda entry: (max(file.stat().st_mtime_ns for file in weight_files(entry)), entry.name)
        ).name
    )


def weight_files(checkpoint: Path) -> list[Path]:
    """A trainer's other files, such as its optimiser's state, are not the model's."""
    files = sorted(checkpoint.iterdir()) if checkpoint.is_dir() else [checkpoint]
    weights = [
        file
        for file in files
        if file.suffix in WEIGHTS and not re.match("optimizer|scheduler|rng_state|training_args|scaler", file.name)
    ]
    return [file for file in weights if file.suffix == ".safetensors"] or weights


def _is_complete(entry: Path, described: bool) -> bool:
    if entry.name.startswith((".", "tmp")) or not (weights := weight_files(entry)):
        return False
    if described and not any((entry / name).exists() for name in DESCRIPTIONS):
        return False
    return unfinished_file(Path(), map(str, [*weights, *entry.glob("*.json")]), is_model=True) is None
