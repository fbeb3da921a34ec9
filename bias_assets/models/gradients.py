"""Looking inside a torch model."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bias_assets.streamed import Spool, blocks


class LayerView(NamedTuple):
    scores: NDArray[np.float64]
    activations: NDArray[np.float32]
    gradients: NDArray[np.float32]  # of each row's score with respect to its activations
    outputs: NDArray[np.int64]


def inspect_layers(
    model: nn.Module, layers: Sequence[str], inputs: NDArray[np.float32], outputs: NDArray[np.int64]
) -> list[LayerView]:
    """All from one pass. `outputs` says which of the model's output columns is each row's score."""
    kept: dict[str, Tensor] = {}

    def keep(layer: str, _module: nn.Module, _inputs: object, activations: Tensor) -> None:
        kept[layer] = activations.requires_grad_()

    scores, spools = Spool(), [(Spool(), Spool()) for _ in layers]
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(model.get_submodule(layer).register_forward_hook(partial(keep, layer)))
        for batch, columns in zip(blocks(inputs), blocks(outputs), strict=True):
            score = model(torch.from_numpy(batch)).gather(1, torch.tensor(columns)[:, None])[:, 0]
            found = [kept[layer] for layer in layers]
            for pair, *tensors in zip(spools, found, torch.autograd.grad(score.sum(), found), strict=True):
                for spool, tensor in zip(pair, tensors, strict=True):
                    spool.add(tensor.numpy(force=True))
            scores.add(score.double().numpy(force=True))
    joined = scores.array()
    return [LayerView(joined, activations.array(), gradients.array(), outputs) for activations, gradients in spools]
