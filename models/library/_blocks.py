"""Parts that several families share."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

Layer = Callable[..., nn.Module]
SMALL_NORMAL = partial(nn.init.normal_, std=0.01)


def round_channels(wanted: float, multiple: int = 8, least: int | None = None) -> int:
    """The nearest multiple that loses at most a tenth."""
    rounded = max(least or multiple, int(wanted + multiple / 2) // multiple * multiple)
    return rounded + multiple if rounded < 0.9 * wanted else rounded


def draw_weights(model: nn.Module, draw_linear: Callable[[Tensor], Tensor] = SMALL_NORMAL) -> None:
    """He's initialisation by fan-out for convolutions. Biases start at zero."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
        elif isinstance(layer, nn.Linear):
            draw_linear(layer.weight)
        else:
            continue
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
