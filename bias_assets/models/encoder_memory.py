"""Keeping a Hugging Face encoder's outputs, so that a checkpoint that retrained only its head skips the encoder."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from bias_assets.models.item_cache import ItemCache


def weights_version(encoder: Any) -> str:
    """Of all that decides the encoder's output. The head's settings are left out."""
    about_the_head = ("label", "problem_type", "classifier", "architectures", "_name_or_path", "transformers_version")
    settings = {
        name: value
        for name, value in encoder.config.to_dict().items()
        if not any(word in name for word in about_the_head)
    }
    digest = hashlib.sha256(repr(sorted(settings.items())).encode())
    for name, tensor in sorted(encoder.state_dict().items()):
        if not name.endswith("masked_spec_embed"):  # used only in training, and random if it was never saved
            digest.update(tensor.contiguous().flatten().view(torch.uint8).numpy())
    return digest.hexdigest()


def remember(encoder: Any, version: str, cache: ItemCache, trial: Callable[[], list[Any]]) -> None:
    """Most heads start by averaging over time, and then the average is all that is kept.

    `trial` runs the whole model. A way of remembering is used only if it leaves that result as it was.
    """
    plain, expected = encoder.forward, trial()
    for averaged in (True, False):
        encoder.forward = _remembering(plain, version, ItemCache(), averaged)
        try:
            if all(
                np.allclose(ours, theirs, rtol=1e-4, atol=1e-5 * np.abs(theirs).max())
                for ours, theirs in zip(trial(), expected, strict=True)
            ):
                encoder.forward = _remembering(plain, version, cache, averaged)
                return
        except (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError):
            continue  # the head needs more than this keeps
    encoder.forward = plain


def _remembering(plain: Callable[..., Any], version: str, cache: ItemCache, averaged: bool) -> Callable[..., Any]:
    def forward(*inputs: Any, **options: Any) -> BaseModelOutput:
        digest = hashlib.sha256()
        for name, value in [*enumerate(inputs), *sorted(options.items())]:
            digest.update(
                f"{name}".encode()
                + (value.float().numpy().tobytes() if isinstance(value, Tensor) else repr(value).encode())
            )
        keys = [f"{version}/{averaged}/{digest.hexdigest()}/{part}" for part in ("shape", "states")]
        if (found := cache.get(keys)) is None:
            output: Mapping[str, Any] = plain(*inputs, **options)
            states = torch.stack([output["last_hidden_state"], *output.get("hidden_states", ())]).float()
            states = states.mean(2, keepdim=True) if averaged else states
            cache.put(keys, found := [np.array(states.shape, np.float32), states.flatten().numpy()])
            cache.counts["encoder passes"] += 1
        last, *hidden = torch.tensor(found[1]).reshape(found[0].astype(int).tolist()).to(plain.__self__.dtype)  # type: ignore[attr-defined]
        return BaseModelOutput(last, tuple(hidden) or None)

    return forward
