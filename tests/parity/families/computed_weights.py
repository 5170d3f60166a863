"""Convolutions whose weights are standardised or masked in every step."""

import torch
import torch.nn.functional as F
from torch import nn


class Standardised(nn.Conv2d):
    def forward(self, x):
        w = self.weight
        spread = torch.var(w, dim=[1, 2, 3], keepdim=True, unbiased=False)
        w = (w - w.mean(dim=[1, 2, 3], keepdim=True)) / torch.sqrt(spread + 1e-5)
        return F.conv2d(x, w, self.bias, self.stride, self.padding, self.dilation, self.groups)


class Masked(nn.Conv2d):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        mask = torch.ones_like(self.weight)
        mask[:, :, 2:] = 0
        self.register_buffer("mask", mask)

    def forward(self, x):
        return self._conv_forward(x, self.weight * self.mask, self.bias)


model = nn.Sequential(
    Standardised(3, 8, 3, 2), nn.GroupNorm(2, 8), nn.ReLU(), Masked(8, 4, 3), nn.Flatten()
)
model.append(nn.Linear(100, 7))
