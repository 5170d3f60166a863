"""inspect: what is a function or a class, and its parameters."""

from types import FunctionType, SimpleNamespace
from typing import Any

import _gradcc


class Parameter:
    POSITIONAL_ONLY, POSITIONAL_OR_KEYWORD, VAR_POSITIONAL, KEYWORD_ONLY, VAR_KEYWORD = range(5)

    class empty:
        pass

    def __init__(self, name: str, kind: int, default: Any = empty) -> None:
        self.name, self.kind, self.default = name, kind, default


def signature(function: Any) -> Any:
    described = _gradcc.parameters(function)
    return SimpleNamespace(parameters={each[0]: Parameter(*each) for each in described})


def isfunction(subject: Any) -> bool:
    return isinstance(subject, FunctionType)


def isclass(subject: Any) -> bool:
    return isinstance(subject, type)
