"""contextlib. The `with` statement itself runs a GeneratorManager's generator."""

from collections.abc import Callable
from typing import Any


class GeneratorManager:
    def __init__(self, gen: Any) -> None:
        self.gen = gen


def contextmanager(function: Callable[..., Any]) -> Callable[..., GeneratorManager]:
    def make(*args: Any, **kwargs: Any) -> GeneratorManager:
        return GeneratorManager(function(*args, **kwargs))

    return make


class NullContext:
    def __init__(self, enter_result: Any = None) -> None:
        self.enter_result = enter_result

    def __enter__(self) -> Any:
        return self.enter_result

    def __exit__(self, *exception: object) -> None:
        pass


nullcontext = NullContext
