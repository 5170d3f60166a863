"""Weight normalisation (Salimans and Kingma, 2016): a weight is a gain times a direction."""

from typing import Any

import _gradcc
import torch
from torch import Tensor, nn


def _norms(direction: Tensor) -> Tensor:
    return direction.flatten(1).norm(2, 1).view(-1, *[1] * (direction.dim() - 1))


def _compute_weights(module: Any) -> None:
    """A module calls it before each forward."""
    for name, paths in module._normalised.items():
        gain, direction = (module.get_parameter(path) for path in paths)
        setattr(module, name, direction * (gain / _norms(direction)))


def take_apart(module: Any, name: str, dim: int) -> tuple[nn.Parameter, nn.Parameter]:
    """Removes the weight, and gives its gain and its direction."""
    if dim != 0:
        raise ValueError("weight_norm is supported with dim=0 only")
    direction = getattr(module, name)
    direction.requires_grad_(True)
    delattr(module, name)
    gain = _gradcc.drawn_norms(direction, torch.zeros_like(_norms(direction)))
    return nn.Parameter(_norms(direction) if gain is None else gain), direction


def compute_from(module: Any, name: str, gain: str, direction: str) -> Any:
    module._normalised = {**getattr(module, "_normalised", {}), name: (gain, direction)}
    module._compute_weights = _compute_weights
    _compute_weights(module)
    return module


def weight_norm(module: Any, name: str = "weight", dim: int = 0) -> Any:
    gain, direction = take_apart(module, name, dim)
    module.register_parameter(name + "_g", gain)
    module.register_parameter(name + "_v", direction)
    return compute_from(module, name, name + "_g", name + "_v")
