"""A scorer: its head, its description, and the checkpoint that holds both."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError

from bias_assets import streamed
from bias_assets.errors import InputError
from bias_assets.models.gradients import LayerView, inspect_layers
from bias_assets.readers.text import read_text
from bias_assets.result import Result, exclude
from bias_assets.speaking.head import Head
from bias_assets.speaking.settings import SCORER

WEIGHTS, DESCRIPTION = "model.safetensors", "scorer.json"
NO_FIT = -1


class Fit(BaseModel):
    ridge: float
    kernel_weight: float
    cross_validated_r: float | None
    trained_on: list[str]  # speaker_key of each training speaker


class Description(BaseModel):
    format: Literal["bias-assets kernel ridge 1"]
    encoder: str | None  # None for the user's own embeddings
    fits: list[Fit] = Field(min_length=1)


def speaker_key(speaker: str) -> str:
    """Checkpoints get passed around, so they do not list ids in the clear."""
    return hashlib.sha256(speaker.encode()).hexdigest()[:16]


def stack(embeddings: pd.DataFrame, items: pd.Series) -> NDArray[np.float32]:
    return streamed.stack(embeddings.set_index("item").loc[items, "embedding"])


@dataclass(frozen=True)
class Scorer:
    head: Head
    description: Description
    name: str = SCORER

    @classmethod
    def decode(cls, weights: bytes, description: str) -> "Scorer":
        described, tensors = Description.model_validate_json(description), safetensors.torch.load(weights)
        (components, inputs), landmarks = tensors["projection.weight"].shape, len(tensors["kernel.landmarks"])
        with torch.device("meta"):  # nothing is allocated until the shapes are known to agree
            head = Head(inputs=inputs, components=components, landmarks=landmarks, fits=len(described.fits))
        head.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
        return cls(head, described)

    @classmethod
    def from_table(cls, scorer: pd.DataFrame) -> "Scorer":
        return replace(cls.decode(*scorer.loc[0, ["weights", "description"]]), name=scorer.loc[0, "model"])

    def to_table(self) -> pd.DataFrame:
        correlations = pd.Series([fit.cross_validated_r for fit in self.description.fits], dtype=float)
        row = {
            "model": self.name,
            "n_inputs": self.head.projection.in_features,
            "n_fits": len(self.description.fits),
            "cross_validated_r": correlations.mean(),
            "description": self.description.model_dump_json(indent=1),
            "weights": safetensors.torch.save(self.head.state_dict()),
        }
        return pd.DataFrame([row])

    def fits_for(self, speakers: pd.Series) -> NDArray[np.int64]:
        """For each row, a fit that never saw its speaker, or NO_FIT."""
        seen = [set(fit.trained_on) for fit in self.description.fits]

        def choose(key: str) -> int:
            unseen = [index for index, keys in enumerate(seen) if key not in keys]
            return unseen[int(key, 16) % len(unseen)] if unseen else NO_FIT

        return np.asarray(speakers.map({speaker: choose(speaker_key(speaker)) for speaker in speakers.unique()}))

    def inspect(self, layers: Sequence[str], inputs: NDArray[np.float32], speakers: pd.Series) -> list[LayerView]:
        return inspect_layers(self.head, layers, inputs, self.fits_for(speakers))


def load_checkpoint(*, folder: Path, encoder: str | None) -> pd.DataFrame:
    if not ((folder / WEIGHTS).is_file() and (folder / DESCRIPTION).is_file()):
        raise InputError(f"{folder} is not a checkpoint: it needs {WEIGHTS} and {DESCRIPTION}.")
    try:
        scorer = Scorer.decode((folder / WEIGHTS).read_bytes(), read_text(folder / DESCRIPTION))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InputError(f"{folder / DESCRIPTION}, {'.'.join(map(str, error['loc']))}: {error['msg']}") from invalid
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder / WEIGHTS} is damaged or does not match {DESCRIPTION}: {error}") from error
    if encoder and scorer.description.encoder not in (None, encoder):
        raise InputError(
            f"{folder} was trained on {scorer.description.encoder}, but this audit embeds with {encoder}. "
            "Set `encoder` to match."
        )
    return scorer.to_table()


def checkpoint_files(scorer: pd.DataFrame) -> dict[str, bytes]:
    return {WEIGHTS: scorer.loc[0, "weights"], DESCRIPTION: scorer.loc[0, "description"].encode()}


def predict(scorer: pd.DataFrame, embeddings: pd.DataFrame, splits: pd.DataFrame) -> Result:
    """Scores of the recordings that are up for audit, each from a fit that never saw its speaker."""
    model = Scorer.from_table(scorer)
    rows = splits[(splits["use"] != "train") & splits["item"].isin(embeddings["item"])]
    if rows.empty:
        raise InputError("No recording of the test split has an embedding. Check its audio or vectors.")
    rows = rows.assign(fit=model.fits_for(rows["speaker"]))
    seen, rows = rows[rows["fit"] == NO_FIT], rows[rows["fit"] != NO_FIT]
    if rows.empty:
        raise InputError(
            "The model was trained on every speaker here. Audit it on others, or, if these only share "
            f"their ids with its speakers, empty trained_on in its {DESCRIPTION}."
        )
    inputs, expected = stack(embeddings, rows["item"]), model.head.projection.in_features
    if inputs.shape[1] != expected:
        raise InputError(f"The model takes embeddings of {expected} numbers, but these have {inputs.shape[1]}.")
    scores = model.inspect(["output"], inputs, rows["speaker"])[0].scores
    if not np.isfinite(scores).all():
        raise InputError("The model gives scores that are not numbers. Check its weights.")
    predictions = rows[["item", "speaker", "fit"]].assign(model=model.name, value=scores)
    return Result(predictions, exclude("splits", seen["item"], "the model was trained on this speaker"))


def predict_each(embeddings: pd.DataFrame, splits: pd.DataFrame, *scorers: pd.DataFrame) -> Result:
    results = [predict(scorer, embeddings, splits) for scorer in scorers]
    return Result(pd.concat(result.rows for result in results), results[0].excluded)
