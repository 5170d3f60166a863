# Layers that the model does not own.
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Linear(10, 10)
        self.layers = [nn.Linear(784, 10)]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers[0](x.flatten(1)))


model = Net()
