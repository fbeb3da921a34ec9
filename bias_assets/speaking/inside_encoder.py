"""The built-in scorer read inside its encoder: gradients flow from the head back through the later blocks."""

import hashlib
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch

from bias_assets.errors import InputError
from bias_assets.models.clip_runner import ClipFunction, run_on_clips
from bias_assets.models.item_cache import ItemCache
from bias_assets.models.speech_encoder import SpeechEncoder, windows
from bias_assets.models.taps import Taps
from bias_assets.readers.audio import SAMPLE_RATE, Samples
from bias_assets.result import Result
from bias_assets.speaking.scorer import Scorer
from bias_assets.speaking.settings import SCORER, encoder_block
from bias_assets.speaking.user_outputs import pack, unpack


def read_encoder(
    clips: pd.DataFrame,
    scorer: pd.DataFrame,
    encoder: pd.DataFrame,
    *predictions: pd.DataFrame,
    layers: Sequence[str],
    embedded: Sequence[int],
    cache: ItemCache | None = None,
) -> Result:
    """Each audited clip under its own fit. Without `predictions`, all clips under the first."""
    name, revision, is_local, architecture = encoder.loc[0, ["model", "revision", "is_local", "architecture"]]
    if str(architecture).endswith("ForXVector"):
        raise InputError("concept_layers: an x-vector encoder cannot be read inside. Use the head's layers.")
    head, version = Scorer.from_table(scorer).head, hashlib.sha256(scorer.loc[0, "weights"]).hexdigest()
    fits = (
        predictions[0].loc[predictions[0]["model"] == SCORER, ["item", "fit"]]
        if predictions
        else clips[["item"]].assign(fit=0)
    )

    def load(fit: int) -> ClipFunction:
        model = SpeechEncoder(name, embedded, revision=None if is_local else revision, device=torch.device("cpu"))
        blocks = [encoder_block(layer) or 0 for layer in layers]
        taps = Taps(
            {layer: (model.blocks[max(block - 1, 0)], block == 0) for layer, block in zip(layers, blocks, strict=True)}
        )

        def score(clip: Samples) -> torch.Tensor:
            frames = torch.cat([model.frames(window) for window in windows(clip)], 1)
            spread = (frames.var(1, correction=0) + 1e-12).sqrt()
            return head(torch.cat([frames.mean(1), spread], 1).reshape(1, -1))[0, fit]

        taps.find_axes(*(partial(score, np.sin(np.arange(n * SAMPLE_RATE, dtype=np.float32))) for n in (1, 2)))
        return lambda clip: [pack(taps.read(partial(score, clip)))]

    results = []
    for fit, rows in clips.merge(fits).groupby("fit"):
        outputs = [f"{revision}/{version}/{fit}/{layers}"]
        results.append(
            run_on_clips(rows, partial(load, fit), outputs=outputs, label="Reading the encoder", cache=cache)
        )
    rows = unpack(pd.concat(result.rows for result in results), layers).query("layer != 'score'")
    return Result(
        rows.drop(columns="output").merge(fits).assign(model=SCORER),
        [row for result in results for row in result.excluded],
    )
