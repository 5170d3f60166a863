"""What the scripts in other styles share."""

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

torch.manual_seed(3)


def make_loader(train, batch_size=8, **options):
    return DataLoader(datasets.MNIST("data", train, transforms.ToTensor()), batch_size, **options)


def make_net(outputs=10):
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 12), nn.ReLU(), nn.Linear(12, outputs))


class Meter:
    def __init__(self):
        self.sum = self.count = self.average = 0

    def update(self, value, weight=1):
        self.sum += value * weight
        self.count += weight
        self.average = self.sum / self.count
