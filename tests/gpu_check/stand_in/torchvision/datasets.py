"""MNIST and Fashion-MNIST, from uncompressed IDX files that are already there."""

import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch


def read_idx(path: Path) -> torch.Tensor:
    raw = bytearray(path.read_bytes())
    shape = struct.unpack_from(f">{raw[3]}I", raw, 4)
    return torch.frombuffer(raw, dtype=torch.uint8, offset=4 + 4 * len(shape)).reshape(shape)


class MNIST(torch.utils.data.Dataset[tuple[torch.Tensor, int]]):
    def __init__(
        self,
        root: str,
        train: bool,
        transform: Callable[[Any], torch.Tensor],
        download: bool = False,
    ) -> None:
        self.root, self.train, self.transform = root, train, transform
        self.data, self.targets = self._load_data()

    def _load_data(self) -> tuple[torch.Tensor, torch.Tensor]:
        prefix = Path(self.root, type(self).__name__, "raw", "train" if self.train else "t10k")
        images = read_idx(Path(f"{prefix}-images-idx3-ubyte"))
        return images, read_idx(Path(f"{prefix}-labels-idx1-ubyte")).long()

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.transform(self.data[index].numpy()), int(self.targets[index])


class FashionMNIST(MNIST):
    pass
