"""Wide layers and a large batch."""

from torch import nn, optim

from digits import loader

batch_size = 1024
train_loader = loader(batch_size)
test_loader = loader(batch_size, train=False)
model = nn.Sequential(
    nn.Flatten(),
    nn.Linear(784, 2048),
    nn.ReLU(),
    nn.Linear(2048, 1000),
    nn.ReLU(),
    nn.Linear(1000, 10),
)
optimizer = optim.Adam(model.parameters())
