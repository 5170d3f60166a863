"""Transforms of an image that is an array of bytes, [H,W] or [H,W,C]."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch


class ToTensor:
    def __call__(self, image: Any) -> torch.Tensor:
        return torch.atleast_3d(torch.tensor(image)).permute(2, 0, 1).contiguous() / 255


@dataclass
class Normalize:
    mean: Sequence[float]
    std: Sequence[float]

    def __call__(self, image: torch.Tensor) -> torch.Tensor:
        mean, std = (torch.tensor(values).view(-1, 1, 1) for values in (self.mean, self.std))
        return (image - mean) / std


@dataclass
class Compose:
    transforms: Sequence[Callable[[Any], Any]]

    def __call__(self, image: Any) -> Any:
        for transform in self.transforms:
            image = transform(image)
        return image
