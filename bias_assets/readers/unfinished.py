"""Telling a half-written checkpoint or table from a whole one, without loading it."""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

import pyarrow.parquet as pq
from safetensors import SafetensorError, safe_open

WEIGHTS = (".safetensors", ".bin", ".pt", ".pth")


def unfinished_file(root: Path, paths: Iterable[str], *, is_model: bool) -> str | None:
    files = [root / path for path in paths]
    if is_model and not any(file.suffix in WEIGHTS or file.name == "bias_assets.json" for file in files):
        return "the model's weights"
    return next((file.name for file in files if not _is_whole(file, is_model)), None)


def _is_whole(file: Path, is_model: bool) -> bool:
    try:
        if file.suffix == ".safetensors":
            with safe_open(file, "numpy"):  # it checks the file's length against its header
                return True
        if file.suffix == ".parquet":
            pq.read_metadata(file)
        elif file.suffix in WEIGHTS:
            with file.open("rb") as opened:  # torch's older format is no zip, and has no mark at its end
                return opened.read(2) not in (b"", b"PK") or zipfile.is_zipfile(opened)
        elif is_model and file.suffix == ".json":
            content = json.loads(file.read_bytes())
            if file.name.endswith(".index.json"):
                return all((file.parent / shard).exists() for shard in content["weight_map"].values())
        return file.exists()
    except (OSError, ValueError, KeyError, SafetensorError):
        return False
