"""Copies a model file with its dropout rates at zero. Each contender draws its own masks, so only
such a copy can give the same updates under all of them."""

import ast
from pathlib import Path

MODULES = {"Dropout", "Dropout2d"}
FUNCTIONS = {"dropout", "dropout2d"}


def rate_position(call: ast.Call) -> int | None:
    *owners, name = ast.unparse(call.func).split(".")
    if name in MODULES:
        return 0
    return 1 if name in FUNCTIONS and "self" not in owners else None


def zero_rates(source: bytes) -> str:
    module = ast.parse(source)
    for call in ast.walk(module):
        if isinstance(call, ast.Call) and (at := rate_position(call)) is not None:
            if len(call.args) > at:
                call.args[at] = ast.Constant(0.0)
            else:
                others = [keyword for keyword in call.keywords if keyword.arg != "p"]
                call.keywords = [*others, ast.keyword("p", ast.Constant(0.0))]
    return ast.unparse(module)


def copy_without_dropout(file: Path, folder: Path) -> Path:
    """Its siblings come too, since it may import them."""
    folder.mkdir()
    for sibling in file.absolute().parent.iterdir():
        copy = folder / sibling.name
        try:
            if sibling.suffix == ".py":
                copy.write_text(zero_rates(sibling.read_bytes()), "utf-8")
                continue
        except (OSError, SyntaxError):
            pass  # it matters only if the model imports it, which then fails by itself
        copy.symlink_to(sibling)
    return folder / file.name
