"""Wide layers and a large batch."""

from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

batch_size = 1024
transform = transforms.ToTensor()
train_loader = DataLoader(datasets.MNIST("data", transform=transform), batch_size, shuffle=True)
test_loader = DataLoader(datasets.MNIST("data", False, transform=transform), batch_size)
model = nn.Sequential(
    nn.Flatten(),
    nn.Linear(784, 2048),
    nn.ReLU(),
    nn.Linear(2048, 1000),
    nn.ReLU(),
    nn.Linear(1000, 10),
)
optimizer = optim.Adam(model.parameters())
