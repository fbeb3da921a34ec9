"""Each clip's embedding: the mean and standard deviation over time of the encoder's layers, or its x-vector."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.models.clip_runner import ClipFunction, run_on_clips
from bias_assets.models.item_cache import ItemCache
from bias_assets.models.workers import on_every_worker
from bias_assets.result import Result


def embed(
    clips: pd.DataFrame,
    encoder: pd.DataFrame,
    *,
    layers: Sequence[int],
    precision: str = "float32",
    cache: ItemCache | None = None,
) -> Result:
    """A clip with an `edit` is changed first. The precision "fastest" is bfloat16 where the machine has it."""
    model, revision, is_local = encoder.loc[0, ["model", "revision", "is_local"]]
    is_x_vector = str(encoder.loc[0, "architecture"]).endswith("ForXVector")
    precision = "float32" if precision == "float32" or is_x_vector or not _has_bfloat16() else "bfloat16"

    def load() -> ClipFunction:
        from bias_assets.models import speech_encoder  # slow to import

        pinned = None if is_local else revision
        if is_x_vector:
            return speech_encoder.XVectorModel(model, revision=pinned)
        return speech_encoder.SpeechEncoder(model, layers, revision=pinned, precision=precision)

    outputs = [f"{revision}/layer {layer}/{precision}" for layer in (["x-vector"] if is_x_vector else layers)]
    result = run_on_clips(clips, load, outputs=outputs, label="Embedding", cache=cache)
    if result.rows.empty:
        first = result.excluded[0]
        raise InputError(f"No recording has usable audio. For example {first.source}: {first.reason}.")
    return replace(result, rows=result.rows.rename(columns={"vector": "embedding"}).assign(precision=precision))


def _has_bfloat16() -> bool:
    from bias_assets.models.devices import has_bfloat16  # slow to import

    return on_every_worker(has_bfloat16)
