"""Parts that several families share."""

from collections.abc import Callable

from torch import nn

Layer = Callable[..., nn.Module]


def round_channels(wanted: float, multiple: int = 8) -> int:
    """The nearest multiple that loses at most a tenth."""
    rounded = max(1, int(wanted + multiple / 2) // multiple) * multiple
    return rounded + multiple if rounded < 0.9 * wanted else rounded


def conv_unit(
    inputs: int,
    outputs: int,
    kernel: int,
    norm: Layer,
    activation: Layer | None,
    stride: int = 1,
    groups: int = 1,
    dilation: int = 1,
) -> nn.Sequential:
    padding = kernel // 2 * dilation
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, groups, bias=False)
    unit = nn.Sequential(conv, norm(outputs))
    if activation:
        unit.append(activation(inplace=True))
    unit.out_channels = outputs  # type: ignore[assignment]
    return unit


def draw_weights(model: nn.Module) -> None:
    """He's initialisation by fan-out for convolutions, and small linear layers."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
        elif isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.01)
        else:
            continue
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
