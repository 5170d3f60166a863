"""Strided convolutions with odd channel counts, and no pool."""

from torch import nn, optim

from digits import loader

batch_size = 100
train_loader = loader(batch_size)
test_loader = loader(batch_size, train=False)
model = nn.Sequential(
    nn.Conv2d(1, 23, 7, stride=2, padding=3),
    nn.ReLU(),
    nn.Conv2d(23, 45, 5, stride=2, padding=2),
    nn.ReLU(),
    nn.Conv2d(45, 77, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.Conv2d(77, 50, 1),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(800, 10),
)
optimizer = optim.AdamW(model.parameters())
