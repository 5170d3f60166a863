"""Runs a case's model file under PyTorch, in float64."""

import ast
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torchvision.datasets import MNIST

from case import Case
from program import Tensors

KINK_MARGIN = 2e-5  # of a tensor's root mean square
NARROW = 128  # values a sample


class KinkFinder(TorchDispatchMode):
    """Marks the samples in which a ReLU's input is nearly 0 or a pool's two best nearly tie.

    Rounding decides those cases, and one of them can move a gradient by more than the bound
    allows. Exact ties are not marked: they have a right answer. Narrow layers, where one
    flip weighs most, may be given a wider margin.
    """

    def __init__(self, rows: int, narrow_margin: float = KINK_MARGIN) -> None:
        super().__init__()
        self.narrow_margin = narrow_margin
        self.marked = torch.zeros(rows, dtype=torch.bool)

    def mark(self, gaps: torch.Tensor, values: torch.Tensor) -> None:
        if gaps.dim() == 0 or len(gaps) % len(self.marked):
            return  # not by sample
        is_narrow = gaps.numel() <= NARROW * len(self.marked)
        margin = self.narrow_margin if is_narrow else KINK_MARGIN
        near = (gaps > 0) & (gaps < margin * values.square().mean().sqrt())
        self.marked |= near.reshape(len(self.marked), -1).any(1)

    def mark_pool(
        self,
        x: torch.Tensor,
        size: Any,
        stride: Any = (),
        pad: Any = (0, 0),
        dilation: Any = 1,
        ceil_mode: bool = False,
    ) -> None:
        if ceil_mode or x.dim() != 4 or math.prod(size) == 1:
            return
        padded = F.pad(x, (pad[-1], pad[-1], pad[0], pad[0]), value=-torch.inf)
        windows = F.unfold(padded.flatten(0, 1).unsqueeze(1), size, dilation, 0, stride or size)
        best = windows.topk(2, dim=1).values
        self.mark(best[:, 0] - best[:, 1], x)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.ops.aten.relu.default, torch.ops.aten.relu_.default):
            self.mark(args[0].abs(), args[0])
        elif func == torch.ops.aten.max_pool2d_with_indices.default:
            self.mark_pool(*args)
        return func(*args, **(kwargs or {}))


@dataclass
class History:
    initial: Tensors
    first_state: Tensors = field(default_factory=dict)  # the optimizer's, after one step
    final_state: Tensors = field(default_factory=dict)
    final: Tensors = field(default_factory=dict)
    losses: list[float] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)
    epoch_losses: list[float] = field(default_factory=list)
    epoch_accuracies: list[float] = field(default_factory=list)


@contextmanager
def in_double() -> Iterator[None]:
    """Tensors that a model makes, or converts to floats, match its float64 weights."""
    torch.set_default_dtype(torch.float64)
    try:
        with mock.patch.object(torch.Tensor, "float", torch.Tensor.double):
            yield
    finally:
        torch.set_default_dtype(torch.float32)


def run_file(source: str, settings: dict[str, str]) -> dict[str, Any]:
    tree = ast.parse(source)
    unused = dict(settings)
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) if name in unused:
                statement.value = ast.parse(unused.pop(name), mode="eval").body
    assert not unused, f"nothing assigns {list(unused)}"
    names: dict[str, Any] = {"__name__": "model"}
    exec(compile(tree, "model.py", "exec"), names)
    return names


