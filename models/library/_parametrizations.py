"""The newer weight_norm, which keeps the same two tensors under other names."""

from typing import Any

from torch import nn

from ._weight_norm import compute_from, take_apart


def weight_norm(module: Any, name: str = "weight", dim: int = 0) -> Any:
    originals = nn.Module()
    originals.original0, originals.original1 = take_apart(module, name, dim)
    if not hasattr(module, "parametrizations"):
        module.parametrizations = nn.ModuleDict()
    module.parametrizations[name] = originals
    path = f"parametrizations.{name}.original"
    return compute_from(module, name, path + "0", path + "1")
