"""Each clip's embedding: the mean and standard deviation over time of the encoder's layers."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import pandas as pd

from bias_assets.errors import InputError
from bias_assets.models.clip_runner import ClipFunction, run_on_clips
from bias_assets.models.item_cache import ItemCache
from bias_assets.result import Result


def embed(
    clips: pd.DataFrame, encoder: pd.DataFrame, *, layers: Sequence[int], cache: ItemCache | None = None
) -> Result:
    model, revision, is_local = encoder.loc[0, ["model", "revision", "is_local"]]
    with ExitStack() as stack:

        def load() -> ClipFunction:
            from bias_assets.models.speech_encoder import SpeechEncoder, one_thread_per_clip  # slow to import

            stack.enter_context(one_thread_per_clip())
            return SpeechEncoder(model, layers, revision=None if is_local else revision)

        outputs = [f"{revision}/layer {layer}/float32" for layer in layers]
        result = run_on_clips(clips, load, outputs=outputs, label="Embedding", cache=cache)
    if result.rows.empty:
        first = result.excluded[0]
        raise InputError(f"No recording has usable audio. For example {first.source}: {first.reason}.")
    return replace(result, rows=result.rows.rename(columns={"vector": "embedding"}))
