"""A model file with its data: all that both gradcc and PyTorch are given."""

import struct
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent, indent

import torch
from torch import nn

Shape = tuple[int, int, int]  # channels, height, width

IMPORTS = """\
import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, transforms
"""

LOADERS = """\
batch_size = {batch}
drop_last = False
shuffle = False
pixels = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.4,), (0.3,))])
train_set = datasets.MNIST("data", train=True, transform=pixels)
train_loader = DataLoader(train_set, batch_size, shuffle=shuffle, drop_last=drop_last)
test_loader = DataLoader(datasets.MNIST("data", train=False, transform=pixels), 4)
"""


@dataclass
class Split:
    images: torch.Tensor  # bytes, [N,H,W,C]
    labels: torch.Tensor

    def write(self, prefix: Path) -> None:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        for name, values in (("images-idx3", self.images.squeeze(3)), ("labels-idx1", self.labels)):
            header = struct.pack(f">4B{values.dim()}I", 0, 0, 8, values.dim(), *values.shape)
            Path(f"{prefix}-{name}-ubyte").write_bytes(header + values.byte().numpy().tobytes())


@dataclass
class Case:
    source: str
    shape: Shape
    samples: int
    classes: int = 7
    test_samples: int = 11
    dataset: str = "MNIST"
    settings: dict[str, str] = field(default_factory=dict)  # as for --set
    parts: dict[str, int] = field(default_factory=dict)  # runs of outputs, compared one by one

    def __post_init__(self) -> None:
        self.generator = torch.Generator().manual_seed(0)
        self.train = self.random_split(self.samples)
        self.test = self.random_split(self.test_samples)

    def random_images(self, count: int) -> torch.Tensor:
        channels, height, width = self.shape
        size = (count, height, width, channels)
        return torch.randint(256, size, dtype=torch.uint8, generator=self.generator)

    def random_split(self, count: int) -> Split:
        labels = torch.randint(self.classes, (count,), generator=self.generator)
        return Split(self.random_images(count), labels)

    def write(self) -> None:
        """Writes model.py and data/ in the working folder."""
        Path("model.py").write_text(self.source, encoding="utf-8")
        self.train.write(Path("data", self.dataset, "raw", "train"))
        self.test.write(Path("data", self.dataset, "raw", "t10k"))


def module(layers: str, forward: str) -> str:
    """The source of a model with these two method bodies."""
    layers, forward = (indent(dedent(body).strip(), " " * 8) for body in (layers, forward))
    return (
        "class Net(nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n{layers}\n\n"
        f"    def forward(self, x):\n{forward}\n\n"
        "model = Net()"
    )


def classifier(shape: Shape, layers: str, classes: int = 7) -> str:
    """The source of a model that is these layers and then a linear head of the size they need."""
    features = eval(f"nn.Sequential({layers})", {"nn": nn})(torch.zeros(1, *shape)).numel()
    return f"model = nn.Sequential({layers}, nn.Flatten(), nn.Linear({features}, {classes}))"


def model_file(
    model: str,
    batch: int,
    optimizer: str = "optim.SGD(model.parameters(), lr=lr, momentum=0.5)",
    rest: str = "",
    lr: float = 0.1,
    epochs: int = 1,
    criterion: str = "nn.CrossEntropyLoss()",
) -> str:
    return "\n".join(
        [
            IMPORTS,
            f"lr = {lr}\nepochs = {epochs}",
            LOADERS.format(batch=batch),
            dedent(model),
            f"criterion = {criterion}",
            f"optimizer = {optimizer}",
            dedent(rest),
        ]
    )
