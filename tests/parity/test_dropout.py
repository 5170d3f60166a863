"""Dropout's masks are gradcc's own, so these tests read them back and hand them to PyTorch.

Each sample lights an input of its own. Under plain SGD, column i of the first weight then moves
just where sample i's backward mask let a gradient through.
"""

import pytest
import torch

from case import Case, model_file, module
from compare import check_outputs, check_training
from oracle import Oracle
from program import Program, save_weights

BATCH, SAMPLES, UNITS, RATE = 64, 128, 45, 0.3

# name: (input shape, layers, forward)
MODELS = {
    "dropout": (
        (1, 8, 16),
        f"""
        self.first = nn.Linear({SAMPLES}, {UNITS})
        self.drop = nn.Dropout({RATE})
        self.head = nn.Linear({UNITS}, 7)
        """,
        "return self.head(self.drop(F.relu(self.first(x.flatten(1)))))",
    ),
    "dropout2d": (
        (SAMPLES, 4, 6),
        f"""
        self.first = nn.Conv2d({SAMPLES}, {UNITS}, 1)
        self.drop = nn.Dropout2d({RATE})
        self.head = nn.Linear({UNITS * 6}, 7)
        """,
        "return self.head(self.drop(F.max_pool2d(F.relu(self.first(x)), 2)).flatten(1))",
    ),
}


def kept(after, before):
    """[sample, unit]: whether the unit's gradient came through."""
    return (after["first.weight"] != before["first.weight"]).flatten(1).T


def assert_independent(mask, other):
    both = (mask & other).float().mean().item()
    assert both == pytest.approx((1 - RATE) ** 2, abs=4 * 0.5 / mask.numel() ** 0.5)


@pytest.mark.parametrize("name", MODELS)
def test_masks(name, fuse):
    shape, layers, forward = MODELS[name]
    source = model_file(module(layers, forward), BATCH, "optim.SGD(model.parameters(), lr=lr)")
    case = Case(source, shape, SAMPLES, settings={"pixels": "transforms.ToTensor()"})
    inputs = case.train.images.view(SAMPLES, -1, SAMPLES)
    inputs.clamp_(min=128).mul_(torch.eye(SAMPLES, dtype=torch.uint8).unsqueeze(1))
    program, oracle = Program(case, fuse), Oracle(case)
    oracle.model.first.weight.data.zero_()  # so that no update is too small to show
    oracle.model.first.bias.data.abs_().add_(0.25)  # so that the ReLU blocks nothing
    start = oracle.weights()
    options = ("--weights", save_weights(start))
    check_outputs(program, oracle)

    run = program.train(*options, "--threads", 1)
    mask = kept(run.weights(), start)
    assert mask.float().mean().item() == pytest.approx(1 - RATE, abs=0.025)
    assert_independent(mask[:BATCH], mask[BATCH:])  # steps
    assert_independent(mask[0::2], mask[1::2])  # samples
    assert_independent(mask[:, 0:-1:2], mask[:, 1::2])  # units
    longer = program.train(*options, "--threads", 1, "--epochs", 2)
    assert_independent(mask, kept(longer.weights(), run.weights()))
    assert_independent(mask, kept(program.train(*options, "--seed", 1).weights(), start))
    assert mask.equal(kept(program.train(*options, "--threads", 3).weights(), start))

    # The losses agree only if the forward pass used the same mask, and scaled by 1 / (1 - p).
    masks = iter(mask.split(BATCH))

    def replay(_module, inputs, _output):
        (x,) = inputs
        return x * next(masks).reshape(x.shape[:2] + (1,) * (x.dim() - 2)) / (1 - RATE)

    oracle.model.drop.register_forward_hook(replay)
    check_training(run, oracle.train(redraw=False))
