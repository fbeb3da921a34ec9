"""Pinning a Hugging Face model to one version."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from huggingface_hub import hf_hub_download

from bias_assets.errors import InputError


def pin_model(local_files: pd.DataFrame | None = None, *, model: str, revision: str | None) -> pd.DataFrame:
    """model and revision: the hub's commit, or the hashes of a folder's files."""
    if local_files is not None:
        config = Path(model) / "config.json"
        version = "-".join(sha256[:16] for sha256 in local_files["sha256"].dropna())
    else:
        try:
            config = Path(hf_hub_download(model, "config.json", revision=revision))
            version = config.parent.name
        except (OSError, ValueError) as error:
            raise InputError(
                f"The model {model!r} is neither a folder nor available from the Hugging Face hub "
                f"({type(error).__name__}). Check the name and the connection."
            ) from error
    try:
        architecture = next(iter(json.loads(config.read_bytes()).get("architectures") or ()), None)
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"{model} is not a Hugging Face model: its config.json is missing or damaged.") from error
    row = {"model": model, "revision": version, "architecture": architecture, "is_local": local_files is not None}
    return pd.DataFrame([row])


def read_config(model: str, revision: str | None) -> dict[str, Any]:
    """Of a model that has been pinned."""
    file = Path(model) / "config.json"
    return json.loads(
        (file if file.exists() else Path(hf_hub_download(model, file.name, revision=revision))).read_bytes()
    )
