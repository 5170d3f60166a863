"""Every operation matches PyTorch in outputs and updates."""

import pytest

from compare import check_model
from packs import PACKS

IN_CI = ("corners", "shapes", "reductions", "windows", "norms", "algebra")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in IN_CI else pytest.mark.exhaustive) for n in PACKS]
)
def test_pack(name):
    check_model(PACKS[name]())
