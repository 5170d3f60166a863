"""Split channels, grouped and depthwise convolutions, and a channel shuffle."""

import torch
import torch.nn.functional as F
from torch import nn


def shuffle(x: torch.Tensor, groups: int) -> torch.Tensor:
    n, c, h, w = x.shape
    return x.view(n, groups, c // groups, h, w).transpose(1, 2).contiguous().view(n, -1, h, w)


class Unit(nn.Module):
    def __init__(self, half: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.Conv2d(half, half, 1, groups=2),
            nn.Hardswish(),
            nn.Conv2d(half, half, 3, padding=1, groups=half, bias=False),
            nn.BatchNorm2d(half),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        kept, changed = x.chunk(2, dim=1)
        return shuffle(torch.cat((kept, F.relu6(self.branch(changed))), dim=1), 2)


model = nn.Sequential(nn.Conv2d(3, 12, 4, 4), Unit(6), Unit(6), nn.Flatten(), nn.Linear(192, 7))
