"""A seed gives PyTorch's initial weights."""

import torch

from case import Case, model_file, module
from compare import assert_same_bits
from oracle import Oracle
from program import Program

SHAPE = (1, 6, 5)
FORWARD = "return self.head(self.fc(self.conv(x).flatten(1)))"


def test_uniform_weights_are_exact():
    layers = """
        self.conv = nn.Conv2d(1, 5, (3, 2))
        self.head = nn.Linear(9, 1000)
        self.fc = nn.Linear(80, 9, bias=False)
        self.head = nn.Linear(9, 7)
        self.a, self.b, self.c = nn.Conv2d(4, 6, 3), nn.Linear(33, 41), nn.Linear(5, 3)
        nn.init.xavier_uniform_(self.a.weight, gain=2)
        nn.init.uniform_(self.a.bias, -0.3, 0.7)
        nn.init.kaiming_uniform_(self.b.weight, a=0.2, mode="fan_out")
        nn.init.constant_(self.b.bias, 0.1)
        nn.init.ones_(self.c.weight)
        nn.init.zeros_(self.c.bias)
    """
    case = Case(model_file(module(layers, FORWARD), 4), SHAPE, 4)
    program = Program(case)
    assert_same_bits(program.train("--steps", 0).weights(), Oracle(case).weights())
    for seed in (1, 2**40 + 3, -5):
        found = program.train("--steps", 0, "--seed", seed).weights()
        assert_same_bits(found, Oracle(case, seed).weights())


def test_normal_weights_agree_to_rounding():
    layers = """
        torch.manual_seed(7)
        self.conv = nn.Conv2d(1, 5, (3, 2))
        self.fc = nn.Linear(80, 67)
        nn.init.kaiming_normal_(self.conv.weight, mode="fan_out", nonlinearity="relu")
        nn.init.normal_(self.conv.bias, 1, 0.5)
        nn.init.xavier_normal_(self.fc.weight)
        nn.init.normal_(self.fc.bias)
        self.head = nn.Linear(67, 7)
        nn.init.normal_(self.head.bias)
        torch.manual_seed(3)
        self.late = nn.Linear(4, 16)
        nn.init.normal_(self.late.bias)
    """
    case = Case(model_file(module(layers, FORWARD), 4), SHAPE, 4)
    found, wanted = Program(case).train("--steps", 0).weights(), Oracle(case).weights()
    torch.testing.assert_close(found, wanted, rtol=1e-6, atol=1e-6, check_dtype=False)
