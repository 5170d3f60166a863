"""Dilated, gated convolutions along one axis."""

import torch
import torch.nn.functional as F
from torch import nn


class Causal(nn.Conv1d):
    def forward(self, x):
        return super().forward(F.pad(x, (self.dilation[0] * (self.kernel_size[0] - 1), 0)))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv1d(3, 5, 9, stride=8), nn.BatchNorm1d(5), nn.MaxPool1d(2))
        self.gated = nn.ModuleList(Causal(5, 10, 2, dilation=2**level) for level in range(2))
        self.head = nn.Linear(5, 7)

    def forward(self, x):
        x = self.stem(x.flatten(start_dim=2))
        for layer in self.gated:
            value, gate = torch.split(layer(x), 5, dim=1)
            x = x + torch.tanh(value) * torch.sigmoid(gate)
        return self.head(F.adaptive_avg_pool1d(x, 1).squeeze(-1))


model = Net()
