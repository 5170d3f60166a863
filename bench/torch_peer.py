"""A training step under PyTorch: eager, tuned or compiled."""

from collections.abc import Callable

import torch

from job import Setting
from model_file import Batch, ModelWithLoss, Recipe

HAVE_FUSED_FORM = (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW)


class TorchPeer:
    def __init__(self, recipe: Recipe, setting: Setting, batches: list[Batch]) -> None:
        self.recipe = recipe
        self.batches = batches
        if setting.channels_last:
            recipe.model.to(memory_format=torch.channels_last)
            for at, (samples, labels) in enumerate(batches):
                if samples.dim() == 4:
                    batches[at] = samples.to(memory_format=torch.channels_last), labels
        if setting.tuned and not setting.compile_optimizer:
            form = "fused" if isinstance(recipe.optimizer, HAVE_FUSED_FORM) else "foreach"
            for group in recipe.optimizer.param_groups:
                group[form] = True

        self.loss: Callable[..., torch.Tensor] = ModelWithLoss(recipe)
        self.update: Callable[[], object] = recipe.optimizer.step
        if setting.engine == "compile":
            self.loss = torch.compile(self.loss, dynamic=False)
        if setting.compile_optimizer:
            self.update = torch.compile(lambda: recipe.optimizer.step())

    def step(self, batch: int) -> None:
        recipe = self.recipe
        recipe.optimizer.zero_grad()
        self.loss(*self.batches[batch]).backward()
        if recipe.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(recipe.model.parameters(), recipe.max_grad_norm)
        self.update()

    def follow_schedule(self) -> None:
        """The optimizer reads its groups at each step."""

    def finish(self) -> None:
        """Steps are synchronous."""

    def weights(self) -> dict[str, torch.Tensor]:
        return dict(self.recipe.model.named_parameters())
