"""Attention over channels and over pixels."""

import torch
import torch.nn.functional as F
from torch import nn


class ChannelGate(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.pools = nn.ModuleList([nn.AdaptiveAvgPool2d(1), nn.AdaptiveMaxPool2d(1)])
        self.mlp = nn.Sequential(nn.Linear(channels, 4), nn.Mish(), nn.Linear(4, channels))

    def forward(self, x):
        b, c, _, _ = x.size()
        gate = sum(self.mlp(pool(x).view(b, c)) for pool in self.pools)
        return x * F.sigmoid(gate).view(b, c, 1, 1).expand_as(x)


class SpatialGate(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 5, padding=2, bias=False)

    def forward(self, x):
        greatest, _ = torch.max(x, dim=1, keepdim=True)
        return x * self.conv(torch.cat((torch.mean(x, 1).unsqueeze(1), greatest), 1)).sigmoid()


model = nn.Sequential(nn.Conv2d(3, 9, 3, 2), ChannelGate(9), SpatialGate(), nn.Flatten())
model.add_module("head", nn.Linear(9 * 49, 7))
