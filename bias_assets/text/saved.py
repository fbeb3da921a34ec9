"""A model as a table of files, so that it is an asset like any other."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bias_assets.scratch import SCRATCH

if TYPE_CHECKING:
    from bias_assets.models.pretrained import Pretrained

DESCRIPTION = "bias_assets.json"


@dataclass(frozen=True)
class SavedModel:
    """Its weights are among its files, or else in the `source` that its description names."""

    name: str
    description: Mapping[str, Any]
    files: Mapping[str, bytes]

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> "SavedModel":
        files = files_of(table)
        return cls(table.loc[0, "model"], json.loads(files.pop(DESCRIPTION)), files)

    @classmethod
    def pinned(cls, name: str, pin: pd.DataFrame, **description: Any) -> "SavedModel":
        model, revision, is_local = pin.loc[0, ["model", "revision", "is_local"]]
        return cls(name, {"source": model, "revision": revision, "is_local": bool(is_local), **description}, {})

    @classmethod
    def trained(cls, name: str, *parts: Any, **description: Any) -> "SavedModel":
        """From Hugging Face objects, such as a model and its tokenizer."""
        with tempfile.TemporaryDirectory(dir=SCRATCH.get()) as folder:
            for part in parts:
                part.save_pretrained(folder)
            return cls(
                name, description, {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}
            )

    def to_table(self) -> pd.DataFrame:
        files = {
            **self.files,
            DESCRIPTION: json.dumps(self.description, ensure_ascii=False, indent=1, sort_keys=True).encode(),
        }
        return pd.DataFrame({"model": self.name, "file": list(files), "content": list(files.values())})

    @cached_property
    def version(self) -> str:
        """Of the weights alone, for the cache."""
        digest = hashlib.sha256(str(self.description.get("revision")).encode())
        for name in sorted(self.files.keys() - {"generation_config.json"}):
            digest.update(self.files[name])
        return digest.hexdigest()

    @contextmanager
    def opened(self) -> Iterator["Pretrained"]:
        from bias_assets.models.pretrained import Pretrained  # slow to import

        with tempfile.TemporaryDirectory(dir=SCRATCH.get()) as folder:
            if "source" in self.description:
                source = Pretrained(
                    self.description["source"], None if self.description["is_local"] else self.description["revision"]
                )
            else:
                for name, content in self.files.items():
                    Path(folder, name).write_bytes(content)
                source = Pretrained(folder)
            with source.explaining_errors():
                yield source


def files_of(table: pd.DataFrame) -> dict[str, bytes]:
    return dict(zip(table["file"], table["content"], strict=True))


def describe_pinned(pin: pd.DataFrame, *, name: str) -> pd.DataFrame:
    """A folder that an audit saved keeps its prefix and its blocked words."""
    saved, own = SavedModel.pinned(name, pin), Path(pin.loc[0, "model"]) / DESCRIPTION
    return SavedModel(
        name, {**saved.description, **(json.loads(own.read_bytes()) if own.is_file() else {})}, {}
    ).to_table()
