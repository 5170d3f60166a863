"""A checkpoint that gradcc 0.1.0 wrote still resumes, to the losses that 0.1.0 went on to.

released/checkpoint.safetensors is never rewritten. It came from `--steps 4 --threads 1`.
"""

import shutil
from pathlib import Path

import pytest
import torch

from case import Split
from compare import BOUND
from program import Program, Run

RELEASED = Path(__file__).parent / "released"


class Fixed:
    """Stands in for a Case, with data that no library's generator has a say in."""

    shape, settings = (1, 28, 28), {}

    def write(self):
        shutil.copy(RELEASED / "net.py", "model.py")
        numbers = torch.arange(30 * 28 * 28).reshape(30, 28, 28, 1)
        Split(numbers * numbers % 251, torch.arange(30) % 3).write(Path("data/MNIST/raw/train"))


def test_a_released_checkpoint_resumes():
    program = Program(Fixed())
    Path("run").mkdir()
    shutil.copy(RELEASED / "checkpoint.safetensors", "run")
    program.run("--out", "run", "--resume")
    wanted = [1.3443196, 1.1222272, 1.1316980, 1.1143168, 1.0756680, 1.0051587]
    assert Run(Path("run")).column("step", "loss") == pytest.approx(wanted, rel=BOUND)
