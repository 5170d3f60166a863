"""Functions and layers of torch that are a few of the others put together."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Axes = int | Sequence[int]


def _listed(value: Axes, count: int = 1) -> list[int]:
    return [value] * count if isinstance(value, int) else list(value)


def _along(x: Tensor, dim: int, index: slice | list[int]) -> Tensor:
    return x[(slice(None),) * (dim % x.dim()) + (index,)]


def flip(input: Tensor, dims: Axes, *more: int) -> Tensor:
    for dim in _listed(dims) + list(more):
        input = _along(input, dim, list(range(input.size(dim)))[::-1])
    return input


def roll(input: Tensor, shifts: Axes, dims: Axes) -> Tensor:
    for shift, dim in zip(_listed(shifts), _listed(dims), strict=True):
        length = input.size(dim)
        input = _along(input, dim, [(at - shift) % length for at in range(length)])
    return input


def _diagonals(rows: int, columns: int) -> Tensor:
    return torch.arange(columns) - torch.arange(rows)[:, None]


def eye(n: int, m: int | None = None, *, dtype: Any = None, device: object = None) -> Tensor:
    return (_diagonals(n, m or n) == 0).to(dtype or torch.float32)


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    return input.masked_fill(_diagonals(*input.shape[-2:]) > diagonal, 0).to(input.dtype)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    return input.masked_fill(_diagonals(*input.shape[-2:]) < diagonal, 0).to(input.dtype)


def cumsum(input: Tensor, dim: int) -> Tensor:
    earlier = (_diagonals(input.size(dim), input.size(dim)) >= 0).float()
    sums = (input.transpose(dim, -1).float() @ earlier).transpose(dim, -1)
    return sums if input.is_floating_point() else sums.long()


def diff(input: Tensor, *, dim: int = -1) -> Tensor:
    return _along(input, dim, slice(1, None)) - _along(input, dim, slice(-1))


def unique(input: Tensor) -> Tensor:
    """Of constants."""
    return torch.tensor(sorted(set(input.flatten().tolist())), dtype=input.dtype)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    return input[:, None] * vec2


def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    return alpha * (mat1 @ mat2) + beta * input


def hstack(tensors: list[Tensor]) -> Tensor:
    return torch.cat(tensors, int(tensors[0].dim() > 1))


def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Tensor, Tensor]:
    first, second = tensors[0] if len(tensors) == 1 else tensors
    sizes = len(first), len(second)
    grids = first[:, None].expand(sizes), second.expand(sizes)
    return {"ij": grids, "xy": (grids[0].t(), grids[1].t())}[indexing]


def windows(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Tensor.unfold."""
    dimension %= input.dim()
    count = (input.size(dimension) - size) // step + 1
    if size == step:
        tiles = input.narrow(dimension, 0, count * size).unflatten(dimension, (count, size))
        return tiles.movedim(dimension + 1, -1)
    span = (count - 1) * step + 1
    return torch.stack(
        [_along(input, dimension, slice(k, k + span, step)) for k in range(size)], -1
    )


def unfold(
    input: Tensor, kernel_size: Axes, dilation: Axes = 1, padding: Axes = 0, stride: Axes = 1
) -> Tensor:
    sizes, gaps, pads, steps = (_listed(v, 2) for v in (kernel_size, dilation, padding, stride))
    x = F.pad(input, [pads[1], pads[1], pads[0], pads[0]])
    for axis in range(2):
        x = windows(x, 2 + axis, gaps[axis] * (sizes[axis] - 1) + 1, steps[axis])[
            ..., :: gaps[axis]
        ]
    return x.permute(0, 1, 4, 5, 2, 3).flatten(4).flatten(1, 3)


def normalize(input: Tensor, p: float = 2.0, dim: Axes = 1, eps: float = 1e-12) -> Tensor:
    return input / input.norm(p, dim, keepdim=True).clamp_min(eps)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    both = torch.ones_like(x1 * x2)
    return (normalize(x1 * both, 2, dim, eps) * normalize(x2 * both, 2, dim, eps)).sum(dim)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    value, gate = input.split([input.size(dim) // 2] * 2, dim)
    return value * gate.sigmoid()


def softmin(input: Tensor, dim: int | None = None) -> Tensor:
    return F.softmax(-input, dim)


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    squares = F.pad(input * input, [0, 0] * (input.dim() - 2) + [size // 2, (size - 1) // 2])
    nearby = sum(squares[:, first : first + input.size(1)] for first in range(size))
    return input * (nearby * (alpha / size) + k) ** -beta


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    x = input.unflatten(1, (-1, upscale_factor, upscale_factor))
    return x.permute(0, 1, 4, 2, 5, 3).flatten(4).flatten(2, 3).clone()


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    x = input.unflatten(3, (-1, downscale_factor)).unflatten(2, (-1, downscale_factor))
    return x.permute(0, 1, 3, 5, 2, 4).flatten(1, 3).clone()


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    return input.unflatten(1, (groups, -1)).transpose(1, 2).flatten(1, 2).clone()


def embedding(input: Tensor, weight: Tensor) -> Tensor:
    return weight[input].clone()


class _Applied(nn.Module):
    """Calls a function with the inputs, and then the constructor's arguments."""

    _function: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        self._args, self._kwargs = args, kwargs

    def forward(self, *inputs: Tensor) -> Tensor:
        return self._function(*inputs, *self._args, **self._kwargs)


class GLU(_Applied):
    _function = staticmethod(glu)


class Softmin(_Applied):
    _function = staticmethod(softmin)


class CosineSimilarity(_Applied):
    _function = staticmethod(cosine_similarity)


class LocalResponseNorm(_Applied):
    _function = staticmethod(local_response_norm)


class PixelShuffle(_Applied):
    _function = staticmethod(pixel_shuffle)


class PixelUnshuffle(_Applied):
    _function = staticmethod(pixel_unshuffle)


class ChannelShuffle(_Applied):
    _function = staticmethod(channel_shuffle)


class Unfold(_Applied):
    _function = staticmethod(unfold)


class Embedding(nn.Module):
    def __init__(self, num_embeddings: int, embedding_dim: int, *, device: object = None) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim, self.padding_idx = (
            num_embeddings,
            embedding_dim,
            None,
        )
        self.weight = nn.Parameter(torch.randn(num_embeddings, embedding_dim))

    def forward(self, input: Tensor) -> Tensor:
        return embedding(input, self.weight)


class Softmax2d(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        return input.softmax(-3)


class Bilinear(nn.Module):
    def __init__(
        self, in1_features: int, in2_features: int, out_features: int, bias: bool = True
    ) -> None:
        super().__init__()
        bound = in1_features**-0.5
        shape = out_features, in1_features, in2_features
        self.weight = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.bias = (
            nn.Parameter(torch.empty(out_features).uniform_(-bound, bound)) if bias else None
        )

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        pairs = input1[..., None] * input2[..., None, :]
        return F.linear(pairs.flatten(-2), self.weight.flatten(1), self.bias)


class _Loss(nn.Module):
    """A base for the file's own losses."""

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = reduction


class _WeightedLoss(_Loss):
    def __init__(self, weight: Tensor | None = None, *, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.weight = weight


class finfo:
    def __init__(self, type: Any = torch.float32) -> None:
        if type is not torch.float32:
            raise TypeError("finfo describes only torch.float32")
        self.eps, self.tiny, self.max = 2.0**-23, 2.0**-126, (2 - 2.0**-23) * 2.0**127
        self.min = -self.max
