"""Small helpers of torch and timm that model files import, and that compute nothing."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import nn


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
