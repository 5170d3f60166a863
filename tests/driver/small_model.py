"""The model that the driver's tests compile."""

import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

width = 16
epochs = 3
root = "data"
download = True


class Net(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(784, width)
        self.head = nn.Linear(width, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(torch.relu(self.hidden(x.flatten(1))))


pixels = transforms.ToTensor()
train_loader = DataLoader(datasets.MNIST(root, True, pixels, download=download), 20, shuffle=True)
test_loader = DataLoader(datasets.MNIST(root, False, pixels, download=download), 50)
model = Net(width)
optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
