"""The families of models and the packs of ops in the simulator, and other kinds of data."""

import os
from pathlib import Path

import pytest
import torch

from case import Case
from compare import BOUND, assert_close, assert_same_bits, check_model
from packs import PACKS
from program import Run, execute
from test_cuda import SIMULATOR
from test_families import FAMILIES

CASES = FAMILIES | PACKS


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", CASES)
def test_model(name, monkeypatch):
    monkeypatch.setenv("GRADCC_SIM_ORDER", "reverse" if list(CASES).index(name) % 2 else "forward")
    check_model(CASES[name](), flags=(*SIMULATOR, "--precision", "fp32"))


TABLE = """
from torch import nn, optim
model = nn.Sequential(nn.Linear(4, 9), nn.BatchNorm1d(9), nn.Tanh(), nn.Linear(9, 1), nn.Flatten(0))
criterion = nn.MSELoss()
optimizer = optim.SGD(model.parameters(), lr=0.05)
scheduler = optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", factor=0.5, patience=0)
epochs = 4
"""
AUGMENTED = """
from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, transforms as T
pixels = T.Compose([T.RandomCrop(6, padding=1), T.RandomHorizontalFlip(), T.ToTensor()])
train_loader = DataLoader(datasets.MNIST("data", train=True, transform=pixels), 4, shuffle=True)
model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(64, 7))
optimizer = optim.SGD(model.parameters(), lr=0.05)
epochs, accumulate_steps = 2, 2
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize("source", [TABLE, AUGMENTED], ids=["table", "augmented"])
def test_other_data_trains_as_on_the_cpu_and_profiling_changes_no_bit(source):
    case = Case(source, (1, 6, 6), 46)
    case.write()
    rows = torch.rand(100, 5, generator=case.generator).tolist()
    Path("table.csv").write_text("a,b,c,d,y\n" + "\n".join(str(row)[1:-1] for row in rows))
    shape, data = (
        ("4", ["table.csv", "--label", "y", "--holdout", 0.2])
        if source == TABLE
        else ("1x6x6", ["data"])
    )
    for name, flags in (("cpu", ()), ("gpu", (*SIMULATOR, "--precision", "fp32"))):
        execute(os.environ["GRADCC"], "build", "model.py", "--input", shape, "-o", name, *flags)

    def train(program, out, *options):
        done = execute(program, "--data", *data, "--out", out, "--log-every", 1, *options)
        return Run(Path(out)), done.stdout + done.stderr

    (wanted, _), (found, _) = train("./cpu", "a"), train("./gpu", "b")
    for key in ("loss", "lr"):
        assert found.column("step", key) == pytest.approx(wanted.column("step", key), rel=BOUND)
    assert source != TABLE or len(set(found.column("step", "lr"))) > 1
    assert_close("weights", found.weights(), wanted.weights())
    profiled, printed = train("./gpu", "c", "--profile")
    assert_same_bits(profiled.weights(), found.weights())
    assert "kernel2_" in printed
    print(printed)
