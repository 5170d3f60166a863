"""VGG (Simonyan and Zisserman, 2014)."""

from functools import partial
from typing import Any

from torch import Tensor, nn

from ._blocks import Layer, draw_weights
from ._pretrained import WeightsEnum, builder, published


def _plan(*depths: int) -> list[int | str]:
    """Each convolution's channels, with "M" for a pool."""
    plan: list[int | str] = []
    for channels, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
        plan += [channels] * depth + ["M"]
    return plan


cfgs = {
    "A": _plan(1, 1, 2, 2, 2),
    "B": _plan(2, 2, 2, 2, 2),
    "D": _plan(2, 2, 3, 3, 3),
    "E": _plan(2, 2, 4, 4, 4),
}


def make_layers(cfg: list[int | str], batch_norm: bool = False) -> nn.Sequential:
    features, inputs = nn.Sequential(), 3
    for outputs in cfg:
        if isinstance(outputs, str):
            features.append(nn.MaxPool2d(2))
            continue
        features.append(nn.Conv2d(inputs, outputs, 3, padding=1))
        if batch_norm:
            features.append(nn.BatchNorm2d(outputs))
        features.append(nn.ReLU(inplace=True))
        inputs = outputs
    return features


class VGG(nn.Module):
    def __init__(
        self,
        features: nn.Module,
        num_classes: int = 1000,
        init_weights: bool = True,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.features = features
        self.avgpool = nn.AdaptiveAvgPool2d(7)
        self.classifier = nn.Sequential()
        for width in (512 * 7 * 7, 4096):
            self.classifier.extend([nn.Linear(width, 4096), nn.ReLU(True), nn.Dropout(dropout)])
        self.classifier.append(nn.Linear(4096, num_classes))
        if init_weights:
            draw_weights(self)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def _makers(plan: str, batch_norm: bool) -> tuple[Layer, Layer]:
    def make(**options: Any) -> VGG:
        return VGG(make_layers(cfgs[plan], batch_norm), **options)

    return make, partial(make, init_weights=False)


VGG11_Weights = WeightsEnum(published("vgg11-8a719046"))
VGG11_BN_Weights = WeightsEnum(published("vgg11_bn-6002323d"))
VGG13_Weights = WeightsEnum(published("vgg13-19584684"))
VGG13_BN_Weights = WeightsEnum(published("vgg13_bn-abd245e5"))
VGG16_Weights = WeightsEnum(published("vgg16-397923af"))
VGG16_BN_Weights = WeightsEnum(published("vgg16_bn-6c64b313"))
VGG19_Weights = WeightsEnum(published("vgg19-dcbb9e9d"))
VGG19_BN_Weights = WeightsEnum(published("vgg19_bn-c79401a0"))

vgg11 = builder("vgg11", VGG11_Weights, *_makers("A", False))
vgg11_bn = builder("vgg11_bn", VGG11_BN_Weights, *_makers("A", True))
vgg13 = builder("vgg13", VGG13_Weights, *_makers("B", False))
vgg13_bn = builder("vgg13_bn", VGG13_BN_Weights, *_makers("B", True))
vgg16 = builder("vgg16", VGG16_Weights, *_makers("D", False))
vgg16_bn = builder("vgg16_bn", VGG16_BN_Weights, *_makers("D", True))
vgg19 = builder("vgg19", VGG19_Weights, *_makers("E", False))
vgg19_bn = builder("vgg19_bn", VGG19_BN_Weights, *_makers("E", True))
