"""Every operation matches PyTorch in outputs and updates."""

import pytest

from compare import check_model
from packs import PACKS


@pytest.mark.parametrize("name", PACKS)
def test_pack(name):
    check_model(PACKS[name]())
