"""A residual network for CIFAR, whose shortcuts skip pixels and pad channels."""

import torch
import torch.nn.functional as F
from torch import nn


class Lambda(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Block(nn.Module):
    def __init__(self, inputs, planes, stride):
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, planes, 3, stride, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(planes)
        self.conv2 = nn.Conv2d(planes, planes, 3, padding=1, bias=False)
        self.shortcut = nn.Sequential()
        if stride != 1:
            added = planes // 4
            self.shortcut = Lambda(lambda x: F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, added, added)))

    def forward(self, x):
        out = self.conv1(F.relu(self.bn1(x)))
        out = self.conv2(F.relu(self.bn2(out), inplace=True))
        out += self.shortcut(x)
        return out


def initialise(layer):
    if layer.__class__.__name__.find("Conv") != -1:
        fan_out = layer.kernel_size[0] * layer.kernel_size[1] * layer.out_channels
        layer.weight.data.normal_(0, (2 / fan_out) ** 0.5)
    elif isinstance(layer, nn.BatchNorm2d):
        torch.nn.init.normal_(layer.weight.data, 1.0, 0.02)
        layer.bias.data.fill_(0.1)


model = nn.Sequential(
    nn.Conv2d(3, 4, 3, 2, 1),
    Block(4, 4, 1),
    Block(4, 8, 2),
    Lambda(lambda x: F.avg_pool2d(x, x.size()[3]).view(x.size(0), -1)),
    nn.Linear(8, 7),
).apply(initialise)
