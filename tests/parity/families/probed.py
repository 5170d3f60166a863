"""Finds its head's size by running random numbers through its convolutions."""

import torch
import torch.nn.functional as F
from torch import nn


class Net(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(3, 8, 3), nn.Conv2d(8, 5, 3)
        self.norm = nn.LocalResponseNorm(5, alpha=0.5, k=2)
        self._to_linear = None
        self.convs(torch.randn(*shape).view(-1, *shape))
        self.fc = nn.Linear(self._to_linear, 7)

    def convs(self, x):
        x = F.max_pool2d(self.norm(F.leaky_relu(self.conv1(x), 0.1)), 3, 2, ceil_mode=True)
        x = F.elu(self.conv2(x))
        if self._to_linear is None:
            self._to_linear = x[0].shape[0] * x[0].shape[1] * x[0].shape[2]
        return x

    def forward(self, x):
        return self.fc(self.convs(x).view(-1, self._to_linear))


model = Net((3, 16, 16))
