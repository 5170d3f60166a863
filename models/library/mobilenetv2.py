"""MobileNetV2 (Sandler et al., 2018)."""

import torch.nn.functional as F
from torch import Tensor, nn

from ._blocks import Layer, draw_weights, round_channels
from ._ops import conv_unit
from ._pretrained import WeightsEnum, builder, published

# The paper's table 2: expansion, channels, repeats, and the first repeat's stride.
STAGES = [
    [1, 16, 1, 1],
    [6, 24, 2, 2],
    [6, 32, 3, 2],
    [6, 64, 4, 2],
    [6, 96, 3, 1],
    [6, 160, 3, 2],
    [6, 320, 1, 1],
]


class InvertedResidual(nn.Module):
    def __init__(
        self, inp: int, oup: int, stride: int, expand_ratio: float, norm_layer: Layer | None = None
    ) -> None:
        super().__init__()
        norm, wide = norm_layer or nn.BatchNorm2d, round(inp * expand_ratio)
        self.conv = nn.Sequential()
        if expand_ratio != 1:
            self.conv.append(conv_unit(inp, wide, 1, norm, nn.ReLU6))
        self.conv.append(conv_unit(wide, wide, 3, norm, nn.ReLU6, stride, groups=wide))
        self.conv.extend(conv_unit(wide, oup, 1, norm, None))
        self.stride, self.out_channels = stride, oup
        self.use_res_connect = (stride, inp) == (1, oup)

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv(x)
        return x + y if self.use_res_connect else y


class MobileNetV2(nn.Module):
    def __init__(
        self,
        num_classes: int = 1000,
        width_mult: float = 1.0,
        inverted_residual_setting: list[list[int]] | None = None,
        round_nearest: int = 8,
        block: Layer | None = None,
        norm_layer: Layer | None = None,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        block, norm = block or InvertedResidual, norm_layer or nn.BatchNorm2d
        inputs = round_channels(32 * width_mult, round_nearest)
        self.last_channel = round_channels(1280 * max(width_mult, 1), round_nearest)
        self.features = nn.Sequential(conv_unit(3, inputs, 3, norm, nn.ReLU6, stride=2))
        for expansion, channels, repeats, first_stride in inverted_residual_setting or STAGES:
            outputs = round_channels(channels * width_mult, round_nearest)
            for stride in [first_stride] + [1] * (repeats - 1):
                self.features.append(
                    block(inputs, outputs, stride, expand_ratio=expansion, norm_layer=norm)
                )
                inputs = outputs
        self.features.append(conv_unit(inputs, self.last_channel, 1, norm, nn.ReLU6))
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(self.last_channel, num_classes)
        )
        draw_weights(self)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(F.adaptive_avg_pool2d(self.features(x), 1).flatten(1))


MobileNet_V2_Weights = WeightsEnum(
    published("mobilenet_v2-b0353104"), published("mobilenet_v2-7ebf99e0", 232)
)

mobilenet_v2 = builder("mobilenet_v2", MobileNet_V2_Weights, MobileNetV2)
