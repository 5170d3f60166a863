"""What the tutorials use of torchvision, whose own build must match the machine's PyTorch."""

from . import datasets, transforms

__all__ = ["datasets", "transforms"]
