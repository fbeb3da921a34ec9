"""Hugging Face speech models as functions from clips to their vectors."""

import math
import threading
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from bias_assets.models.devices import Batcher, best_device
from bias_assets.models.item_cache import Vector
from bias_assets.models.pretrained import Pretrained
from bias_assets.models.wav2vec2_layers import fuse
from bias_assets.readers.audio import SAMPLE_RATE, Samples, UnusableAudio

BATCH_SECONDS = 600
PADDABLE = ("wav2vec2", "hubert", "wavlm")  # a mask keeps padding out of every frame of these
WINDOW_SECONDS = 30  # attention costs the square of the length, and Whisper hears no more
WHISPER_HOP = 320  # samples per frame
X_VECTOR_SECONDS = 0.5  # its time-delay layers need some frames to pool


class SpeechEncoder:
    """The mean and standard deviation over time of chosen layers.

    Layer 0 is the input of the first transformer block, and layer n the output of block n. A processor takes one
    clip on each core. A GPU takes `batched` clips, with the same results.
    """

    def __init__(
        self,
        model: str,
        layers: Sequence[int],
        *,
        revision: str | None = None,
        precision: str = "float32",
        device: torch.device | None = None,
        batched: bool = False,
    ) -> None:
        self.layers, self._device, self._dtype = list(layers), device or best_device(), getattr(torch, precision)
        source = Pretrained(model, revision)
        with source.explaining_errors():
            config = source.load(transformers.AutoConfig)
            if max(layers) > config.num_hidden_layers:
                raise ValueError(f"it has layers 0 to {config.num_hidden_layers}; lower encoder.layers")
            config.num_hidden_layers = max(*layers, 1)
            self._prepare = source.load(transformers.AutoFeatureExtractor)
            whole = source.model(transformers.AutoModel, config=config)
            self._is_whisper = config.model_type == "whisper"
            if not hasattr(getattr(whole, "encoder", None), "layers"):
                raise ValueError(f"a {config.model_type} model is not a speech encoder like wav2vec2 or Whisper")
        self._model = (whole.encoder if self._is_whisper else whole).requires_grad_(False).to(self._device)
        self._running = threading.local()
        self.blocks = blocks = whole.encoder.layers
        blocks[0].register_forward_pre_hook(lambda _, inputs: self._keep(inputs))
        for block in blocks:
            block.register_forward_hook(lambda _, __, output: self._keep(output))
        self.batcher = None
        if batched or self._device.type != "cpu":
            budget = BATCH_SECONDS * SAMPLE_RATE * (config.model_type in PADDABLE)
            self.batcher = Batcher(self._pool_together, length=len, budget=budget)
        else:
            fuse(self._model, self._dtype)

    def __call__(self, clip: Samples) -> list[Vector]:
        return self.many([clip])[0]

    def many(self, clips: Sequence[Samples]) -> list[list[Vector]]:
        parts = [windows(clip) for clip in clips]
        pooled = iter((self.batcher or self._pool_each)([window for each in parts for window in each]))
        return [_over_windows(np.array(list(islice(pooled, len(each))), float)) for each in parts]

    def frames(self, window: Samples) -> Tensor:
        """Layer x time x feature."""
        self._running.states = []
        self._model(_features(self._prepare, window).to(self._device))
        frames = torch.cat([self._running.states[layer] for layer in self.layers])
        # Whisper pads every clip to 30 seconds.
        return frames[:, : math.ceil(len(window) / WHISPER_HOP)] if self._is_whisper else frames

    @torch.inference_mode()
    def _pool_each(self, batch: Sequence[Samples]) -> list[Vector]:
        return [_moments(self.frames(window)).numpy(force=True) for window in batch]

    @torch.inference_mode()
    def _pool_together(self, batch: Sequence[Samples]) -> list[Vector]:
        """The convolutions see each clip alone, since the first one normalises over time."""
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
            if len(batch) == 1:
                return self._pool_each(batch)
            model, waveforms = self._model, [_features(self._prepare, window) for window in batch]
            alone = [model.feature_extractor(each.to(self._device, non_blocking=True))[0].T for each in waveforms]
            projected = model.feature_projection(pad_sequence(alone, batch_first=True))
            mask = pad_sequence([torch.ones(len(each), dtype=torch.bool) for each in alone], batch_first=True)
            self._running.states = []
            model.encoder(projected[0] if isinstance(projected, tuple) else projected, mask.to(self._device))
        states = torch.stack([self._running.states[layer] for layer in self.layers], 1)
        moments = [_moments(clip[:, : len(each)]) for clip, each in zip(states, alone, strict=True)]
        return list(torch.stack(moments).numpy(force=True))

    def _keep(self, state: Any) -> None:
        self._running.states.append(state[0] if isinstance(state, tuple) else state)


def _moments(frames: Tensor) -> Tensor:
    means = frames.float().mean(1, keepdim=True)
    return torch.stack([means[:, 0], (frames - means).square_().mean(1)])


def _over_windows(pooled: Any) -> list[Vector]:
    means, variances = pooled.mean(axis=0)  # windows are equally long
    return list(np.hstack([means, np.sqrt(variances + pooled[:, 0].var(axis=0))]).astype(np.float32))


class XVectorModel:
    """The model's own speaker embedding, averaged over the windows of a long clip."""

    def __init__(self, model: str, *, revision: str | None = None) -> None:
        source = Pretrained(model, revision)
        with source.explaining_errors():
            self._model = source.model(transformers.AutoModelForAudioXVector).to(best_device())
            self._prepare = source.load(transformers.AutoFeatureExtractor)
        fuse(self._model.base_model)

    @torch.inference_mode()
    def __call__(self, clip: Samples) -> list[Vector]:
        if len(clip) < X_VECTOR_SECONDS * SAMPLE_RATE:
            raise UnusableAudio(f"an x-vector needs {X_VECTOR_SECONDS} seconds of audio")
        vectors = [
            self._model(_features(self._prepare, window).to(best_device())).embeddings for window in windows(clip)
        ]
        return [torch.cat(vectors).mean(dim=0).numpy(force=True)]


def windows(clip: Samples) -> list[Samples]:
    return np.array_split(clip, math.ceil(len(clip) / (WINDOW_SECONDS * SAMPLE_RATE)))


def _features(extractor: Any, window: Samples) -> torch.Tensor:
    return extractor(window, sampling_rate=SAMPLE_RATE, return_tensors="pt")[extractor.model_input_names[0]]
