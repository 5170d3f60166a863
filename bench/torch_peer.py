"""A training step under PyTorch: eager, tuned, compiled or captured in a CUDA graph."""

from collections.abc import Callable
from functools import partial

import torch
import torch._inductor.config

from job import Setting
from model_file import Batch, ModelWithLoss, Recipe

HAVE_FUSED_FORM = (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW)
STEPS_BEFORE_CAPTURE = 2  # the libraries choose kernels, and the optimizer makes its state


def set_gpu_flags(setting: Setting) -> None:
    """They belong to the whole process."""
    if setting.precision:
        torch.backends.cudnn.benchmark = setting.tuned
        torch.backends.cudnn.allow_tf32 = setting.precision != "fp32"
        torch.backends.cuda.matmul.allow_tf32 = setting.precision in ("tf32", "bf16")


class TorchPeer:
    def __init__(self, recipe: Recipe, setting: Setting, batches: list[Batch]) -> None:
        self.recipe = recipe
        self.batches = batches
        self.on_gpu = setting.device == "cuda"
        recipe.model.to(setting.device)
        recipe.criterion.to(setting.device)
        for at, (samples, labels) in enumerate(batches):
            batches[at] = samples.to(setting.device), labels.to(setting.device)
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
            # Past this many forms of one function, it would quietly stop compiling.
            torch._dynamo.config.cache_size_limit = 64
            torch._inductor.config.freezing = True  # in evaluation only
            self.loss = torch.compile(self.loss, dynamic=False, mode=setting.compile_mode)
        if setting.precision == "bf16":
            self.loss = torch.autocast(setting.device, torch.bfloat16)(self.loss)
        if setting.compile_optimizer:
            self.update = torch.compile(lambda: recipe.optimizer.step())

    def step(self, batch: int) -> None:
        self.train_on(self.batches[batch])

    def evaluate(self, batch: int) -> None:
        if self.recipe.model.training:
            self.recipe.model.eval()
        with torch.no_grad():
            self.loss(*self.batches[batch])

    def train_on(self, batch: Batch) -> None:
        recipe = self.recipe
        recipe.optimizer.zero_grad()
        self.loss(*batch).backward()
        if recipe.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(recipe.model.parameters(), recipe.max_grad_norm)
        self.update()

    def follow_schedule(self) -> None:
        """The optimizer reads its groups at each step."""

    def finish(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def weights(self) -> dict[str, torch.Tensor]:
        return dict(self.recipe.model.named_parameters())


class GraphPeer(TorchPeer):
    """The whole step as one CUDA graph. Without a GPU it only goes through the motions."""

    def __init__(self, recipe: Recipe, setting: Setting, batches: list[Batch]) -> None:
        super().__init__(recipe, setting, batches)
        for group in recipe.optimizer.param_groups:
            if "capturable" in group:
                group["capturable"] = self.on_gpu
        self.inputs = (batches[0][0].clone(), batches[0][1].clone())
        self.stream = torch.cuda.Stream() if self.on_gpu else None
        self.steps_done = 0
        self.replay: Callable[[], None] | None = None

    def step(self, batch: int) -> None:
        for held, given in zip(self.inputs, self.batches[batch], strict=True):
            held.copy_(given)
        self.steps_done += 1
        if self.steps_done <= STEPS_BEFORE_CAPTURE:
            self.finish()
            with torch.cuda.stream(self.stream):
                self.train_on(self.inputs)
            self.finish()
        else:
            self.replay = self.replay or self.capture()
            self.replay()

    def capture(self) -> Callable[[], None]:
        if not self.on_gpu:
            return partial(self.train_on, self.inputs)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self.stream):
            self.train_on(self.inputs)
        return graph.replay

    def follow_schedule(self) -> None:
        self.replay = None  # the graph holds the old rates
