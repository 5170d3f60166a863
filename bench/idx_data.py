"""The benchmarks' data: folders of IDX files, which every contender reads as raw bytes."""

import gzip
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Split = tuple[Bytes, Bytes]  # images and labels


def names(train: bool) -> list[str]:
    split = "train" if train else "t10k"
    return [f"{split}-images-idx3-ubyte", f"{split}-labels-idx1-ubyte"]


def read_array(data: Path, name: str) -> Bytes:
    folders = [data, data / "raw", *sorted(data.glob("*/raw"))]
    for path in (folder / (name + suffix) for folder in folders for suffix in ("", ".gz")):
        if path.is_file():
            raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            shape = struct.unpack_from(f">{raw[3]}I", raw, 4)
            return np.frombuffer(raw, np.uint8, offset=4 + 4 * len(shape)).reshape(shape).copy()
    raise FileNotFoundError(f"{data} has no {name}")


def read(data: Path, train: bool) -> Split:
    images, labels = (read_array(data, name) for name in names(train))
    return images, labels


def write(folder: Path, train: Split, test: Split) -> Path:
    folder.mkdir(parents=True)
    for name, values in zip(names(True) + names(False), train + test, strict=True):
        header = struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
        (folder / name).write_bytes(header + values.tobytes())
    return folder


def first_samples(data: Path, count: int, folder: Path) -> Path:
    """Both splits are the training split's first samples, repeated if there are too few."""
    images, labels = read(data, True)
    chosen = np.arange(count) % len(labels)
    return write(folder, (images[chosen], labels[chosen]), (images[chosen], labels[chosen]))


def noise(side: int, count: int, folder: Path) -> Path:
    """Colour images with no zeros to skip."""
    generator = np.random.default_rng(0)
    images = generator.integers(1, 256, (count, side, side, 3), np.uint8)
    split = images, generator.integers(0, 10, count, np.uint8)
    return write(folder, split, split)
