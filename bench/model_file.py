"""Runs a model file under PyTorch with gradcc's options, and finds its recipe as gradcc does."""

import ast
import gzip
import re
import struct
import sys
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.optim.lr_scheduler import LRScheduler
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from job import Job, Prepared
from without_dropout import copy_without_dropout

MOST_CHECK_STEPS = 5
Batch = tuple[torch.Tensor, torch.Tensor]


@dataclass
class Recipe:
    model: nn.Module
    loader: DataLoader[Any]
    criterion: nn.Module
    optimizer: torch.optim.Optimizer
    scheduler: LRScheduler | None
    epochs: int
    max_grad_norm: float | None


class ModelWithLoss(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model = recipe.model
        self.criterion = recipe.criterion

    def forward(self, samples: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return self.criterion(self.model(samples), labels)


def idx_names(train: bool) -> list[str]:
    split = "train" if train else "t10k"
    return [f"{split}-images-idx3-ubyte", f"{split}-labels-idx1-ubyte"]


def read_idx(folders: list[Path], name: str) -> NDArray[np.uint8]:
    for path in (folder / (name + suffix) for folder in folders for suffix in ("", ".gz")):
        if path.is_file():
            raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            shape = struct.unpack_from(f">{raw[3]}I", raw, 4)
            return np.frombuffer(raw, np.uint8, offset=4 + 4 * len(shape)).reshape(shape).copy()
    raise FileNotFoundError(f"{folders[0]} has no {name}")


def write_idx(path: Path, values: torch.Tensor) -> None:
    header = struct.pack(f">4B{values.dim()}I", 0, 0, 8, values.dim(), *values.shape)
    path.write_bytes(header + values.to(torch.uint8).numpy().tobytes())


def redirect_datasets(data: Path) -> None:
    """Makes MNIST and its relatives read `data`, whatever their root, and never download."""

    def load(dataset: Any) -> Batch:
        folders = [data, data / "raw", data / type(dataset).__name__ / "raw"]
        images, labels = (read_idx(folders, name) for name in idx_names(dataset.train))
        return torch.from_numpy(images), torch.from_numpy(labels).long()

    datasets.MNIST._load_data = load
    datasets.MNIST._check_exists = lambda _: True
    datasets.MNIST._check_legacy_exist = lambda _: False


def apply_setting(module: ast.Module, setting: str) -> None:
    name, _, expression = setting.partition("=")
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name(found)]) | ast.AnnAssign(target=ast.Name(found)):
                if found == name.strip():
                    statement.value = ast.parse(expression.strip(), mode="eval").body


def execute(job: Job, channels_last: bool) -> dict[str, Any]:
    module = ast.parse(job.file.read_bytes(), job.file)
    for setting in job.settings:
        apply_setting(module, setting)
    if channels_last:  # where view() would refuse to flatten
        for node in ast.walk(module):
            if isinstance(node, ast.Attribute) and node.attr == "view":
                node.attr = "reshape"
    sys.path.insert(0, str(job.file.parent))
    redirect_datasets(job.data)
    names: dict[str, Any] = {"__name__": job.file.stem, "__file__": str(job.file)}
    torch.manual_seed(0)  # gradcc's seed where the file gives none
    exec(compile(module, job.file, "exec"), names)
    if job.model:
        names["model"] = eval(job.model, names)
    return names


def load_recipe(job: Job, channels_last: bool = False) -> Recipe:
    names = execute(job, channels_last)

    def find(name: str, candidates: list[Any]) -> Any:
        return names.get(name, candidates[0] if len(candidates) == 1 else None)

    def instances(kind: type) -> list[Any]:
        return [value for value in names.values() if isinstance(value, kind)]

    losses = instances(nn.modules.loss._Loss)
    model = find("model", [module for module in instances(nn.Module) if module not in losses])
    loader = find("train_loader", [found for found in instances(DataLoader) if found.dataset.train])
    if loader is None:
        loader = DataLoader(datasets.MNIST("", transform=transforms.ToTensor()), 64, shuffle=True)
    optimizer = find("optimizer", instances(torch.optim.Optimizer))
    if not model.training:
        model.train()
    return Recipe(
        model,
        loader,
        find("criterion", losses) or nn.CrossEntropyLoss(),
        optimizer or torch.optim.Adam(model.parameters()),
        find("scheduler", instances(LRScheduler)),
        names.get("epochs", names.get("num_epochs", 10)),
        names.get("max_grad_norm"),
    )


def full_batches(job: Job, recipe: Recipe, most: int | None = None) -> list[Batch]:
    """Leaves out a short last batch, for which the compiling peers would compile again."""
    shape = [int(size) for size in re.split("[xX,]", job.input)] if job.input else None
    return [
        (samples.reshape(len(labels), *shape) if shape else samples, labels)
        for samples, labels in islice(recipe.loader, most)
        if len(labels) == recipe.loader.batch_size
    ]


def prepare(job: Job, folder: Path, most_batches: int | None = None) -> Prepared:
    recipe = load_recipe(job)
    batches = full_batches(job, recipe, most_batches)
    torch.save(batches, folder / "batches.pt")
    batch_size = len(batches[0][1])

    dataset: Any = recipe.loader.dataset
    check_data = folder / "one-batch"
    check_data.mkdir()
    for train in (True, False):
        for name, values in zip(idx_names(train), (dataset.data, dataset.targets), strict=True):
            write_idx(check_data / name, values[:batch_size])
    return Prepared(
        folder / "batches.pt",
        batch_size,
        len(recipe.loader),
        any(parameter.dim() == 4 for parameter in recipe.model.parameters()),
        replace(job, file=copy_without_dropout(job.file, folder / "check"), data=check_data),
        min(recipe.epochs, MOST_CHECK_STEPS),
    )
