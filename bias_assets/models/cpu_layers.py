"""Faster CPU forms of a transformer's layers. They compute the same function."""

import os
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

# oneDNN keeps a kernel for every shape that it has seen. By default, clips of many lengths fill gigabytes with them.
for _setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_setting, "256")


class PackedLinear(nn.Module):
    """A linear layer on oneDNN, which is up to twice as fast as torch's default.

    Only the product is in `dtype`. With `gelu`, another product comes next, so the output stays in it.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype = torch.float32, *, gelu: bool = False
    ) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().to(dtype).contiguous(), None)
        # Some models, such as WavLM, read these directly.
        self.weight, self.bias = weight.detach(), None if bias is None else bias.detach()
        self.gelu = gelu

    def forward(self, rows: Tensor) -> Tensor:
        if rows.requires_grad:
            product: Tensor = _Product.apply(rows, self)  # type: ignore[no-untyped-call]
            return nn.functional.gelu(product) if self.gelu else product
        return self.multiply(rows, gelu=True) if self.gelu else self.multiply(rows).float()

    def multiply(self, rows: Tensor, *, gelu: bool = False) -> Tensor:
        rows = rows.to(self.packed.dtype, memory_format=torch.contiguous_format).contiguous()
        after: Any = ("gelu", [], "none") if gelu else ("none", [], "")
        return torch.ops.mkldnn._linear_pointwise(rows, self.packed, self.bias, *after)

    @cached_property
    def transposed(self) -> list["PackedLinear"]:
        return [PackedLinear(self.weight.T, None)]  # in a list, so that torch does not take it for a layer


class _Product(torch.autograd.Function):
    """Gradients flow to the input, and not to the weights."""

    @staticmethod
    def forward(context: Any, rows: Tensor, layer: PackedLinear) -> Tensor:
        context.layer = layer
        return layer.multiply(rows.detach())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.layer.transposed[0].multiply(gradients[0]), None


class FrameConvolution(nn.Module):
    """An unpadded convolution of one clip, as a matrix product over time-major frames."""

    def __init__(self, convolution: nn.Conv1d, dtype: torch.dtype, *, gelu: bool = False) -> None:
        super().__init__()
        self.width, self.step = convolution.kernel_size[0], convolution.stride[0]
        self.linear = PackedLinear(convolution.weight.transpose(1, 2).flatten(1), convolution.bias, dtype, gelu=gelu)

    def forward(self, signal: Tensor) -> Tensor:
        return self.over_frames(signal[0].T).T[None]

    def over_frames(self, frames: Tensor) -> Tensor:
        """Frames by channels, in and out."""
        channels = frames.shape[1]
        return self.linear(frames.reshape(-1).unfold(0, self.width * channels, self.step * channels))


class ChannelNorm(nn.Module):
    """A group norm with one channel per group that keeps the time-major layout."""

    def __init__(self, norm: nn.GroupNorm) -> None:
        super().__init__()
        self.norm = norm

    def forward(self, signal: Tensor) -> Tensor:
        norm = self.norm
        frames = nn.functional.batch_norm(signal[0].T, None, None, norm.weight, norm.bias, training=True, eps=norm.eps)
        return frames.T[None]


def can_speed_up(model: nn.Module) -> bool:
    return torch.backends.mkldnn.is_available() and all(
        weights.dtype == torch.float32 and weights.is_cpu for weights in model.parameters()
    )


def speed_up(model: nn.Module, dtype: torch.dtype = torch.float32) -> None:
    """Swap layers in place. The model can then not be trained, and a speech model takes one clip at a time."""
    if not can_speed_up(model):
        return
    for parent in list(model.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear:
                setattr(parent, name, PackedLinear(layer.weight, layer.bias, dtype))
            elif isinstance(layer, Conv1D):  # GPT-2's name for a linear layer
                setattr(parent, name, PackedLinear(layer.weight.T, layer.bias, dtype))
            elif isinstance(layer, nn.Conv1d) and (layer.groups, layer.padding, layer.dilation) == (1, (0,), (1,)):
                setattr(parent, name, FrameConvolution(layer, dtype))
            elif isinstance(layer, nn.GroupNorm) and layer.num_groups == layer.num_channels:
                setattr(parent, name, ChannelNorm(layer))
            elif nn.utils.parametrize.is_parametrized(layer, "weight"):
                nn.utils.parametrize.remove_parametrizations(layer, "weight")
