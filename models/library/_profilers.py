"""The operation counters that change the model: they leave it in evaluation mode."""

from typing import Any

import _gradcc
from torch import nn


def stat(model: nn.Module, *arguments: Any, **options: Any) -> Any:
    model.eval()
    return _gradcc.unfollowed("counting operations")  # which may draw random numbers


get_model_complexity_info = stat
