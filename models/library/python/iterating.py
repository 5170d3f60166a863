"""itertools. What has an end is computed at once."""

import operator
from typing import Any


class count:
    def __init__(self, start: Any = 0, step: Any = 1) -> None:
        self.upcoming, self.step = start, step

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        value = self.upcoming
        self.upcoming = value + self.step
        return value


def repeat(item: Any, times: int | None = None) -> Any:
    return map(lambda _: item, count() if times is None else range(times))  # noqa: C417


def cycle(iterable: Any) -> Any:
    items = list(iterable)
    return map(lambda at: items[at % len(items)], count() if items else ())  # noqa: C417


def islice(iterable: Any, *bounds: Any) -> Any:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    pairs = zip(count() if stop is None else range(stop), iterable, strict=False)
    return iter([item for _, item in pairs][start::step])


def accumulate(iterable: Any, func: Any = operator.add, *, initial: Any = None) -> Any:
    totals = [] if initial is None else [initial]
    for item in iterable:
        totals.append(func(totals[-1], item) if totals else item)
    return iter(totals)


def product(*iterables: Any, repeat: int = 1) -> Any:
    rows: list[Any] = [()]
    for choices in [list(each) for each in iterables] * repeat:
        rows = [(*row, choice) for row in rows for choice in choices]
    return iter(rows)


def zip_longest(*iterables: Any, fillvalue: Any = None) -> Any:
    columns = [list(each) for each in iterables]
    length = max(map(len, columns), default=0)
    return zip(*[each + [fillvalue] * (length - len(each)) for each in columns], strict=True)
