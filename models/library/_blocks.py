"""Parts that several families share."""

from collections.abc import Callable

from torch import nn

Layer = Callable[..., nn.Module]


def round_channels(wanted: float, multiple: int = 8, least: int | None = None) -> int:
    """The nearest multiple that loses at most a tenth."""
    rounded = max(least or multiple, int(wanted + multiple / 2) // multiple * multiple)
    return rounded + multiple if rounded < 0.9 * wanted else rounded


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
