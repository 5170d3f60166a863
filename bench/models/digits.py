"""The data that the models in this folder share."""

import torch
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


def loader(batch_size: int) -> DataLoader[tuple[torch.Tensor, int]]:
    data = datasets.MNIST("data", train=True, transform=transforms.ToTensor(), download=True)
    return DataLoader(data, batch_size, shuffle=True)
