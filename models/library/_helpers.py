"""Small helpers of torch and timm that model files import, and that compute nothing."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn


def _ntuple(n: int, name: str = "") -> Callable[[Any], tuple[Any, ...]]:
    return lambda x: tuple(x) if isinstance(x, Iterable) and not isinstance(x, str) else (x,) * n


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))
to_ntuple, to_2tuple = _ntuple, _pair


def unchanged(subject: Any = None, drop: bool = False) -> Any:
    """A decorator, with or without parentheses."""
    return unchanged if subject is None else subject


script = script_method = export = ignore = unused = _overload = _overload_method = unchanged
wrap = register_model = register_notrace_function = unchanged


def register_custom_op_symbolic(*arguments: Any) -> None:
    pass


def annotate(the_type: Any, the_value: Any) -> Any:
    return the_value


def is_scripting() -> bool:
    return False


is_tracing = is_in_onnx_export = is_compiling = is_scripting


def _assert(condition: Any, message: str) -> None:
    assert condition, message


def trunc_normal_(tensor: Any, mean: float = 0, std: float = 1, a: float = -2, b: float = 2) -> Any:
    return nn.init.trunc_normal_(tensor, mean, std, a, b)


class QuantStub(nn.Module):
    """Marks a place for quantisation, and does nothing in a model of floats."""

    def __init__(self, qconfig: Any = None) -> None:
        super().__init__()

    def forward(self, x: Tensor) -> Tensor:
        return x


class DeQuantStub(QuantStub):
    pass


class FloatFunctional(nn.Module):
    def add(self, x: Tensor, y: Tensor | float) -> Tensor:
        return x + y

    def mul(self, x: Tensor, y: Tensor | float) -> Tensor:
        return x * y

    add_scalar, mul_scalar = add, mul

    def add_relu(self, x: Tensor, y: Tensor) -> Tensor:
        return (x + y).relu()

    def cat(self, x: list[Tensor], dim: int = 0) -> Tensor:
        return torch.cat(x, dim)
