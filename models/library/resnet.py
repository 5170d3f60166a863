"""ResNet (He et al., 2015), with its grouped (ResNeXt) and wide forms."""

from functools import partial

from torch import Tensor, nn

from ._blocks import Layer
from ._pretrained import WeightsEnum, builder, published


def conv3x3(
    in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2d:
    return nn.Conv2d(in_planes, out_planes, 3, stride, dilation, dilation, groups, bias=False)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(in_planes, out_planes, 1, stride, bias=False)


class ResidualBlock(nn.Module):
    expansion = 1
    conv1: nn.Module
    bn1: nn.Module
    conv2: nn.Module
    bn2: nn.Module
    conv3: nn.Module
    bn3: nn.Module

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Layer | None = None,
    ) -> None:
        super().__init__()
        width = planes * base_width // 64 * groups
        convs = self.convolutions(inplanes, width, planes, stride, groups, dilation)
        for number, conv in enumerate(convs, 1):
            self.add_module(f"conv{number}", conv)
            self.add_module(f"bn{number}", (norm_layer or nn.BatchNorm2d)(conv.out_channels))
        self.relu = nn.ReLU(inplace=True)
        self.downsample = downsample
        self.stride = stride

    def convolutions(
        self, inputs: int, width: int, planes: int, stride: int, groups: int, dilation: int
    ) -> list[nn.Conv2d]:
        raise NotImplementedError

    def join(self, branch: Tensor, x: Tensor) -> Tensor:
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(ResidualBlock):
    def convolutions(
        self, inputs: int, width: int, planes: int, stride: int, groups: int, dilation: int
    ) -> list[nn.Conv2d]:
        if (width, groups, dilation) != (planes, 1, 1):
            raise ValueError("groups, widths and dilation need Bottleneck, as in resnet50")
        return [conv3x3(inputs, planes, stride), conv3x3(planes, planes)]

    def forward(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        return self.join(self.bn2(self.conv2(y)), x)


class Bottleneck(ResidualBlock):
    expansion = 4

    def convolutions(
        self, inputs: int, width: int, planes: int, stride: int, groups: int, dilation: int
    ) -> list[nn.Conv2d]:
        return [
            conv1x1(inputs, width),
            conv3x3(width, width, stride, groups, dilation),
            conv1x1(width, planes * self.expansion),
        ]

    def forward(self, x: Tensor) -> Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.relu(self.bn2(self.conv2(y)))
        return self.join(self.bn3(self.conv3(y)), x)


def _initialize(model: nn.Module, zero_init_residual: bool) -> None:
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
        elif zero_init_residual and isinstance(layer, ResidualBlock):
            last = "bn3" if isinstance(layer, Bottleneck) else "bn2"
            nn.init.zeros_(getattr(layer, last).weight)


class ResNet(nn.Module):
    def __init__(
        self,
        block: type[ResidualBlock],
        layers: list[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: list[bool] | None = None,
        norm_layer: Layer | None = None,
    ) -> None:
        super().__init__()
        dilate2, dilate3, dilate4 = replace_stride_with_dilation or (False, False, False)
        self._norm_layer = norm_layer or nn.BatchNorm2d
        self.groups, self.base_width = groups, width_per_group
        self.inplanes, self.dilation = 64, 1  # as of the last stage made
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = self._norm_layer(64)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], 2, dilate2)
        self.layer3 = self._make_layer(block, 256, layers[2], 2, dilate3)
        self.layer4 = self._make_layer(block, 512, layers[3], 2, dilate4)
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc: nn.Module = nn.Linear(self.inplanes, num_classes)
        _initialize(self, zero_init_residual)

    def _make_layer(
        self,
        block: type[ResidualBlock],
        planes: int,
        blocks: int,
        stride: int = 1,
        dilate: bool = False,
    ) -> nn.Sequential:
        outputs, norm = planes * block.expansion, self._norm_layer
        growth, stride = (stride, 1) if dilate else (1, stride)
        shortcut = None
        if (stride, self.inplanes) != (1, outputs):
            shortcut = nn.Sequential(conv1x1(self.inplanes, outputs, stride), norm(outputs))
        widths = self.groups, self.base_width
        stage = nn.Sequential(
            block(self.inplanes, planes, stride, shortcut, *widths, self.dilation, norm)
        )
        self.inplanes, self.dilation = outputs, self.dilation * growth
        for _ in range(blocks - 1):
            stage.append(block(outputs, planes, 1, None, *widths, self.dilation, norm))
        return stage

    def _forward_impl(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))

    def forward(self, x: Tensor) -> Tensor:
        return self._forward_impl(x)


