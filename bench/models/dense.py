"""No ReLU, so no zeros to skip after the first layer."""

from torch import nn, optim

from digits import loader

batch_size = 200
train_loader = loader(batch_size)
test_loader = loader(batch_size, train=False)
model = nn.Sequential(
    nn.Flatten(),
    nn.Linear(784, 333),
    nn.Linear(333, 777),
    nn.Linear(777, 555),
    nn.Linear(555, 10),
)
optimizer = optim.SGD(model.parameters(), lr=0.01)
