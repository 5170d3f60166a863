"""Maxout and a highway layer, from bare parameters."""

import math

import torch
import torch.nn.functional as F
from torch import nn


class Highway(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weights = nn.ParameterDict(
            {name: nn.Parameter(torch.Tensor(width, width)) for name in ("plain", "gate")}
        )
        self.bias = nn.Parameter(torch.full((width,), -1.0))
        self.reset_parameters()

    def reset_parameters(self):
        for weight in self.weights.values():
            weight.data.uniform_(-1 / math.sqrt(weight.size(1)), 1 / math.sqrt(weight.size(1)))

    def forward(self, x):
        gate = torch.sigmoid(torch.addmm(self.bias, x, self.weights["gate"]))
        return gate * F.softsign(x.mm(self.weights["plain"])) + (1 - gate) * x


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.pieces = nn.Linear(768, 7 * 3)
        self.highway = Highway(7)

    def forward(self, x):
        x = self.pieces(x.view(len(x), -1)).view(-1, 7, 3).max(-1).values
        return self.highway(self.highway(x))


model = Net()
