"""The data that the models in this folder share."""

import torch
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def loader(batch_size: int, train: bool = True) -> DataLoader[tuple[torch.Tensor, int]]:
    data = datasets.MNIST("data", train=train, transform=transforms.ToTensor(), download=True)
    return DataLoader(data, batch_size, shuffle=train)