ResNet18_Weights = WeightsEnum(published("resnet18-f37072fd"))
ResNet34_Weights = WeightsEnum(published("resnet34-b627a593"))
ResNet50_Weights = WeightsEnum(published("resnet50-0676ba61"), published("resnet50-11ad3fa6", 232))
ResNet101_Weights = WeightsEnum(
    published("resnet101-63fe2227"), published("resnet101-cd907fc2", 232)
)
ResNet152_Weights = WeightsEnum(
    published("resnet152-394f9c45"), published("resnet152-f82ba261", 232)
)
ResNeXt50_32X4D_Weights = WeightsEnum(
    published("resnext50_32x4d-7cdf4587"), published("resnext50_32x4d-1a0047aa", 232)
)
ResNeXt101_32X8D_Weights = WeightsEnum(
    published("resnext101_32x8d-8ba56ff5"), published("resnext101_32x8d-110c445d", 232)
)
ResNeXt101_64X4D_Weights = WeightsEnum(published("resnext101_64x4d-173b62eb", 232))
Wide_ResNet50_2_Weights = WeightsEnum(
    published("wide_resnet50_2-95faca4d"), published("wide_resnet50_2-9ba9bcbe", 232)
)
Wide_ResNet101_2_Weights = WeightsEnum(
    published("wide_resnet101_2-32ee1156"), published("wide_resnet101_2-d733dc28", 232)
)

resnet18 = builder("resnet18", ResNet18_Weights, partial(ResNet, BasicBlock, [2, 2, 2, 2]))
resnet34 = builder("resnet34", ResNet34_Weights, partial(ResNet, BasicBlock, [3, 4, 6, 3]))
resnet50 = builder("resnet50", ResNet50_Weights, partial(ResNet, Bottleneck, [3, 4, 6, 3]))
resnet101 = builder("resnet101", ResNet101_Weights, partial(ResNet, Bottleneck, [3, 4, 23, 3]))
resnet152 = builder("resnet152", ResNet152_Weights, partial(ResNet, Bottleneck, [3, 8, 36, 3]))
resnext50_32x4d = builder(
    "resnext50_32x4d",
    ResNeXt50_32X4D_Weights,
    partial(ResNet, Bottleneck, [3, 4, 6, 3], groups=32, width_per_group=4),
)
resnext101_32x8d = builder(
    "resnext101_32x8d",
    ResNeXt101_32X8D_Weights,
    partial(ResNet, Bottleneck, [3, 4, 23, 3], groups=32, width_per_group=8),
)
resnext101_64x4d = builder(
    "resnext101_64x4d",
    ResNeXt101_64X4D_Weights,
    partial(ResNet, Bottleneck, [3, 4, 23, 3], groups=64, width_per_group=4),
)
wide_resnet50_2 = builder(
    "wide_resnet50_2",
    Wide_ResNet50_2_Weights,
    partial(ResNet, Bottleneck, [3, 4, 6, 3], width_per_group=128),
)
wide_resnet101_2 = builder(
    "wide_resnet101_2",
    Wide_ResNet101_2_Weights,
    partial(ResNet, Bottleneck, [3, 4, 23, 3], width_per_group=128),
)
