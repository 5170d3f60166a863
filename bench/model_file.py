"""Runs a model file under PyTorch with gradcc's options, and finds its recipe as gradcc does."""

import ast
import re
import sys
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import nn
from torch.optim.lr_scheduler import LRScheduler
from torch.utils.data import DataLoader, Dataset
from torchvision import datasets, transforms

import idx_data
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
    test_loader: DataLoader[Any] | None
    schedules_steps: bool


class ModelWithLoss(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model = recipe.model
        self.criterion = recipe.criterion

    def forward(self, samples: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return self.criterion(self.model(samples), labels)


class ColourImages(Dataset[tuple[Any, int]]):
    """Stands in for CIFAR-10 and STL-10."""

    folder: Path

    def __init__(
        self, _root: str, train: bool = True, split: str = "", transform: Any = None, **_: Any
    ) -> None:
        self.train = split == "train" if split else train
        self.images, self.labels = idx_data.read(self.folder, self.train)
        self.transform = transform

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        picture = transforms.functional.to_pil_image(self.images[index])
        return self.transform(picture), int(self.labels[index])


def redirect_datasets(data: Path) -> None:
    """Makes torchvision's data sets read `data`, whatever their root, and never download."""

    def load(dataset: Any) -> Batch:
        images, labels = idx_data.read(data, dataset.train)
        return torch.from_numpy(images), torch.from_numpy(labels).long()

    def class_folders(_root: str, split: str, transform: Any, **_: Any) -> Any:
        return datasets.ImageFolder(data / split, transform)

    datasets.MNIST._load_data = load
    datasets.MNIST._check_exists = lambda _: True
    datasets.MNIST._check_legacy_exist = lambda _: False
    ColourImages.folder = data
    datasets.CIFAR10 = ColourImages
    datasets.STL10 = class_folders if (data / "train").is_dir() else ColourImages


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
    loaders = instances(DataLoader)
    loader = find("train_loader", [each for each in loaders if getattr(each.dataset, "train", 0)])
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
        names.get("test_loader"),
        names.get("scheduler_interval") == "step",
    )


def full_batches(job: Job, recipe: Recipe, most: int | None = None) -> list[Batch]:
    """Leaves out a short last batch, for which the compiling peers would compile again."""
    shape = [int(size) for size in re.split("[xX,]", job.input)] if job.input else None
    return [
        (samples.reshape(len(labels), *shape) if shape else samples, labels)
        for samples, labels in islice(recipe.loader, most)
        if len(labels) == recipe.loader.batch_size
    ]


def condition(model: nn.Module) -> bool:
    """At BatchNorm's initial weights, two right gradients of a deep network differ by several
    percent. Returns whether the model has any."""
    norms = [m for m in model.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        if norm.affine:
            nn.init.uniform_(norm.weight, 0.3, 0.6)
            nn.init.uniform_(norm.bias, 0.5, 1)
    return bool(norms)


def prepare(job: Job, folder: Path, most_batches: int | None = None) -> Prepared:
    recipe = load_recipe(job)
    batches = full_batches(job, recipe, most_batches)
    torch.save(batches, folder / "batches.pt")
    batch_size = len(batches[0][1])

    is_deep = condition(recipe.model)
    state = {name: tensor.clone() for name, tensor in recipe.model.state_dict().items()}
    save_file(state, folder / "start.safetensors")
    return Prepared(
        folder / "batches.pt",
        batch_size,
        len(recipe.loader),
        recipe.epochs,
        any(parameter.dim() == 4 for parameter in recipe.model.parameters()),
        replace(
            job,
            file=copy_without_dropout(job.file, folder / "check"),
            data=idx_data.first_samples(job.data, batch_size, folder / "one-batch"),
        ),
        1 if is_deep else min(recipe.epochs, MOST_CHECK_STEPS),
        folder / "start.safetensors",
        is_deep,
    )
