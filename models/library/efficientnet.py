"""EfficientNet (Tan and Le, 2019)."""

import math
from functools import partial

from torch import Tensor, nn

from ._blocks import Layer, draw_weights, round_channels
from ._ops import SqueezeExcitation, StochasticDepth, conv_unit
from ._pretrained import WeightsEnum, builder, published

# B0, from the paper's table 1: expansion, kernel, the first repeat's stride, channels, repeats.
STAGES = [
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
]


class MBConv(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        expansion: int,
        kernel: int,
        stride: int,
        norm: Layer,
        drop: float,
    ) -> None:
        super().__init__()
        wide = inputs * expansion
        self.block = nn.Sequential()
        if expansion != 1:
            self.block.append(conv_unit(inputs, wide, 1, norm, nn.SiLU))
        self.block.append(conv_unit(wide, wide, kernel, norm, nn.SiLU, stride, groups=wide))
        self.block.append(SqueezeExcitation(wide, inputs // 4, nn.SiLU))
        self.block.append(conv_unit(wide, outputs, 1, norm, None))
        self.stochastic_depth = StochasticDepth(drop, "row")
        self.out_channels = outputs
        self.use_res_connect = (stride, inputs) == (1, outputs)

    def forward(self, x: Tensor) -> Tensor:
        y = self.block(x)
        return x + self.stochastic_depth(y) if self.use_res_connect else y


class EfficientNet(nn.Module):
    def __init__(
        self,
        width: float,
        depth: float,
        *,
        dropout: float,
        stochastic_depth_prob: float = 0.2,
        num_classes: int = 1000,
        norm_layer: Layer | None = None,
    ) -> None:
        super().__init__()
        norm, inputs = norm_layer or nn.BatchNorm2d, round_channels(32 * width)
        self.features = nn.Sequential(conv_unit(3, inputs, 3, norm, nn.SiLU, stride=2))
        made, total = 0, sum(math.ceil(stage[-1] * depth) for stage in STAGES)
        for expansion, kernel, first_stride, channels, repeats in STAGES:
            stage, outputs = nn.Sequential(), round_channels(channels * width)
            for stride in [first_stride] + [1] * (math.ceil(repeats * depth) - 1):
                drop = stochastic_depth_prob * made / total
                stage.append(MBConv(inputs, outputs, expansion, kernel, stride, norm, drop))
                inputs, made = outputs, made + 1
            self.features.append(stage)
        self.features.append(conv_unit(inputs, 4 * inputs, 1, norm, nn.SiLU))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Sequential(nn.Dropout(dropout), nn.Linear(4 * inputs, num_classes))
        bound = 1 / math.sqrt(num_classes)
        draw_weights(self, lambda weight: nn.init.uniform_(weight, -bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def _scaled(width: float, depth: float, dropout: float) -> Layer:
    norm = partial(nn.BatchNorm2d, eps=1e-3, momentum=0.01) if width > 1.5 else None
    return partial(EfficientNet, width, depth, dropout=dropout, norm_layer=norm)


_bicubic = partial(published, interpolation="BICUBIC")
EfficientNet_B0_Weights = WeightsEnum(_bicubic("efficientnet_b0_rwightman-7f5810bc", 256, 224))
EfficientNet_B1_Weights = WeightsEnum(
    _bicubic("efficientnet_b1_rwightman-bac287d4", 256, 240),
    published("efficientnet_b1-c27df63c", 255, 240),
)
EfficientNet_B2_Weights = WeightsEnum(_bicubic("efficientnet_b2_rwightman-c35c1473", 288, 288))
EfficientNet_B3_Weights = WeightsEnum(_bicubic("efficientnet_b3_rwightman-b3899882", 320, 300))
EfficientNet_B4_Weights = WeightsEnum(_bicubic("efficientnet_b4_rwightman-23ab8bcd", 384, 380))
EfficientNet_B5_Weights = WeightsEnum(_bicubic("efficientnet_b5_lukemelas-1a07897c", 456, 456))
EfficientNet_B6_Weights = WeightsEnum(_bicubic("efficientnet_b6_lukemelas-24a108a5", 528, 528))
EfficientNet_B7_Weights = WeightsEnum(_bicubic("efficientnet_b7_lukemelas-c5b4e57e", 600, 600))

efficientnet_b0 = builder("efficientnet_b0", EfficientNet_B0_Weights, _scaled(1.0, 1.0, 0.2))
efficientnet_b1 = builder("efficientnet_b1", EfficientNet_B1_Weights, _scaled(1.0, 1.1, 0.2))
efficientnet_b2 = builder("efficientnet_b2", EfficientNet_B2_Weights, _scaled(1.1, 1.2, 0.3))
efficientnet_b3 = builder("efficientnet_b3", EfficientNet_B3_Weights, _scaled(1.2, 1.4, 0.3))
efficientnet_b4 = builder("efficientnet_b4", EfficientNet_B4_Weights, _scaled(1.4, 1.8, 0.4))
efficientnet_b5 = builder("efficientnet_b5", EfficientNet_B5_Weights, _scaled(1.6, 2.2, 0.4))
efficientnet_b6 = builder("efficientnet_b6", EfficientNet_B6_Weights, _scaled(1.8, 2.6, 0.5))
efficientnet_b7 = builder("efficientnet_b7", EfficientNet_B7_Weights, _scaled(2.0, 3.1, 0.5))
