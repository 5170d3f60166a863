"""Parallel branches in a ModuleDict, with biases before BatchNorm."""

import torch
import torch.nn.functional as F
from torch import nn


def unit(inputs, outputs, **options):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, **options), nn.BatchNorm2d(outputs, eps=0.001), nn.ReLU(True)
    )


class Inception(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.branches = nn.ModuleDict({"point": unit(inputs, 3, kernel_size=1)})
        self.branches["cross"] = nn.Sequential(
            unit(inputs, 2, kernel_size=(1, 5), padding=(0, 2)),
            unit(2, 5, kernel_size=(5, 1), padding="same"),
        )
        self.pooled = nn.Conv2d(inputs, 2, 1)
        self.head = nn.Linear(10, 7)

    def forward(self, x):
        outputs = [branch(x) for _, branch in self.branches.items()]
        outputs.append(self.pooled(F.avg_pool2d(x, kernel_size=3, stride=1, padding=1)))
        return self.head(torch.cat(outputs, 1).mean([2, 3]))


model = nn.Sequential(nn.Conv2d(3, 6, 4, 3), Inception(6))
