"""Looking inside a torch model."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

BATCH = 512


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

    scores: list[Tensor] = []
    gradients: list[Tensor] = []
    with model.get_submodule(layer).register_forward_hook(keep):
        for batch, columns in zip(
            torch.from_numpy(inputs).split(BATCH), torch.tensor(outputs).split(BATCH), strict=True
        ):
            score = model(batch).gather(1, columns[:, None])[:, 0]
            gradients += torch.autograd.grad(score.sum(), kept[-1])
            scores.append(score.double())
    score_array, activation_array, gradient_array = (
        torch.cat(parts).detach().numpy() for parts in (scores, kept, gradients)
    )
    return LayerView(score_array, activation_array, gradient_array, outputs)
