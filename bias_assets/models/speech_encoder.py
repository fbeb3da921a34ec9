"""wav2vec2 as a function from one clip to the mean and standard deviation of chosen layers."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers

from bias_assets.errors import InputError
from bias_assets.models.cpu_layers import speed_up
from bias_assets.models.item_cache import Vector
from bias_assets.readers.audio import SAMPLE_RATE, Samples

WINDOW_SECONDS = 30  # attention costs the square of the length


class SpeechEncoder:
    """Layer 0 is the input of the first transformer block, and layer n the output of block n.

    Clips are never padded into batches: the first convolution normalises over time, so padding
    would change a clip's result. Call it from one thread per core instead.
    """

    def __init__(self, model: str, layers: Sequence[int], *, revision: str | None = None) -> None:
        self.layers = list(layers)
        self._model, self._prepare = _load(model, revision, max(layers))
        self._running = threading.local()
        blocks = self._model.encoder.layers
        blocks[0].register_forward_pre_hook(lambda _, inputs: self._keep(inputs))
        for block in blocks:
            block.register_forward_hook(lambda _, __, output: self._keep(output))
        speed_up(self._model)

    def __call__(self, clip: Samples) -> list[Vector]:
        values = self._prepare(clip, sampling_rate=SAMPLE_RATE).input_values[0]
        count = math.ceil(len(clip) / (WINDOW_SECONDS * SAMPLE_RATE))
        pooled = [self._pool(window) for window in np.array_split(values, count)]
        means, variances = np.array(pooled, float).mean(axis=0)  # windows are equally long
        variances += np.var([window[0] for window in pooled], axis=0)
        return list(np.hstack([means, np.sqrt(variances)]).astype(np.float32))

    @torch.inference_mode()
    def _pool(self, window: Samples) -> Vector:
        self._running.states = []
        self._model(torch.from_numpy(window)[None])
        frames = torch.cat([self._running.states[layer] for layer in self.layers]).numpy()
        return np.stack([frames.mean(axis=1), frames.var(axis=1)])

    def _keep(self, state: Any) -> None:
        self._running.states.append(state[0] if isinstance(state, tuple) else state)


@contextmanager
def one_thread_per_clip() -> Iterator[None]:
    """Clips side by side are faster than threads inside one clip, and results ignore the core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _load(name: str, revision: str | None, last_layer: int) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()  # the blocks that we skip would be reported as unused
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(name, **options)
        if config.model_type != "wav2vec2":
            raise ValueError(f"it is a {config.model_type} model, not wav2vec2")
        if last_layer > config.num_hidden_layers:
            raise ValueError(f"it has layers 0 to {config.num_hidden_layers}; lower encoder.layers")
        config.num_hidden_layers = max(last_layer, 1)
        model, report = transformers.AutoModel.from_pretrained(
            name, config=config, dtype=torch.float32, output_loading_info=True, **options
        )
        # Missing weights would be filled with random numbers. This one is used only in training.
        if missing := set(report["missing_keys"]) - {"masked_spec_embed"}:
            raise ValueError(f"its weights lack {min(missing)}")
        prepare = transformers.AutoFeatureExtractor.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the encoder {name!r}: {error}") from error
    return model.eval(), prepare
