"""timm.create_model for its plain ResNets, which have torchvision's layers and tensor names."""

from copy import deepcopy
from typing import Any

import _gradcc
from torch import Tensor, nn
from torch.nn import functional as F

from ._pretrained import IMAGENET_CLASSES, Weights
from .resnet import BasicBlock, Bottleneck, ResNet, _initialize

# The block, the depths, the groups and their width; the default weights, and their resize.
MODELS: dict[str, tuple[Any, list[int], int, int, str, int]] = {
    "resnet18": (BasicBlock, [2, 2, 2, 2], 1, 64, "a1_in1k", 235),
    "resnet34": (BasicBlock, [3, 4, 6, 3], 1, 64, "a1_in1k", 235),
    "resnet50": (Bottleneck, [3, 4, 6, 3], 1, 64, "a1_in1k", 235),
    "resnet101": (Bottleneck, [3, 4, 23, 3], 1, 64, "a1h_in1k", 235),
    "resnet152": (Bottleneck, [3, 8, 36, 3], 1, 64, "a1h_in1k", 235),
    "resnext50_32x4d": (Bottleneck, [3, 4, 6, 3], 32, 4, "a1h_in1k", 235),
    "wide_resnet50_2": (Bottleneck, [3, 4, 6, 3], 1, 128, "racm_in1k", 256),
}


class TimmResNet(ResNet):
    def __init__(self, name: str, num_classes: int, in_chans: int, drop_rate: float) -> None:
        nn.Module.__init__(self)
        block, depths, self.groups, self.base_width = MODELS[name][:4]
        self._norm_layer, self.inplanes, self.dilation = nn.BatchNorm2d, 64, 1
        self.drop_rate = drop_rate
        self.conv1 = nn.Conv2d(in_chans, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.act1 = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        for at, depth in enumerate(depths):
            stage = self._make_layer(block, 64 * 2**at, depth, 2 if at else 1)
            self.add_module(f"layer{at + 1}", stage)
        self.num_features = self.inplanes
        self.global_pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.reset_classifier(num_classes)
        _initialize(self, zero_init_residual=True)

    def reset_classifier(self, num_classes: int) -> None:
        self.num_classes = num_classes
        self.fc = nn.Linear(self.num_features, num_classes) if num_classes else nn.Identity()

    def get_classifier(self) -> nn.Module:
        return self.fc

    def forward_features(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.act1(self.bn1(self.conv1(x))))
        return self.layer4(self.layer3(self.layer2(self.layer1(x))))

    def forward_head(self, x: Tensor, pre_logits: bool = False) -> Tensor:
        x = F.dropout(self.global_pool(x), self.drop_rate, self.training)
        return x if pre_logits else self.fc(x)

    def forward(self, x: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(x))


def _load(model: TimmResNet, weights: Weights) -> None:
    if model.num_classes == IMAGENET_CLASSES:
        _gradcc.load_pretrained(model, weights.url, str, weights.transforms)
        return
    head, model.fc = model.fc, nn.Identity()
    _gradcc.load_pretrained(
        model, weights.url, lambda key: None if key.startswith("fc.") else key, weights.transforms
    )
    # Only a layer made after the model counts as a new head, and a copy draws no random numbers.
    model.fc = deepcopy(head)


def create_model(
    model_name: str,
    pretrained: bool = False,
    *,
    num_classes: int = IMAGENET_CLASSES,
    in_chans: int = 3,
    drop_rate: float = 0.0,
    **others: Any,
) -> nn.Module:
    if model_name not in MODELS:
        raise ValueError(
            f"gradcc does not have timm's {model_name}; use {', '.join(MODELS)} or one of "
            "torchvision's models, or put the model's own code in the file"
        )
    if others:
        raise ValueError(f"create_model's {', '.join(others)} is not supported; remove it")
    if pretrained and in_chans != 3:
        raise ValueError("pretrained weights have 3 channels; remove in_chans, and replace conv1")
    model = TimmResNet(model_name, num_classes, in_chans, drop_rate)
    if pretrained:
        tag, resize = MODELS[model_name][4:]
        _load(model, Weights(f"hf://timm/{model_name}.{tag}", resize, 224, "BICUBIC"))
    return model
