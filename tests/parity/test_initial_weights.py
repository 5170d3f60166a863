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


def test_tensors_made_copied_and_scaled():
    layers = """
        self.conv = nn.Conv2d(1, 5, (3, 2))
        self.fc, self.head = nn.Linear(80, 9), nn.Linear(9, 7)
        drawn = torch.randn(7, 9)
        self.twin = nn.Linear(9, 7)
        self.head.weight.data = (1 - drawn) / 4
        self.twin.weight.data.copy_(self.head.weight).mul_(3).add_(1)
        self.twin.bias = nn.Parameter(self.head.bias.clone())
        self.head.bias.data *= -2
        nn.init.orthogonal_(self.fc.weight, gain=2)
        self.fc.bias.data.copy_(torch.arange(9) / 7)
        self.same, self.up = nn.Conv2d(4, 6, 3, groups=2), nn.ConvTranspose2d(3, 2, (1, 4))
        nn.init.dirac_(self.same.weight, 2)
        self.wide = nn.Parameter(nn.init.eye_(torch.empty(3, 5)))
        self.noise = nn.Parameter(torch.empty(4, 6).normal_(std=0.1).view(2, 12))
        self.other = nn.Parameter(torch.normal(1, 2, size=(20,)))
        self.cut = nn.Parameter(nn.init.trunc_normal_(torch.zeros(40), 0, 1, -0.5, 1))
        self.register_buffer("order", torch.tensor([[2, 0], [1, 3]]).t())
        self.register_buffer("rates", torch.tensor([r.item() for r in torch.linspace(0, 0.3, 4)]))
        self.register_buffer("unsaved", torch.ones(3), persistent=False)
        self.rates = self.rates * 2
    """
    case = Case(model_file(module(layers, FORWARD), 4), SHAPE, 4)
    found, wanted = Program(case).train("--steps", 0).weights(), Oracle(case).weights()
    torch.testing.assert_close(found, wanted, rtol=1e-5, atol=1e-5, check_dtype=False)
    assert found["order"].dtype == torch.int64
