"""Looking inside a torch model."""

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


def inspect_layer(model: nn.Module, layer: str, inputs: NDArray[np.float32], outputs: NDArray[np.int64]) -> LayerView:
    """`outputs` says which of the model's output columns is each row's score."""
    kept: list[Tensor] = []

    def keep(_module: nn.Module, _inputs: object, activations: Tensor) -> Tensor:
        kept.append(activations.detach().requires_grad_())
        return kept[-1]

    scores, activations, gradients = Spool(), Spool(), Spool()
    with model.get_submodule(layer).register_forward_hook(keep):
        for batch, columns in zip(blocks(inputs), blocks(outputs), strict=True):
            score = model(torch.from_numpy(batch)).gather(1, torch.tensor(columns)[:, None])[:, 0]
            gradients.add(torch.autograd.grad(score.sum(), kept[-1])[0].numpy())
            activations.add(kept.pop().numpy(force=True))
            scores.add(score.double().numpy(force=True))
    return LayerView(scores.array(), activations.array(), gradients.array(), outputs)
