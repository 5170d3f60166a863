"""MobileNetV3 (Howard et al., 2019)."""

from functools import partial

from torch import Tensor, nn

from ._blocks import Layer, draw_weights, round_channels
from ._ops import SqueezeExcitation, conv_unit
from ._pretrained import WeightsEnum, builder, published

# The paper's tables 1 and 2: kernel, expanded channels, channels, squeeze-and-excitation,
# activation, stride.
Row = tuple[int, int, int, bool, Layer, int]
LARGE: list[Row] = [
    (3, 16, 16, False, nn.ReLU, 1),
    (3, 64, 24, False, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 1),
    (5, 72, 40, True, nn.ReLU, 2),
    (5, 120, 40, True, nn.ReLU, 1),
    (5, 120, 40, True, nn.ReLU, 1),
    (3, 240, 80, False, nn.Hardswish, 2),
    (3, 200, 80, False, nn.Hardswish, 1),
    (3, 184, 80, False, nn.Hardswish, 1),
    (3, 184, 80, False, nn.Hardswish, 1),
    (3, 480, 112, True, nn.Hardswish, 1),
    (3, 672, 112, True, nn.Hardswish, 1),
    (5, 672, 160, True, nn.Hardswish, 2),
    (5, 960, 160, True, nn.Hardswish, 1),
    (5, 960, 160, True, nn.Hardswish, 1),
]
SMALL: list[Row] = [
    (3, 16, 16, True, nn.ReLU, 2),
    (3, 72, 24, False, nn.ReLU, 2),
    (3, 88, 24, False, nn.ReLU, 1),
    (5, 96, 40, True, nn.Hardswish, 2),
    (5, 240, 40, True, nn.Hardswish, 1),
    (5, 240, 40, True, nn.Hardswish, 1),
    (5, 120, 48, True, nn.Hardswish, 1),
    (5, 144, 48, True, nn.Hardswish, 1),
    (5, 288, 96, True, nn.Hardswish, 2),
    (5, 576, 96, True, nn.Hardswish, 1),
    (5, 576, 96, True, nn.Hardswish, 1),
]


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, row: Row, norm: Layer) -> None:
        super().__init__()
        kernel, wide, outputs, excited, activation, stride = row
        self.block = nn.Sequential()
        if wide != inputs:
            self.block.append(conv_unit(inputs, wide, 1, norm, activation))
        self.block.append(conv_unit(wide, wide, kernel, norm, activation, stride, groups=wide))
        if excited:
            self.block.append(
                SqueezeExcitation(wide, round_channels(wide // 4), nn.ReLU, nn.Hardsigmoid)
            )
        self.block.append(conv_unit(wide, outputs, 1, norm, None))
        self.out_channels = outputs
        self.use_res_connect = (stride, inputs) == (1, outputs)

    def forward(self, x: Tensor) -> Tensor:
        y = self.block(x)
        return x + y if self.use_res_connect else y


class MobileNetV3(nn.Module):
    def __init__(
        self,
        rows: list[Row],
        hidden: int,
        *,
        num_classes: int = 1000,
        width_mult: float = 1.0,
        norm_layer: Layer | None = None,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        norm = norm_layer or partial(nn.BatchNorm2d, eps=1e-3, momentum=0.01)
        inputs, hidden = round_channels(16 * width_mult), round_channels(hidden * width_mult)
        self.features = nn.Sequential(conv_unit(3, inputs, 3, norm, nn.Hardswish, stride=2))
        for kernel, wide, outputs, excited, activation, stride in rows:
            wide, outputs = round_channels(wide * width_mult), round_channels(outputs * width_mult)
            row = kernel, wide, outputs, excited, activation, stride
            self.features.append(InvertedResidual(inputs, row, norm))
            inputs = outputs
        self.features.append(conv_unit(inputs, 6 * inputs, 1, norm, nn.Hardswish))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Sequential(
            nn.Linear(6 * inputs, hidden),
            nn.Hardswish(inplace=True),
            nn.Dropout(dropout, inplace=True),
            nn.Linear(hidden, num_classes),
        )
        draw_weights(self)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


MobileNet_V3_Large_Weights = WeightsEnum(
    published("mobilenet_v3_large-8738ca79"), published("mobilenet_v3_large-5c1a4163", 232)
)
MobileNet_V3_Small_Weights = WeightsEnum(published("mobilenet_v3_small-047dcff4"))

mobilenet_v3_large = builder(
    "mobilenet_v3_large", MobileNet_V3_Large_Weights, partial(MobileNetV3, LARGE, 1280)
)
mobilenet_v3_small = builder(
    "mobilenet_v3_small", MobileNet_V3_Small_Weights, partial(MobileNetV3, SMALL, 1024)
)
