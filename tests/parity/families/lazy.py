"""Layers that take their sizes from their first input."""

from torch import nn

model = nn.Sequential(
    nn.LazyConv2d(5, kernel_size=3, stride=2),
    nn.LazyBatchNorm2d(),
    nn.SiLU(),
    nn.AvgPool2d(kernel_size=2, stride=2),
    nn.Flatten(),
    nn.LazyLinear(7),
)
