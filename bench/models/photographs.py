"""One of torchvision's networks, or one below, on colour images: `--set model=...` chooses."""

from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms

batch_size = 32


def frozen(backbone: nn.Module) -> nn.Module:
    for parameter in backbone.parameters():
        parameter.requires_grad = False
    backbone.fc = nn.Linear(512, 10)
    return backbone


def plain(kernel: int, *widths: int) -> nn.Module:
    """For 32x32 images."""
    layers: list[nn.Module] = []
    for inputs, outputs in zip((3, *widths[:-1]), widths, strict=True):
        layers += [
            nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2),
            nn.ReLU(),
            nn.MaxPool2d(2),
        ]
    return nn.Sequential(
        *layers, nn.Flatten(), nn.Linear(widths[-1] * (32 >> len(widths)) ** 2, 10)
    )


def perceptron(width: int) -> nn.Module:
    """For 32x32 images."""
    hidden = [nn.Linear(3072, width), nn.GELU(), nn.Linear(width, width), nn.GELU()]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(width, 10))


normalise = transforms.Compose(
    [transforms.ToTensor(), transforms.Normalize((0.5, 0.4, 0.4), (0.3, 0.2, 0.3))]
)
train_loader = DataLoader(datasets.CIFAR10("data", transform=normalise), batch_size, shuffle=True)
test_loader = DataLoader(datasets.CIFAR10("data", False, transform=normalise), batch_size)
model = models.resnet18(num_classes=10)
optimizer = optim.SGD([p for p in model.parameters() if p.requires_grad], lr=1e-3, momentum=0.9)
