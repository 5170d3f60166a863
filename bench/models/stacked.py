"""Pairs of padded 3x3 convolutions, as in VGG."""

from torch import nn, optim

from digits import loader

batch_size = 32
train_loader = loader(batch_size)
test_loader = loader(batch_size, train=False)
model = nn.Sequential(
    nn.Conv2d(1, 32, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(32, 32, 3, padding=1),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(32, 96, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(96, 96, 3, padding=1),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(96, 192, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(192, 192, 3, padding=1),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(1728, 10),
)
optimizer = optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
