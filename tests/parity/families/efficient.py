"""An inverted bottleneck with a learnt swish, which normalises its own input."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn


@dataclass
class Config:
    width: int = 6
    expansion: float = 1.5


class Swish(nn.Module):
    def __init__(self):
        super().__init__()
        self.beta = nn.Parameter(torch.tensor(1.0))

    def forward(self, x):
        return x * torch.sigmoid(self.beta * x)


class MBConv(nn.Module):
    def __init__(self, config):
        super().__init__()
        wide = int(config.width * config.expansion)
        self.register_buffer("mean", torch.tensor([0.1, 0.2, 0.3]).view(1, 3, 1, 1), False)
        self.deviation = torch.Tensor([1, 2, 3]).reshape(-1, 1, 1)
        self.expand = nn.Sequential(
            nn.Conv2d(3, wide, 1, bias=False), nn.BatchNorm2d(wide), Swish()
        )
        self.spatial = nn.Sequential(
            nn.ZeroPad2d((1, 2, 1, 2)), nn.Conv2d(wide, wide, 5, 2, groups=wide)
        )
        self.attention = nn.Conv1d(1, 1, 3, padding=1, bias=False)
        self.project = nn.Conv2d(wide, 7, 1)

    def forward(self, x):
        x = self.spatial(self.expand((x - self.mean) / self.deviation.to(x.device)))
        gate = self.attention(F.adaptive_avg_pool2d(x, 1).squeeze(-1).transpose(-1, -2))
        x = x * F.hardsigmoid(gate.transpose(-1, -2).unsqueeze(-1))
        return F.adaptive_avg_pool2d(self.project(x), (1, 1)).squeeze(3).squeeze(2)


model = MBConv(Config())
