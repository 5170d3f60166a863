"""Named tuples, and the functions of dataclasses."""

import copy
from typing import Any

import _gradcc


class Named(tuple[Any, ...]):
    _fields: tuple[str, ...]
    _field_defaults: dict[str, Any]

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, **changes: Any) -> Any:
        return type(self)(**{**self._asdict(), **changes})

    @classmethod
    def _make(cls, iterable: Any) -> Any:
        return cls(*iterable)


def with_defaults(fields: Any, defaults: Any) -> dict[str, Any]:
    return dict(zip(fields[len(fields) - len(defaults) :], defaults, strict=True))


def give_fields(named: Any, fields: tuple[str, ...], defaults: dict[str, Any]) -> Any:
    def new(cls: Any, *values: Any, **keywords: Any) -> Any:
        given = dict(zip(fields, values, strict=False))
        if len(values) > len(fields) or any(key in given or key not in fields for key in keywords):
            raise TypeError(f"{cls.__name__}() takes {', '.join(fields)}, each once")
        given = {**with_defaults(fields, new.__defaults__ or ()), **given, **keywords}
        if len(given) < len(fields):
            raise TypeError(f"{cls.__name__}() needs {', '.join(fields)}")
        return tuple.__new__(cls, [given[name] for name in fields])

    new.__defaults__ = tuple(defaults.values())
    named.__new__ = staticmethod(new)
    named._fields, named._field_defaults = fields, defaults
    for at, name in enumerate(fields):
        setattr(named, name, property(lambda self, at=at: self[at]))  # type: ignore[misc]
    return named


def namedtuple(typename: str, field_names: Any, *, defaults: Any = None, module: Any = None) -> Any:
    if isinstance(field_names, str):
        field_names = field_names.replace(",", " ").split()
    fields = tuple(field_names)
    named = type(typename, (Named,), {})
    return give_fields(named, fields, with_defaults(fields, tuple(defaults or ())))


class NamedTuple(Named):
    def __new__(cls, typename: str, fields: Any) -> Any:
        return namedtuple(typename, [name for name, _ in fields])

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "_fields"):
            fields = tuple(cls.__annotations__)
            give_fields(cls, fields, {key: vars(cls)[key] for key in fields if key in vars(cls)})


def replace(record: Any, /, **changes: Any) -> Any:
    values = {name: getattr(record, name) for name in record.__dataclass_fields__}
    return type(record)(**{**values, **changes})


def asdict(record: Any) -> Any:
    if not _gradcc.is_known(record):
        return record
    if _gradcc.is_dataclass(record):
        return {name: asdict(getattr(record, name)) for name in record.__dataclass_fields__}
    if type(record) in (list, tuple):
        return type(record)([asdict(item) for item in record])
    if type(record) is dict:
        return {key: asdict(item) for key, item in record.items()}
    return copy.deepcopy(record)
