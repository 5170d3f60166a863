"""Builds a case with gradcc and runs the program."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from case import Case

Tensors = dict[str, torch.Tensor]


def execute(*words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == status, f"{' '.join(command)}\n{done.stdout}{done.stderr}"
    return done


def save_weights(weights: Tensors, path: str = "start.safetensors") -> str:
    save_file({name: value.float().clone() for name, value in weights.items()}, path)
    return path


def read_tensors(path: Path | str) -> Tensors:
    return {name: value.clone() for name, value in load_file(path).items()}


@dataclass
class Run:
    """What a training program left in its folder."""

    folder: Path

    def weights(self) -> Tensors:
        return read_tensors(self.folder / "model.safetensors")

    def optimizer_state(self) -> Tensors:
        weights = self.weights()
        stored = read_tensors(self.folder / "checkpoint.safetensors")
        return {name: value for name, value in stored.items() if name not in weights}

    def metadata(self, key: str) -> str:
        with safe_open(self.folder / "checkpoint.safetensors", "pt") as checkpoint:
            return checkpoint.metadata()[key]

    def column(self, event: str, key: str) -> list[float]:
        rows = map(json.loads, (self.folder / "metrics.jsonl").read_text().splitlines())
        return [row[key] for row in rows if row["event"] == event]


class Program:
    def __init__(self, case: Case, fuse: bool = True, flags: Sequence[str] = ()) -> None:
        case.write()
        self.path = Path(tempfile.mkdtemp(prefix="build-", dir="."), "train").absolute()
        options = ["--input", "x".join(map(str, case.shape))] if case.shape != (1, 28, 28) else []
        options += [] if fuse else ["--no-fuse"]
        for name, expression in case.settings.items():
            options += ["--set", f"{name}={expression}"]
        execute(os.environ["GRADCC"], "build", "model.py", "-o", self.path, *options, *flags)

    def run(self, *options: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        return execute(self.path, *options, "--data", "data", status=status)

    def train(self, *options: object) -> Run:
        folder = Path(tempfile.mkdtemp(prefix="run-", dir="."))
        self.run("train", "--out", folder, "--log-every", 1, *options)
        return Run(folder)

    def evaluate(self, *options: object) -> dict[str, Any]:
        """The printed scores, with `outputs` and `labels`."""
        done = self.run("eval", "--json", "--save-outputs", "outputs.safetensors", *options)
        return json.loads(done.stdout) | read_tensors("outputs.safetensors")
