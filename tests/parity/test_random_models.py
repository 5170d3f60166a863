"""Seeded random model files give PyTorch's results, fused and unfused."""

import random

import pytest
import torch

from case import IMPORTS, Case, model_file, module
from compare import check_model

SMOOTH = ["torch.tanh", "F.gelu", "F.silu", "F.softplus", "F.elu", "F.mish", "torch.sigmoid"]


class Writer:
    """Adds one statement at a time, and runs it to learn its shape."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shape = (self.random.choice([1, 3]), *self.random.choices(range(7, 14), k=2))
        self.names = {"self": torch.nn.Module(), "x": torch.zeros(2, *self.shape)}
        exec(IMPORTS, self.names)
        self.layers, self.lines, self.values = [], [], ["x"]

    def layer(self, text):
        name = f"self.m{len(self.layers)}"
        self.layers.append(f"{name} = nn.{text}")
        exec(self.layers[-1], self.names)
        return name

    def sizes(self, value):
        return tuple(eval(value, self.names).shape[1:])

    def convolution(self, x, channels):
        pick = self.random.choice
        groups = pick([1, 1, channels, 2 - channels % 2])
        outputs = groups * pick([1, 2] if groups > 2 else [3, 8, 17])
        size = pick([1, 3, 3, 5, (2, 3)])
        options = pick(["padding='same'", "padding='same', dilation=2", "stride=2, padding=2"])
        bias = pick([True, False])
        text = f"Conv2d({channels}, {outputs}, {size}, {options}, groups={groups}, bias={bias})"
        return f"{self.layer(text)}({x})"

    def norm(self, x, channels):
        kinds = [f"BatchNorm2d({channels})"] * 2 + [f"GroupNorm(1, {channels})"]
        return f"{self.random.choice(SMOOTH)}({self.layer(self.random.choice(kinds))}({x}))"

    def activation(self, x, channels):
        return f"{self.random.choice([*SMOOTH, 'F.relu', 'F.relu'])}({x})"

    def pool(self, x, channels):
        kind = self.random.choice(["max", "avg"])
        return f"F.{kind}_pool2d({x}, {self.random.choice(['2, 2, 1', '3, 2, 1', '3, 1, 1'])})"

    def merge(self, x, channels):
        other = self.random.choice(self.values)
        if self.sizes(other)[1:] != self.sizes(x)[1:]:
            other = f"F.adaptive_avg_pool2d({other}, {self.sizes(x)[1:]})"
        if self.sizes(other) == self.sizes(x):
            return self.random.choice([f"{x} + {other}", f"{x} * {other}.tanh()"])
        return f"torch.cat([{x}, {other}], 1)"

    def gate(self, x, channels):
        axes = self.random.choice(["(2, 3)", "1", "3"])
        return f"{x} * {x}.mean({axes}, keepdim=True).sigmoid()"

    def rearrange(self, x, channels):
        forms = ["{}.transpose(2, 3)", "{}[:, ::2]", "F.pad({}, (1, 0, 0, 2))", "{}.roll(1, 1)"]
        return self.random.choice(forms).format(x)

    def across(self, x, channels):
        linear = self.layer(f"Linear({channels}, {self.random.choice([2, 9, 16])})")
        return f"{linear}({x}.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)"

    def add(self, kind):
        x, name = self.values[-1], f"v{len(self.values)}"
        self.lines.append(f"{name} = {kind(x, self.sizes(x)[0])}")
        exec(self.lines[-1], self.names)
        self.values.append(name)

    def case(self):
        kinds = [self.convolution, self.norm, self.merge] * 2
        kinds += [self.activation, self.pool, self.gate, self.rearrange, self.across]
        for kind in [self.convolution, *self.random.choices(kinds, k=7)]:
            self.add(kind)
        last = f"{self.values[-1]}.flatten(1)"
        head = self.layer(f"Linear({self.sizes(last)[0]}, 7)")
        forward = "\n".join([*self.lines, f"return {head}({last})"])
        batch = self.random.choice([3, 4, 7])
        source = model_file(module("\n".join(self.layers), forward), batch, lr=0.02)
        return Case(source, self.shape, 2 * batch + 2, test_samples=5)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=pytest.mark.exhaustive if n else ()) for n in range(6)]
)
def test_random_model(seed, fuse):
    check_model(Writer(seed).case(), fuse)
