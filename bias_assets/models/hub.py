"""Pinning a Hugging Face model to one version."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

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


def hub_serves(model: str) -> bool:
    """One request. With the hub down, transformers would retry each of its own for half a minute."""
    try:
        get_hf_file_metadata(hf_hub_url(model, "config.json"), timeout=10)
    except Exception:  # of whichever HTTP library this version of the hub's client uses
        return False
    return True


def read_config(model: str, revision: str | None) -> dict[str, Any]:
    """Of a model that has been pinned."""
    file = Path(model) / "config.json"
    return json.loads(
        (file if file.exists() else Path(hf_hub_download(model, file.name, revision=revision))).read_bytes()
    )
