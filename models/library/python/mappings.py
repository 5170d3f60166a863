"""Kinds of dict, and the small functions of functools and operator."""

from typing import Any

import _gradcc


def defaultdict(default_factory: Any, /, *arguments: Any, **items: Any) -> Any:
    class Defaulting(dict[Any, Any]):
        def __missing__(self, key: Any) -> Any:
            if default_factory is None:
                raise KeyError(key)
            self[key] = default_factory()
            return self[key]

        def copy(self) -> Any:
            return Defaulting(self)

    return Defaulting(*arguments, **items)


class EasyDict(dict[str, Any]):
    def __init__(self, d: Any = None, **items: Any) -> None:
        for name, value in {**(d or {}), **items}.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        is_dict = _gradcc.is_known(value) and type(value) is dict
        self[name] = EasyDict(value) if is_dict else value

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def cache(function: Any) -> Any:
    """Plain results are computed again. Any other would have to be shared."""

    def call(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        if _gradcc.is_plain(result) and not isinstance(result, list):
            return result
        return _gradcc.unknown("a cached function must return a number, a string or a tuple")

    return call


def lru_cache(maxsize: Any = None, typed: bool = False) -> Any:
    return cache(maxsize) if callable(maxsize) else cache


def itemgetter(key: Any, *more: Any) -> Any:
    return lambda items: tuple(items[each] for each in (key, *more)) if more else items[key]
