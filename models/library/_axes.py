"""Operations that name their axes: torch.einsum, and einops's functions and layers."""

import math
from typing import Any

from _gradcc import batch_axis
from torch import Tensor, nn

Names = list[str]


def _expanded(names: Names, rank: int) -> Names:
    """The axes that ... stands for are numbered from the last, so that they broadcast."""
    if "..." not in names:
        return names
    at = names.index("...")
    return names[:at] + [f".{n}" for n in range(rank - len(names) + 1)][::-1] + names[at + 1 :]


def _arranged(x: Tensor, names: Names, groups: list[Names]) -> Tensor:
    """One axis for each group. A name that x lacks has size 1."""
    sizes = dict(zip(names, x.shape, strict=True))
    order = [names.index(name) for group in groups for name in group if name in sizes]
    return x.permute(order).reshape([_product([sizes.get(n, 1) for n in g]) for g in groups])


def _product(sizes: list[int]) -> int:
    """The batch's size must come through as it is."""
    return sizes[0] if len(sizes) == 1 else math.prod(sizes)


def _reduced(x: Tensor, names: Names, kept: Names, how: str = "sum") -> tuple[Tensor, Names]:
    axes = [at for at, name in enumerate(names) if name not in kept]
    method = {"sum": "sum", "mean": "mean", "max": "amax", "min": "amin"}[how]
    return getattr(x, method)(axes) if axes else x, [name for name in names if name in kept]


def _contracted(
    a: Tensor, left: Names, b: Tensor, right: Names, kept: Names
) -> tuple[Tensor, Names]:
    a, left = _reduced(a, left, kept + right)
    b, right = _reduced(b, right, kept + left)
    if batch_axis(a) is None and batch_axis(b) is not None:
        a, left, b, right = b, right, a, left
    sizes = dict(zip(right + left, b.shape + a.shape, strict=True))
    summed = [name for name in left if name not in kept]
    shared = [name for name in left if name in kept and name in right]
    batch = [] if batch_axis(a) is None else [left[batch_axis(a)]]
    leading = [name for name in batch if name not in right] + shared
    rows = [name for name in left if name not in right + batch]
    columns = [name for name in right if name not in left]
    a = _arranged(a, left, [[name] for name in leading] + [rows, summed])
    b = _arranged(b, right, [[name] for name in leading if shared] + [summed, columns])
    product = a @ b
    shape = list(product.shape[:-2]) + [sizes[name] for name in rows + columns]
    return product.reshape(shape), leading + rows + columns


def _letters(term: str) -> Names:
    return ["..." if c == "." else c for c in term.replace(" ", "").replace("...", ".")]


def einsum(equation: str, *operands: Any) -> Tensor:
    tensors = operands[0] if isinstance(operands[0], (list, tuple)) else operands
    given, arrow, wanted = equation.partition("->")
    terms = [
        _expanded(_letters(t), x.dim()) for t, x in zip(given.split(","), tensors, strict=True)
    ]
    for names, x in zip(terms, tensors, strict=True):
        if len(set(names)) != x.dim() or len(names) != x.dim():
            raise ValueError(f"einsum needs a different letter for each of {x.dim()} dimensions")
    every = [name for names in terms for name in names]
    once = sorted([name for name in every if every.count(name) == 1 and name[0] != "."])
    output = _letters(wanted) if arrow else ["...", *once]
    output = _expanded(output, len(output) - 1 + len({n for n in every if n[0] == "."}))
    x, names = tensors[0], terms[0]
    for at in range(1, len(terms)):
        later = [name for term in terms[at + 1 :] for name in term]
        x, names = _contracted(x, names, tensors[at], terms[at], output + later)
    return _arranged(*_reduced(x, names, output), [[name] for name in output])


def _groups(side: str, dots: Names, sizes: dict[str, int]) -> list[Names]:
    """A number is an axis with a name of its own."""
    groups: list[Names] = []
    is_open = False
    for word in side.replace("(", " ( ").replace(")", " ) ").split():
        names = dots if word == "..." else [word]
        if word.isdigit():
            names = [f"#{len(sizes)}"]
            sizes[names[0]] = int(word)
        if word in ("(", ")"):
            is_open = word == "("
            groups += [[]] if is_open else []
        elif is_open:
            groups[-1] += names
        else:
            groups += [[name] for name in names]
    return groups


def _transformed(x: Tensor, pattern: str, sizes: dict[str, int], how: str | None) -> Tensor:
    left, right = pattern.split("->")
    sizes = dict(sizes)
    dots = [f".{n}" for n in range(x.dim() - len(_groups(left, [], {})))]
    before, after = _groups(left, dots, sizes), _groups(right, dots, sizes)
    if len(before) != x.dim():
        raise ValueError(f"'{left.strip()}' does not describe {x.dim()} dimensions")
    for group, length in zip(before, x.shape, strict=True):
        known = math.prod([sizes.get(name, 1) for name in group])
        for name in [name for name in group if name not in sizes]:
            sizes[name] = length if len(group) == 1 else length // known
    names = [name for group in before for name in group]
    wanted = [name for group in after for name in group]
    x = x.reshape([sizes[name] for name in names])
    if how is None and any(name not in wanted and sizes[name] != 1 for name in names):
        raise ValueError(f"'{pattern}' drops an axis; use reduce")
    x, names = _reduced(x, names, wanted, how or "sum")
    x = _arranged(x, names, [[name] for name in wanted]).expand([sizes[name] for name in wanted])
    return _arranged(x, wanted, after)


def rearrange(tensor: Tensor, pattern: str, **sizes: int) -> Tensor:
    return _transformed(tensor, pattern, sizes, None)


def repeat(tensor: Tensor, pattern: str, **sizes: int) -> Tensor:
    return _transformed(tensor, pattern, sizes, None)


def reduce(tensor: Tensor, pattern: str, reduction: str, **sizes: int) -> Tensor:
    return _transformed(tensor, pattern, sizes, reduction)


class Rearrange(nn.Module):
    reduction: str | None = None

    def __init__(self, pattern: str, **sizes: int) -> None:
        super().__init__()
        self.pattern, self.sizes = pattern, sizes

    def forward(self, input: Tensor) -> Tensor:
        return _transformed(input, self.pattern, self.sizes, self.reduction)


class Reduce(Rearrange):
    def __init__(self, pattern: str, reduction: str, **sizes: int) -> None:
        super().__init__(pattern, **sizes)
        self.reduction = reduction
