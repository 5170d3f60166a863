"""What a packed folder holds. pack.py writes it, and run.py reads it.

programs/common   the files that all emitted folders share
programs/NAME     the rest of one
native            headers and static libraries for them
python            the Python packages that PyTorch does not bring
models            the model files
data              real data, and in data/MODEL nearly three batches
expected          each small model's weights on the CPU target, after a few steps
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

OWN_FILES = ("step.cu", "evaluate.cu", "model.c")
STEPS_AGAINST_THE_CPU = 5
# At 128x128 and batch 128, from random weights, on random images. It has no dropout or shuffling.
RESNET = "resnet50"


@dataclass(frozen=True)
class Subject:
    """A row of the table."""

    model: str
    precision: str  # "default" for no --precision
    fused: bool = True

    @property
    def name(self) -> str:
        return f"{self.model}-{self.precision}{'' if self.fused else '-unfused'}"

    @property
    def plain_name(self) -> str:
        """Of its program with no dropout and no shuffling, which PyTorch can follow."""
        return self.name if self.model == RESNET else f"{self.name}-plain"

    @property
    def programs(self) -> list[str]:
        return sorted({self.plain_name, self.name}) if self.fused else [self.plain_name]


@dataclass
class Manifest:
    subjects: list[Subject]
    simulated_batch: int | None  # if set, the folder is for the simulator, at this batch size

    def write(self, folder: Path) -> None:
        (folder / "manifest.json").write_text(json.dumps(asdict(self), indent=2))

    @staticmethod
    def read(folder: Path) -> "Manifest":
        stored = json.loads((folder / "manifest.json").read_text())
        return Manifest([Subject(**each) for each in stored["subjects"]], stored["simulated_batch"])
