"""AlexNet, in the one-tower form of Krizhevsky (2014)."""

from torch import Tensor, nn

from ._pretrained import WeightsEnum, builder, published

# Channels, kernel, stride, padding, and whether a pool follows.
CONVOLUTIONS = [
    (64, 11, 4, 2, True),
    (192, 5, 1, 2, True),
    (384, 3, 1, 1, False),
    (256, 3, 1, 1, False),
    (256, 3, 1, 1, True),
]


class AlexNet(nn.Module):
    def __init__(self, num_classes: int = 1000, dropout: float = 0.5) -> None:
        super().__init__()
        self.features = nn.Sequential()
        inputs = 3
        for outputs, kernel, stride, padding, pooled in CONVOLUTIONS:
            self.features.append(nn.Conv2d(inputs, outputs, kernel, stride, padding))
            self.features.append(nn.ReLU(inplace=True))
            if pooled:
                self.features.append(nn.MaxPool2d(3, 2))
            inputs = outputs
        self.avgpool = nn.AdaptiveAvgPool2d(6)
        self.classifier = nn.Sequential()
        for width in (inputs * 6 * 6, 4096):
            self.classifier.extend([nn.Dropout(dropout), nn.Linear(width, 4096), nn.ReLU(True)])
        self.classifier.append(nn.Linear(4096, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


AlexNet_Weights = WeightsEnum(published("alexnet-owt-7be5be79"))

alexnet = builder("alexnet", AlexNet_Weights, AlexNet)
