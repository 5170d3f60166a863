"""The model of the stored checkpoint. It must not change."""

from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

epochs = 2
train_set = datasets.MNIST("data", train=True, transform=transforms.ToTensor())
train_loader = DataLoader(train_set, 7, shuffle=True)
model = nn.Sequential(
    nn.Conv2d(1, 3, 4, stride=4),
    nn.ReLU(),
    nn.Dropout2d(0.2),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Dropout(0.3),
    nn.Linear(27, 3),
)
optimizer = optim.Adam(model.parameters(), lr=0.05)
scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(train_loader))
scheduler_interval = "step"
