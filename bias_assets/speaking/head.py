"""The scorer's head: kernel ridge regression as a differentiable network."""

from collections import OrderedDict

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.zeros(width))
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, embeddings: Tensor) -> Tensor:
        return (embeddings - self.mean) / self.scale


class Kernel(nn.Module):
    """The components themselves, followed by their Gaussian similarity to each landmark."""

    def __init__(self, components: int, landmarks: int) -> None:
        super().__init__()
        self.landmarks = nn.Parameter(torch.zeros(landmarks, components))

    def forward(self, points: Tensor) -> Tensor:
        squared = points.square().sum(1, keepdim=True) + self.landmarks.square().sum(1) - 2 * points @ self.landmarks.T
        return torch.cat([points, torch.exp(-squared / 2)], dim=1)


class Head(nn.Sequential):
    """Embeddings in, one score per fit out. Cross-fitting has a fit per fold; they share the hidden layers."""

    input: Standardise
    projection: nn.Linear
    kernel: Kernel
    output: nn.Linear

    def __init__(self, *, inputs: int, components: int, landmarks: int, fits: int) -> None:
        super().__init__(
            OrderedDict(
                input=Standardise(inputs),
                projection=nn.Linear(inputs, components, bias=False),
                kernel=Kernel(components, landmarks),
                output=nn.Linear(components + landmarks, fits),
            )
        )
        self.requires_grad_(False)
