"""LeNet-5's shape: 5x5 kernels and few channels."""

from torch import nn, optim

from digits import loader

batch_size = 128
train_loader = loader(batch_size)
test_loader = loader(batch_size, train=False)
model = nn.Sequential(
    nn.Conv2d(1, 6, 5, padding=2),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(6, 16, 5),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(400, 120),
    nn.ReLU(),
    nn.Linear(120, 84),
    nn.ReLU(),
    nn.Linear(84, 10),
)
optimizer = optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
