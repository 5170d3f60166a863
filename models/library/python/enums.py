"""enum.Enum. A method named __class_NAME__ is the class's own __NAME__."""

from typing import Any

import _gradcc


class auto:
    pass


class Enum:
    __members__: dict[str, Any]
    name: str
    value: Any

    def __init_subclass__(cls) -> None:
        _gradcc.freeze(cls)
        cls.__members__ = {}
        last = 0
        for name, value in list(vars(cls).items()):
            if name.startswith("_") or _gradcc.is_method(value):
                continue
            if _gradcc.is_known(value) and isinstance(value, auto):
                value = last + 1
            member = cls._holding(value) if _gradcc.is_plain(value) else None
            if member is None:
                member = object.__new__(cls)
                member.name, member.value = name, value
                if cls.__init__ is not Enum.__init__:
                    cls.__init__(member, *(value if isinstance(value, tuple) else (value,)))
            last = value
            cls.__members__[name] = member
            setattr(cls, name, member)
        cls.__init__ = Enum.__init__  # type: ignore[method-assign]

    def __new__(cls, value: Any) -> Any:
        member = value if isinstance(value, cls) else cls._holding(value)
        if member is None:
            raise ValueError(f"{value!r} is not a valid {cls.__name__}")
        return member

    def __init__(self, *values: Any) -> None:
        pass

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    @classmethod
    def _holding(cls, value: Any) -> Any:
        return next((each for each in cls.__members__.values() if each.value == value), None)

    @classmethod
    def __class_getitem__(cls, name: str) -> Any:
        return cls.__members__[name]

    @classmethod
    def __class_iter__(cls) -> Any:
        return iter([each for name, each in cls.__members__.items() if each.name == name])

    @classmethod
    def __class_len__(cls) -> int:
        return len(list(cls.__class_iter__()))

    @classmethod
    def __class_bool__(cls) -> bool:
        return True
