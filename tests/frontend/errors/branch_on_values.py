# Control flow that depends on the data.
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fc = nn.Linear(784, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if x > 0:
            x = -x
        return self.fc(x.flatten(1))


model = Net()
