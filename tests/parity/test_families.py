"""Whole models, of different families and coding styles, match PyTorch."""

from functools import partial
from pathlib import Path

import pytest

from case import Case, model_file
from compare import check_model


def family_case(path):
    source = model_file(path.read_text(encoding="utf-8"), 6, lr=0.05)
    return Case(source, (3, 16, 16), 16, test_samples=5)


FILES = sorted(Path(__file__).with_name("families").glob("*.py"))
FAMILIES = {path.stem: partial(family_case, path) for path in FILES}
IN_CI = ("highway",)


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if n in IN_CI else pytest.mark.exhaustive) for n in FAMILIES],
)
def test_family(name):
    check_model(FAMILIES[name]())