class Oracle:
    def __init__(self, case: Case, seed: int = 0, **settings: object) -> None:
        case.write()
        torch.manual_seed(seed)
        self.case = case
        self.narrow_margin = KINK_MARGIN
        overrides = case.settings | {name: str(value) for name, value in settings.items()}
        with mock.patch.object(MNIST, "_load_data", lambda dataset: self.load(dataset.train)):
            self.names = run_file(case.source, overrides)
        self.model = self.names["model"]
        if any(nn.parameter.is_lazy(weight) for weight in self.model.parameters()):
            self.model.eval()(self.inputs(case.train.images[:2]).float())
        self.model.double()
        for value in self.names.values():
            if isinstance(value, torch.Tensor) and value.is_floating_point():
                value.data = value.data.double()
        if isinstance(self.names["criterion"], nn.Module):
            self.names["criterion"].double()
        self.optimizer = self.names["optimizer"]

    def load(self, train: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """Stands in for torchvision's reader, which refuses colour."""
        split = self.case.train if train else self.case.test
        return split.images, split.labels

    def weights(self) -> Tensors:
        return {name: value.clone() for name, value in self.model.state_dict().items()}

    def optimizer_state(self) -> Tensors:
        return {
            f"{name}.{key}": value.clone()
            for name, parameter in self.model.named_parameters()
            for key, value in self.optimizer.state.get(parameter, {}).items()
            if key != "step"
        }

    def inputs(self, images: torch.Tensor) -> torch.Tensor:
        transform = self.names["train_loader"].dataset.transform
        return torch.stack([transform(image.numpy()) for image in images]).double()

    @torch.no_grad()
    def redraw_near_kinks(self, batch: list[int]) -> None:
        images, rows = self.case.train.images, torch.tensor(batch)
        buffers = [(buffer, buffer.clone()) for buffer in self.model.buffers()]
        for _ in range(500):
            inputs = self.inputs(images[rows])
            with in_double(), KinkFinder(len(rows), self.narrow_margin) as finder:
                self.model(inputs)
            for buffer, before in buffers:
                buffer.copy_(before)
            marked = rows[finder.marked]
            if not len(marked):
                return
            images[marked] = self.case.random_images(len(marked))
            rows = rows if buffers else marked  # batch statistics tie the samples together
        raise AssertionError("no samples keep clear of this model's kinks")

    def mean_loss(self, loss: torch.Tensor, rows: int) -> float:
        is_sum = getattr(self.names["criterion"], "reduction", "mean") == "sum"
        return loss.item() / (rows if is_sum else 1)

    def run(self, images: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The outputs, a row for each sample, and the loss."""
        inputs = self.inputs(images)
        with in_double():
            outputs = self.model(inputs)
            return outputs.reshape(len(labels), -1), self.names["criterion"](outputs, labels)

    def step(self, batch: list[int]) -> tuple[float, int]:
        """Updates the model; returns the mean loss and how many samples it got right."""
        labels = self.case.train.labels[batch]
        outputs, loss = self.run(self.case.train.images[batch], labels)
        self.model.zero_grad()
        loss.backward()
        if "max_grad_norm" in self.names:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.names["max_grad_norm"])
        self.optimizer.step()
        return self.mean_loss(loss, len(batch)), int((outputs.argmax(1) == labels).sum())

    def advance_schedule(self, interval: str) -> None:
        if "scheduler" in self.names and self.names.get("scheduler_interval", "step") == interval:
            self.names["scheduler"].step()

    def train(self, redraw: bool = True) -> History:
        """Follows the file's recipe. With `redraw`, it rewrites the data to avoid kinks."""
        history = History(self.weights())
        self.model.train()
        for epoch in range(self.names["epochs"]):
            total_loss, total_correct, samples = 0.0, 0, 0
            for batch in self.names["train_loader"].batch_sampler:
                if redraw and epoch == 0:
                    self.redraw_near_kinks(batch)
                history.rates.append(self.optimizer.param_groups[0]["lr"])
                loss, correct = self.step(batch)
                self.advance_schedule("step")
                history.losses.append(loss)
                history.first_state = history.first_state or self.optimizer_state()
                total_loss += loss * len(batch)
                total_correct += correct
                samples += len(batch)
            self.advance_schedule("epoch")
            history.epoch_losses.append(total_loss / samples)
            history.epoch_accuracies.append(total_correct / samples)
        history.final, history.final_state = self.weights(), self.optimizer_state()
        self.case.write()
        return history

    @torch.no_grad()
    def evaluate(self) -> dict[str, Any]:
        test = self.case.test
        self.model.eval()
        outputs, total = self.run(test.images, test.labels)
        loss = self.mean_loss(total, len(outputs))
        accuracy = (outputs.argmax(1) == test.labels).double().mean().item()
        return {"outputs": outputs, "loss": loss, "accuracy": accuracy}
