"""One of torchvision's networks, or one below, on colour images: `--set model=...` chooses."""

from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms

batch_size = 32


def frozen(backbone: nn.Module, features: int) -> nn.Module:
    for parameter in backbone.parameters():
        parameter.requires_grad = False
    backbone.fc = nn.Linear(features, 10)
    return backbone


def head(channels: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10)]


def normalised(inputs: int, outputs: int, kernel: int, stride: int, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


def all_convolutional(*widths: int) -> nn.Module:
    """Strides in the place of pools."""
    layers = []
    for inputs, outputs in zip((3, *widths[:-1]), widths, strict=True):
        layers += [normalised(inputs, outputs, 3, 1), normalised(outputs, outputs, 3, 2)]
    return nn.Sequential(*layers, *head(widths[-1]))


def separable(*widths: int) -> nn.Module:
    layers = [normalised(3, widths[0], 3, 1)]
    for inputs, outputs in zip(widths, widths[1:], strict=False):
        layers += [normalised(inputs, inputs, 5, 2, inputs), normalised(inputs, outputs, 1, 1)]
    return nn.Sequential(*layers, *head(widths[-1]))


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


def perceptron(activation: type[nn.Module], *widths: int) -> nn.Module:
    """For 32x32 images."""
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in zip((3072, *widths[:-1]), widths, strict=True):
        layers += [nn.Linear(inputs, outputs), activation()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 10))


normalise = transforms.Compose(
    [transforms.ToTensor(), transforms.Normalize((0.5, 0.4, 0.4), (0.3, 0.2, 0.3))]
)
train_loader = DataLoader(datasets.CIFAR10("data", transform=normalise), batch_size, shuffle=True)
test_loader = DataLoader(datasets.CIFAR10("data", False, transform=normalise), batch_size)
model = models.resnet18(num_classes=10)
optimizer = optim.SGD([p for p in model.parameters() if p.requires_grad], lr=1e-3, momentum=0.9)
