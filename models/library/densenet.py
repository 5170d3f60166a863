"""DenseNet-BC (Huang et al., 2016)."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ._pretrained import WeightsEnum, builder, published


def _add_unit(owner: nn.Module, suffix: str, inputs: int, outputs: int, kernel: int) -> None:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    owner.add_module("norm" + suffix, nn.BatchNorm2d(inputs))
    owner.add_module("relu" + suffix, nn.ReLU(inplace=True))
    owner.add_module("conv" + suffix, conv)


class _DenseLayer(nn.Sequential):
    def __init__(
        self,
        num_input_features: int,
        growth_rate: int,
        bn_size: int,
        drop_rate: float,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        if memory_efficient:
            raise ValueError("memory_efficient is not supported; leave it out")
        _add_unit(self, "1", num_input_features, bn_size * growth_rate, 1)
        _add_unit(self, "2", bn_size * growth_rate, growth_rate, 3)
        self.drop_rate = drop_rate

    def forward(self, input: Tensor | list[Tensor]) -> Tensor:
        grown = super().forward(torch.cat(input, 1) if isinstance(input, list) else input)
        return F.dropout(grown, self.drop_rate, self.training) if self.drop_rate else grown


class _DenseBlock(nn.Module):
    def __init__(
        self,
        num_layers: int,
        num_input_features: int,
        bn_size: int,
        growth_rate: int,
        drop_rate: float,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        for at in range(num_layers):
            inputs = num_input_features + at * growth_rate
            layer = _DenseLayer(inputs, growth_rate, bn_size, drop_rate, memory_efficient)
            self.add_module(f"denselayer{at + 1}", layer)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.children():
            x = torch.cat([x, layer(x)], dim=1)
        return x


class _Transition(nn.Sequential):
    def __init__(self, num_input_features: int, num_output_features: int) -> None:
        super().__init__()
        _add_unit(self, "", num_input_features, num_output_features, 1)
        self.pool = nn.AvgPool2d(2)


class DenseNet(nn.Module):
    def __init__(
        self,
        growth_rate: int = 32,
        block_config: tuple[int, ...] = (6, 12, 24, 16),
        num_init_features: int = 64,
        bn_size: int = 4,
        drop_rate: float = 0,
        num_classes: int = 1000,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        channels = num_init_features
        self.features = nn.Sequential()
        add = self.features.add_module
        add("conv0", nn.Conv2d(3, channels, 7, stride=2, padding=3, bias=False))
        add("norm0", nn.BatchNorm2d(channels))
        add("relu0", nn.ReLU(inplace=True))
        add("pool0", nn.MaxPool2d(3, stride=2, padding=1))
        for number, depth in enumerate(block_config, 1):
            block = _DenseBlock(depth, channels, bn_size, growth_rate, drop_rate, memory_efficient)
            add(f"denseblock{number}", block)
            channels += depth * growth_rate
            if number < len(block_config):
                add(f"transition{number}", _Transition(channels, channels // 2))
                channels //= 2
        add("norm5", nn.BatchNorm2d(channels))
        self.classifier = nn.Linear(channels, num_classes)
        nn.init.zeros_(self.classifier.bias)
        for module in self.features.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(F.adaptive_avg_pool2d(F.relu(self.features(x)), 1).flatten(1))


def _undotted(key: str) -> str:
    """The published files date from when a layer could be named "norm.1"."""
    return key.replace(".1.", "1.").replace(".2.", "2.")


DenseNet121_Weights = WeightsEnum(published("densenet121-a639ec97"))
DenseNet161_Weights = WeightsEnum(published("densenet161-8d451a50"))
DenseNet169_Weights = WeightsEnum(published("densenet169-b2777c0a"))
DenseNet201_Weights = WeightsEnum(published("densenet201-c1103571"))

densenet121 = builder(
    "densenet121", DenseNet121_Weights, partial(DenseNet, 32, (6, 12, 24, 16), 64), rename=_undotted
)
densenet161 = builder(
    "densenet161", DenseNet161_Weights, partial(DenseNet, 48, (6, 12, 36, 24), 96), rename=_undotted
)
densenet169 = builder(
    "densenet169", DenseNet169_Weights, partial(DenseNet, 32, (6, 12, 32, 32), 64), rename=_undotted
)
densenet201 = builder(
    "densenet201", DenseNet201_Weights, partial(DenseNet, 32, (6, 12, 48, 32), 64), rename=_undotted
)
