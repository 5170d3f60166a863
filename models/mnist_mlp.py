"""One hidden layer on MNIST, with Kaiming initialisation."""

import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

batch_size = 256
epochs = 10


class MLP(nn.Module):
    def __init__(self, hidden: int = 256) -> None:
        super().__init__()
        self.lin_1 = nn.Linear(784, hidden)
        self.lin_2 = nn.Linear(hidden, 10)
        for layer in (self.lin_1, self.lin_2):
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.lin_2(F.relu(self.lin_1(x.flatten(1))))


transform = transforms.ToTensor()
train_set = datasets.MNIST("data", train=True, transform=transform, download=True)
test_set = datasets.MNIST("data", train=False, transform=transform, download=True)
train_loader = DataLoader(train_set, batch_size, shuffle=True)
test_loader = DataLoader(test_set, batch_size)

model = MLP()
criterion = nn.CrossEntropyLoss()
optimizer = optim.Adam(model.parameters(), lr=1e-3)
