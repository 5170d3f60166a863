"""The files in models/, with dropout and shuffling off."""

import re
from pathlib import Path

import pytest
import torch

from case import Case
from compare import check_parity
from oracle import Oracle

MODELS = Path(__file__).parents[2] / "models"

# name: (data set, batch size, --lr). At some files' own rates, a few steps move a weight by so few
# float32 roundings that PyTorch's float32 would miss the bound too.
TUTORIALS = {
    "fashion_linear": ("FashionMNIST", 64, None),
    "mnist_mlp": ("MNIST", 256, None),
    "mnist_deep_mlp": ("MNIST", 64, 1.0),
    "mnist_cnn": ("MNIST", 50, 1e-3),
}


def tutorial_case(name, samples, test_samples, batch=None):
    source = (MODELS / f"{name}.py").read_text()
    source = re.sub(r"(shuffle|download)=True", r"\1=False", source)
    source = re.sub(r"(nn\.Dropout(2d)?)\([0-9.]+\)", r"\1(0.0)", source)
    settings = {"epochs": "1"}
    if batch:
        settings |= dict.fromkeys(re.findall(r"^(\w*batch_size) =", source, re.M), str(batch))
    return Case(source, (1, 28, 28), samples, 10, test_samples, TUTORIALS[name][0], settings)


@pytest.mark.parametrize("name", TUTORIALS)
def test_tutorial(name, fuse):
    _, batch, lr = TUTORIALS[name]
    case = tutorial_case(name, samples=2 * batch + 7, test_samples=batch + 3)
    program = check_parity(case, fuse, lr=lr)
    found, wanted = program.train("--steps", 0).weights(), Oracle(case).weights()
    torch.testing.assert_close(found, wanted, rtol=1e-6, atol=1e-7, check_dtype=False)
