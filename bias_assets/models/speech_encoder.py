"""Hugging Face speech models as functions from one clip to its vectors.

Clips are never padded into batches: wav2vec2's first convolution normalises over time, so padding would
change a clip's result. Call these from one thread per core instead.
"""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from bias_assets.models.cpu_layers import speed_up
from bias_assets.models.item_cache import Vector
from bias_assets.models.pretrained import Pretrained
from bias_assets.readers.audio import SAMPLE_RATE, Samples, UnusableAudio

WINDOW_SECONDS = 30  # attention costs the square of the length, and Whisper hears no more
WHISPER_HOP = 320  # samples per frame
X_VECTOR_SECONDS = 0.5  # its time-delay layers need some frames to pool


class SpeechEncoder:
    """The mean and standard deviation over time of chosen layers.

    Layer 0 is the input of the first transformer block, and layer n the output of block n.
    """

    def __init__(self, model: str, layers: Sequence[int], *, revision: str | None = None) -> None:
        self.layers = list(layers)
        source = Pretrained(model, revision)
        with source.explaining_errors():
            config = source.load(transformers.AutoConfig)
            if max(layers) > config.num_hidden_layers:
                raise ValueError(f"it has layers 0 to {config.num_hidden_layers}; lower encoder.layers")
            config.num_hidden_layers = max(*layers, 1)
            self._prepare = source.load(transformers.AutoFeatureExtractor)
            whole = source.model(transformers.AutoModel, config=config)
            self._is_whisper = config.model_type == "whisper"
            self._model = whole.encoder if self._is_whisper else whole
            if not hasattr(getattr(whole, "encoder", None), "layers"):
                raise ValueError(f"a {config.model_type} model is not a speech encoder like wav2vec2 or Whisper")
        self._running = threading.local()
        self.blocks = blocks = whole.encoder.layers
        blocks[0].register_forward_pre_hook(lambda _, inputs: self._keep(inputs))
        for block in blocks:
            block.register_forward_hook(lambda _, __, output: self._keep(output))
        speed_up(self._model.requires_grad_(False))

    def __call__(self, clip: Samples) -> list[Vector]:
        pooled = [self._pool(window) for window in windows(clip)]
        means, variances = np.array(pooled, float).mean(axis=0)  # windows are equally long
        variances += np.var([window[0] for window in pooled], axis=0)
        return list(np.hstack([means, np.sqrt(variances)]).astype(np.float32))

    def frames(self, window: Samples) -> torch.Tensor:
        """Layer x time x feature."""
        self._running.states = []
        self._model(_features(self._prepare, window))
        frames = torch.cat([self._running.states[layer] for layer in self.layers])
        # Whisper pads every clip to 30 seconds.
        return frames[:, : math.ceil(len(window) / WHISPER_HOP)] if self._is_whisper else frames

    @torch.inference_mode()
    def _pool(self, window: Samples) -> Vector:
        frames = self.frames(window).numpy()
        return np.stack([frames.mean(axis=1), frames.var(axis=1)])

    def _keep(self, state: Any) -> None:
        self._running.states.append(state[0] if isinstance(state, tuple) else state)


class XVectorModel:
    """The model's own speaker embedding, averaged over the windows of a long clip."""

    def __init__(self, model: str, *, revision: str | None = None) -> None:
        source = Pretrained(model, revision)
        with source.explaining_errors():
            self._model = source.model(transformers.AutoModelForAudioXVector)
            self._prepare = source.load(transformers.AutoFeatureExtractor)
        speed_up(self._model.base_model)

    @torch.inference_mode()
    def __call__(self, clip: Samples) -> list[Vector]:
        if len(clip) < X_VECTOR_SECONDS * SAMPLE_RATE:
            raise UnusableAudio(f"an x-vector needs {X_VECTOR_SECONDS} seconds of audio")
        vectors = [self._model(_features(self._prepare, window)).embeddings for window in windows(clip)]
        return [torch.cat(vectors).mean(dim=0).numpy()]


def windows(clip: Samples) -> list[Samples]:
    return np.array_split(clip, math.ceil(len(clip) / (WINDOW_SECONDS * SAMPLE_RATE)))


def _features(extractor: Any, window: Samples) -> torch.Tensor:
    return extractor(window, sampling_rate=SAMPLE_RATE, return_tensors="pt")[extractor.model_input_names[0]]
