"""PyTorch Lightning's LightningModule: its loss, its optimizer and its saved arguments."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import _gradcc
import torch
from torch import Tensor, nn

from .python.mappings import EasyDict

# With any of these, training is more than a step for each batch.
_HOOKS = """
    backward configure_callbacks configure_gradient_clipping configure_model lr_scheduler_step
    on_after_backward on_after_batch_transfer on_before_backward on_before_batch_transfer
    on_before_optimizer_step on_before_zero_grad on_fit_start on_train_batch_end
    on_train_batch_start on_train_epoch_end on_train_epoch_start on_train_start optimizer_step
    optimizer_zero_grad setup train_dataloader training_step_end transfer_batch_to_device
"""


class _Saved(EasyDict):
    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def _only(found: Any, what: str) -> Any:
    if not isinstance(found, (list, tuple)):
        return found
    if len(found) > 1:
        raise ValueError(f"configure_optimizers returns {len(found)} {what}; keep one")
    return found[0] if found else None


def _recipe(configured: Any) -> dict[str, Any]:
    if isinstance(configured, (list, tuple)) and isinstance(configured[0], list):
        configured = dict(zip(("optimizer", "lr_scheduler"), configured, strict=True))
    configured = _only(configured, "optimizers")
    if not isinstance(configured, dict):
        configured = {"optimizer": configured}
    schedule = _only(configured.get("lr_scheduler"), "schedulers")
    if not isinstance(schedule, dict):
        schedule = {"scheduler": schedule}
    is_watching = isinstance(schedule["scheduler"], torch.optim.lr_scheduler.ReduceLROnPlateau)
    if is_watching or schedule.get("frequency", 1) != 1:
        raise ValueError(
            "configure_optimizers' monitor and frequency are not supported; remove the method, "
            "and name an optimizer and a scheduler at the top level"
        )
    return {
        "optimizer": _only(configured["optimizer"], "optimizers"),
        "scheduler": schedule["scheduler"],
        "scheduler_interval": schedule.get("interval", "epoch"),
    }


def _recording(forward: Callable[..., Any], results: list[Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        results.append(forward(*arguments, **options))
        return results[-1]

    return call


class LightningModule(_gradcc.Lightning):  # type: ignore[misc]
    automatic_optimization = True
    device = torch.device("cpu")
    current_epoch = global_step = trainer = logger = _gradcc.unknown(
        "the Trainer's state is known only when the program runs; do without it"
    )

    def __init__(self) -> None:
        super().__init__()
        self.hparams: Any = _Saved()

    def log(self, *arguments: Any, **options: Any) -> None:
        pass

    log_dict = print = log

    def _save_arguments(self, local: Any, owner: str | None, names: Any, ignore: Any) -> None:
        if owner != type(self).__name__:
            reason = f"call save_hyperparameters in the __init__ of {type(self).__name__} only"
            self.hparams = _gradcc.unknown(reason)
            return
        given = {}
        for name, parameter in list(signature(type(self).__init__).parameters.items())[1:]:
            if parameter.kind == Parameter.VAR_KEYWORD:
                given.update(local[name])
            elif parameter.kind != Parameter.VAR_POSITIONAL:
                given[name] = local[name]
        if names and not isinstance(names[0], str):
            given = dict(names[0] if isinstance(names[0], dict) else vars(names[0]))
        elif names:
            given = {name: given[name] for name in names}
        ignored = [ignore] if isinstance(ignore, str) else ignore or []
        self.hparams.update({name: given[name] for name in given if name not in ignored})

    def _name_recipe(self, names: dict[str, Any]) -> None:
        for hook in _HOOKS.split():
            if hasattr(type(self), hook):
                raise ValueError(f"gradcc does not run Lightning's {hook}; remove the method")
        if any("forward" in vars(module) for module in (self, *self.children())):
            raise ValueError("a forward that is assigned to a module is not supported; subclass it")
        if not self.automatic_optimization:
            raise ValueError("manual optimization is not supported; write a training loop")
        if hasattr(self, "configure_optimizers"):
            names.update(_recipe(self.configure_optimizers()))

    def _stop_recording(self) -> None:
        for module in (self, *self.children()):
            del module.forward

    def _scores_and_loss(self, x: Tensor, y: Tensor) -> tuple[Any, Any]:
        """The scores are what the step had from forward, or else from the last layer it called."""
        own: list[Any] = []
        parts: list[Any] = []
        for module in (self, *self.children()):
            module.forward = _recording(module.forward, own if module is self else parts)
        index = _gradcc.unknown("batch_idx is known only when the program runs; do without it")
        takes_index = len(signature(type(self).training_step).parameters) > 2
        loss = self.training_step((x, y), index) if takes_index else self.training_step((x, y))
        self._stop_recording()
        scores = own or [each for each in parts if torch.is_tensor(each) and each.dim()]
        if not scores:
            raise ValueError("training_step must call the model, as in self(x)")
        if not (own or self.training or type(self).forward is nn.Module.forward):
            scores = [self(x)]
        return scores[-1], loss["loss"] if isinstance(loss, dict) else loss
