"""Faster CPU forms of whole parts of wav2vec2 and its relatives. Layers inside those parts can no longer be read."""

from typing import Any

import torch
from torch import Tensor, nn

from bias_assets.models.cpu_layers import FrameConvolution, PackedLinear, can_speed_up, speed_up

PIECE_FRAMES = 96  # two seconds, whose activations stay in the processor's cache


def fuse(model: Any, dtype: torch.dtype = torch.float32) -> None:
    """Like `speed_up`, and faster still for the models that it knows."""
    config = model.config
    if can_speed_up(model) and config.model_type in ("wav2vec2", "hubert", "wavlm"):
        if (config.feat_extract_norm, config.feat_extract_activation) == ("group", "gelu"):
            model.feature_extractor = PiecewiseConvolutions(model.feature_extractor.conv_layers, dtype)
        positions = model.encoder.pos_conv_embed
        positions.conv = GroupedConvolution(positions.conv, dtype)
        for block in model.encoder.layers if config.hidden_act == "gelu" else ():
            part, dense = block.feed_forward, block.feed_forward.intermediate_dense
            part.intermediate_dense = PackedLinear(dense.weight, dense.bias, dtype, gelu=True)
            part.intermediate_act_fn = nn.Identity()
    speed_up(model, dtype)


class PiecewiseConvolutions(nn.Module):
    """The convolutions over one clip's waveform, a piece at a time.

    The first is normalised over the whole clip. Its mean and variance follow from those of its few input taps,
    so the norm becomes part of its weights.
    """

    def __init__(self, layers: Any, dtype: torch.dtype) -> None:
        super().__init__()
        first, norm = layers[0].conv, layers[0].layer_norm
        self.taps, self.gain, self.shift = (x.detach().double() for x in (first.weight[:, 0], norm.weight, norm.bias))
        self.eps, self.first_shape = norm.eps, (first.kernel_size[0], first.stride[0])
        self.later = [FrameConvolution(layer.conv, dtype, gelu=True) for layer in layers[1:]]
        self.reach, self.hop = 1, 1  # of one output frame, in the first layer's frames
        for layer in layers[1:]:
            self.reach += (layer.conv.kernel_size[0] - 1) * self.hop
            self.hop *= layer.conv.stride[0]

    def forward(self, waveform: Tensor) -> Tensor:
        windows = waveform[0].unfold(0, *self.first_shape).double()
        centred = windows - windows.mean(0)
        variances = (self.taps @ (centred.T @ centred / len(centred)) * self.taps).sum(1)
        scaled = self.taps * (self.gain / (variances + self.eps).sqrt())[:, None]
        first, centred = PackedLinear(scaled.float(), self.shift.float(), gelu=True), centred.float()
        step = PIECE_FRAMES * self.hop
        starts = range(0, len(centred) - self.reach + 1, step)
        pieces = [self._through_later(first(centred[start : start + step - self.hop + self.reach])) for start in starts]
        return torch.cat(pieces).float().T[None]

    def _through_later(self, frames: Tensor) -> Tensor:
        for convolution in self.later:
            frames = convolution.over_frames(frames)
        return frames


class GroupedConvolution(nn.Module):
    """The convolution that gives positions, with its weights laid out once."""

    def __init__(self, convolution: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.padding, self.bias = convolution.padding[0], convolution.bias.detach().to(dtype)
        self.shape = [0, 0], [1, 1], [1, 1], convolution.groups
        weight, typical = convolution.weight.detach()[:, :, None].to(dtype), [1, convolution.in_channels, 1, 400]
        self.packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *self.shape, typical)

    def forward(self, signal: Tensor) -> Tensor:
        frames = nn.functional.pad(signal.mT.to(self.bias.dtype), (0, 0, self.padding, self.padding))
        image = frames[:, None].permute(0, 3, 1, 2)
        convolved = torch.ops.mkldnn._convolution_pointwise(image, self.packed, self.bias, *self.shape, "none", [], "")
        return convolved[:, :, 0].float()
