"""A max-pool's indices, and the layer that puts values back there, for windows that tile."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Pair = int | Sequence[int]


def _pair(value: Pair) -> list[int]:
    return [value, value] if isinstance(value, int) else list(value)


def _spread(x: Tensor, window: Pair) -> Tensor:
    return F.interpolate(x.float(), scale_factor=_pair(window))


def _places(like: Tensor, width: int) -> Tensor:
    return torch.arange(like.size(2))[:, None] * width + torch.arange(like.size(3))


def winners(x: Tensor, pooled: Tensor, window: Pair) -> Tensor:
    best = _spread(pooled.detach(), window)
    is_best = x[:, :, : best.size(2), : best.size(3)] == best
    ranks = torch.where(is_best, -_places(best, x.size(3)), float("-inf"))
    indices = (-F.max_pool2d(ranks, _pair(window))).long()
    indices.__dict__["_pooled"] = x.size(3), _pair(window)
    return indices


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    if _pair(stride or kernel_size) != _pair(kernel_size) or _pair(padding) != [0, 0]:
        raise ValueError("unpooling is supported only where stride is kernel_size, with no padding")
    values = _spread(input, kernel_size)
    height, width = (output_size or values.shape)[-2:]
    if indices.__dict__.get("_pooled") != (width, _pair(kernel_size)):
        raise ValueError(
            "unpooling needs the indices of a pool with the same window, and its input's size; "
            "pass that as output_size"
        )
    placed = torch.where(_spread(indices, kernel_size) == _places(values, width), values, 0.0)
    return F.pad(placed, [0, width - values.size(3), 0, height - values.size(2)])


class MaxUnpool2d(nn.Module):
    def __init__(self, kernel_size: Pair, stride: Pair | None = None, padding: Pair = 0) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        return max_unpool2d(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )
