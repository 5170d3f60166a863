"""The blocks of torchvision.ops that classifiers use, and helpers of torchvision.models."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ._blocks import Layer, round_channels
from ._helpers import _pair


class Conv2dNormActivation(nn.Sequential):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any = 3,
        stride: Any = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: Layer | None = nn.BatchNorm2d,
        activation_layer: Layer | None = nn.ReLU,
        dilation: Any = 1,
        inplace: bool | None = True,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            padding = tuple(
                (size - 1) // 2 * gap
                for size, gap in zip(_pair(kernel_size), _pair(dilation), strict=True)
            )
        has_bias = norm_layer is None if bias is None else bias
        super().__init__(
            nn.Conv2d(
                in_channels, out_channels, kernel_size, stride, padding, dilation, groups, has_bias
            )
        )
        if norm_layer is not None:
            self.append(norm_layer(out_channels))
        if activation_layer is not None:
            self.append(
                activation_layer() if inplace is None else activation_layer(inplace=inplace)
            )
        self.out_channels = out_channels


def conv_unit(
    inputs: int,
    outputs: int,
    kernel: int,
    norm: Layer,
    activation: Layer | None,
    stride: int = 1,
    groups: int = 1,
) -> nn.Sequential:
    return Conv2dNormActivation(inputs, outputs, kernel, stride, None, groups, norm, activation)


class SqueezeExcitation(nn.Module):
    def __init__(
        self,
        input_channels: int,
        squeeze_channels: int,
        activation: Layer = nn.ReLU,
        scale_activation: Layer = nn.Sigmoid,
    ) -> None:
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc1 = nn.Conv2d(input_channels, squeeze_channels, 1)
        self.fc2 = nn.Conv2d(squeeze_channels, input_channels, 1)
        self.activation = activation()
        self.scale_activation = scale_activation()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(x)))))


def stochastic_depth(input: Tensor, p: float, mode: str, training: bool = True) -> Tensor:
    if not training or p == 0:
        return input
    if mode != "row":
        raise ValueError('stochastic depth is supported with mode="row" only')
    corner = (slice(None),) + (slice(1),) * (input.dim() - 1)
    return input * F.dropout(torch.ones_like(input[corner]), p)


class StochasticDepth(nn.Module):
    def __init__(self, p: float, mode: str) -> None:
        super().__init__()
        self.p, self.mode = p, mode

    def forward(self, input: Tensor) -> Tensor:
        return stochastic_depth(input, self.p, self.mode, self.training)


class DropPath(nn.Module):
    def __init__(self, drop_prob: float = 0.0, scale_by_keep: bool = True) -> None:
        super().__init__()
        self.drop_prob, self.scale_by_keep = drop_prob, scale_by_keep

    def forward(self, x: Tensor) -> Tensor:
        kept = stochastic_depth(x, self.drop_prob, "row", self.training)
        return kept * (1 - self.drop_prob) if self.training and not self.scale_by_keep else kept


class MLP(nn.Sequential):
    def __init__(
        self,
        in_channels: int,
        hidden_channels: list[int],
        norm_layer: Layer | None = None,
        activation_layer: Layer = nn.ReLU,
        inplace: bool | None = None,
        bias: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        options = {} if inplace is None else {"inplace": inplace}
        widths = [in_channels, *hidden_channels]
        for at in range(1, len(widths)):
            self.append(nn.Linear(widths[at - 1], widths[at], bias))
            if at < len(hidden_channels):
                if norm_layer is not None:
                    self.append(norm_layer(widths[at]))
                self.append(activation_layer(**options))
            self.append(nn.Dropout(dropout, **options))


class Permute(nn.Module):
    def __init__(self, dims: list[int]) -> None:
        super().__init__()
        self.dims = dims

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.dims)


def _make_divisible(v: float, divisor: int, min_value: int | None = None) -> int:
    return round_channels(v, divisor, min_value)
