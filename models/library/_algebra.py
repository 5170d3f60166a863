"""Less common mathematics of torch, in terms of the rest."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ._functions import Axes, _Applied, _listed


def sinh(input: Tensor) -> Tensor:
    return (input.expm1() - (-input).expm1()) / 2


def cosh(input: Tensor) -> Tensor:
    return (input.exp() + (-input).exp()) / 2


def tan(input: Tensor) -> Tensor:
    return input.sin() / input.cos()


def logit(input: Tensor, eps: float | None = None) -> Tensor:
    x = input if eps is None else input.clamp(eps, 1 - eps)
    return (x / (1 - x)).log()


def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    return torch.maximum(input, other) + (-(input - other).abs()).exp().log1p()


def fmod(input: Tensor, other: Tensor | float) -> Tensor:
    return input - torch.div(input, other, rounding_mode="trunc") * other


def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    product = alpha * torch.bmm(batch1, batch2)
    return product + beta * input if beta else product


def swapdims(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return input.transpose(dim0, dim1)


def moveaxis(input: Tensor, source: int, destination: int) -> Tensor:
    return input.movedim(source, destination)


def fliplr(input: Tensor) -> Tensor:
    return input.flip(1)


def rot90(input: Tensor, k: int = 1, dims: tuple[int, int] = (0, 1)) -> Tensor:
    for _ in range(k % 4):
        input = input.flip(dims[1]).transpose(*dims)
    return input.clone()


def diag(input: Tensor) -> Tensor:
    if input.dim() == 1:
        return input * torch.eye(len(input))
    rows, columns = input.shape
    return input.flatten()[: min(rows, columns) * (columns + 1) : columns + 1].clone()


def _with_mean(spread: Any) -> Any:
    def both(
        input: Tensor, dim: Any = None, *more: Any, keepdim: bool = False, **options: Any
    ) -> Any:
        keepdim = more[1] if len(more) > 1 else keepdim
        found = spread(input, dim, *more[:1], keepdim=keepdim, **options)
        return found, input.mean(dim, keepdim=keepdim)

    return both


var_mean, std_mean = _with_mean(torch.var), _with_mean(torch.std)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    return (x1.unsqueeze(-2) - x2.unsqueeze(-3)).norm(p, -1)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    return (x1 - x2 + eps).norm(p, -1, keepdim=keepdim)


def lp_pool2d(
    input: Tensor,
    norm_type: float,
    kernel_size: Axes,
    stride: Axes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    sizes = _listed(kernel_size, 2)
    means = F.avg_pool2d(input**norm_type, sizes, _listed(stride or sizes, 2), 0, ceil_mode)
    return (means.sign() * means.abs().relu() * (sizes[0] * sizes[1])) ** (1 / norm_type)


def avg_pool3d(
    input: Tensor, kernel_size: Axes, stride: Axes | None = None, padding: Axes = 0
) -> Tensor:
    """Older files average over channels with it, for local response normalisation."""
    sizes, steps, pads = (
        _listed(each, 3) for each in (kernel_size, stride or kernel_size, padding)
    )
    planes = F.avg_pool2d(input.flatten(1, 2), sizes[1:], steps[1:], pads[1:])
    x = F.pad(planes.unflatten(1, input.shape[1:3]), [0, 0, 0, 0, pads[0], pads[0]])
    span = (x.size(2) - sizes[0]) // steps[0] * steps[0] + 1
    first, *rest = (x[:, :, at : at + span : steps[0]] for at in range(sizes[0]))
    return sum(rest, first) / sizes[0]


class PairwiseDistance(_Applied):
    _function = staticmethod(pairwise_distance)


class LPPool2d(_Applied):
    _function = staticmethod(lp_pool2d)


class AvgPool3d(_Applied):
    _function = staticmethod(avg_pool3d)
