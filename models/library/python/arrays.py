"""NumPy on numbers and flat lists of them, as model files use it to plan widths and depths.

Anything else gives an unknown value, as all of NumPy otherwise does.
"""

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import _gradcc

LONGEST = 10000
LONGEST_RANGE = 200000  # scripts number their samples with arange
Function = Callable[..., Any]


def numbers_in(values: Any) -> list[Any] | None:
    if not _gradcc.is_known(values) or not isinstance(values, (Array, range, list, tuple)):
        return None
    if len(values) > LONGEST:
        return None
    if isinstance(values, (Array, range)):
        return list(values)
    return list(values) if _gradcc.is_plain(values) and all(map(is_number, values)) else None


def is_number(value: Any) -> bool:
    return _gradcc.is_plain(value) and type(value) in (int, float)


def elementwise(name: str, compute: Function) -> Function:
    def apply(*operands: Any, **options: Any) -> Any:
        columns = [numbers_in(each) for each in operands]
        lengths = {len(each) for each in columns if each is not None}
        known = all(is_number(a) or b is not None for a, b in zip(operands, columns, strict=True))
        if options or not known or len(lengths) > 1:
            return _gradcc.unfollowed("numpy." + name, *operands, **options)
        try:
            if not lengths:
                return compute(*operands)
            (count,) = lengths
            full = [[a] * count if b is None else b for a, b in zip(operands, columns, strict=True)]
            return Array(list(map(compute, *full)))
        except (ArithmeticError, ValueError):  # NumPy gives an infinity or a NaN
            return _gradcc.unfollowed("numpy." + name)

    return apply


def over_list(name: str, compute: Function) -> Function:
    def apply(values: Any, *rest: Any, **options: Any) -> Any:
        numbers = numbers_in(values)
        if rest or options or not numbers:
            return _gradcc.unfollowed("numpy." + name, values, *rest, **options)
        return compute(Array(numbers).numbers)

    return apply


def to_whole(rounding: Function) -> Function:
    return lambda x: x if isinstance(x, int) else float(rounding(x))


class Array:
    def __init__(self, numbers: list[Any], viewed: "Array | None" = None) -> None:
        self.family: list[Array] = [] if viewed is None else viewed.family  # they share elements
        self.family.append(self)
        has_floats = any(isinstance(each, float) for each in numbers)
        self.numbers = [float(each) for each in numbers] if has_floats else numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Any:
        return iter(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        if _gradcc.is_known(index) and isinstance(index, int):
            return self.numbers[index]
        if _gradcc.is_known(index) and isinstance(index, slice):
            return Array(self.numbers[index], self)
        return _gradcc.unfollowed("numpy.ndarray")

    def __setitem__(self, index: Any, value: Any) -> Any:
        for each in self.family:
            _gradcc.lose(each, "changing a NumPy array is not supported; use a list")
        return self

    def __getattr__(self, name: str) -> Any:
        if name in ("sort", "fill", "put", "resize", "partition", "flat"):
            self[...] = None
        return _gradcc.unfollowed("numpy.ndarray." + name)

    def __eq__(self, other: object) -> Any:
        return _gradcc.unfollowed("numpy.equal")

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__

    def __neg__(self) -> Any:
        return Array([-each for each in self.numbers])

    def tolist(self) -> list[Any]:
        return list(self.numbers)

    def astype(self, kind: Any) -> Any:
        if _gradcc.is_known(kind) and kind in (int, float):
            return Array([kind(each) for each in self.numbers])
        return _gradcc.unfollowed("numpy.ndarray.astype")


def define_operator(name: str) -> None:
    apply = elementwise(name, getattr(operator, name))
    setattr(Array, f"__{name}__", lambda a, b: apply(a, b))
    setattr(Array, f"__r{name}__", lambda a, b: apply(b, a))
    setattr(Array, f"__i{name}__", lambda a, b: a.__setitem__(..., b))


for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    define_operator(name)


def linspace(start: Any, stop: Any, num: Any = 50, **options: Any) -> Any:
    if options or not all(map(is_number, (start, stop, num))) or not 2 <= num <= LONGEST:
        return _gradcc.unfollowed("numpy.linspace")
    step = (stop - start) / (num - 1)
    return Array([at * step + start for at in range(num - 1)] + [stop])


def arange(*bounds: Any, **options: Any) -> Any:
    are_whole = all(is_number(each) and isinstance(each, int) for each in bounds)
    if options or not are_whole or not 0 < len(range(*bounds)) <= LONGEST_RANGE:
        return _gradcc.unfollowed("numpy.arange")
    return Array(list(range(*bounds)))


def unique(values: Any, *, return_counts: bool = False, **options: Any) -> Any:
    numbers = numbers_in(values)
    if options or not numbers:
        return _gradcc.unfollowed("numpy.unique", values, **options)
    distinct = Array(sorted(set(numbers)))
    return (distinct, Array([numbers.count(x) for x in distinct])) if return_counts else distinct


def atleast_1d(*values: Any) -> Any:
    if len(values) == 1 and is_number(values[0]):
        return Array(list(values))
    if len(values) == 1 and _gradcc.is_known(values[0]) and isinstance(values[0], Array):
        return values[0]
    return over_list("atleast_1d", Array)(*values)


array = over_list("array", Array)
cumsum = over_list("cumsum", lambda numbers: Array(list(itertools.accumulate(numbers))))
ceil = elementwise("ceil", to_whole(math.ceil))
floor = elementwise("floor", to_whole(math.floor))
around = globals()["round"] = elementwise("round", to_whole(round))
divide = elementwise("divide", operator.truediv)
power = elementwise("power", operator.pow)
sqrt = elementwise("sqrt", math.sqrt)
log = elementwise("log", math.log)
log2 = elementwise("log2", math.log2)
exp = elementwise("exp", math.exp)
REDUCTIONS: dict[str, Function] = {"sum": sum, "max": max, "min": min}
for name, reduction in REDUCTIONS.items():
    globals()[name] = over_list(name, reduction)
