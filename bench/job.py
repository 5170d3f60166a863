"""What is timed: a model file with its options, and the settings that peers run it under."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Weights = dict[str, NDArray[np.float32]]

# For update_error, by gradcc's --precision. Adam turns the rounding error of a tiny gradient into a
# full step, and coarser operands send more ReLUs and pools to their other branch.
ERROR_BOUNDS = {"fp32": 0.02, "default": 0.15, "tf32": 0.15, "bf16": 0.35}


def update_error(found: Weights, before: Weights, after: Weights) -> float:
    """The distance from `after`, relative to the size of the update, over all parameters."""

    def distance(other: Weights) -> float:
        return math.hypot(*(np.linalg.norm(other[name] - w) for name, w in after.items()))

    return distance(found) / distance(before)


@dataclass(frozen=True)
class Job:
    file: Path
    data: Path
    model: str | None
    input: str | None
    settings: tuple[str, ...]

    def gradcc_arguments(self) -> list[str]:
        options = [("model", self.model), ("input", self.input)]
        options += [("set", setting) for setting in self.settings]
        return [str(self.file), *(f"--{name}={value}" for name, value in options if value)]


@dataclass(frozen=True)
class Prepared:
    """What the peers share, made once for a job."""

    batches: Path  # an epoch's full batches, transformed and shuffled
    batch_size: int
    epoch_steps: int
    epochs: int
    has_images: bool
    # The numbers are checked with no dropout and on just one batch, which no shuffle can change.
    check_job: Job
    check_steps: int
    check_weights: Path
    has_batch_norm: bool


@dataclass(frozen=True)
class Setting:
    """One way to run a peer. The report keeps each peer's fastest."""

    peer: str
    variant: str = ""
    engine: Literal["eager", "graph", "compile", "jax"] = "eager"
    tuned: bool = True  # the fused optimizer, no denormals, an allocator that keeps its memory
    channels_last: bool = False  # for JAX, also dense weights as [in, out]
    one_thread: bool = False
    compile_optimizer: bool = False
    synchronous: bool = False
    device: str = "cpu"
    precision: str | None = None  # gradcc's --precision, or "default"; None changes nothing
    compile_mode: str | None = None
    input_noise: float = 0


EAGER = Setting("PyTorch eager", tuned=False)
PEER_KEYS = ("eager", "tuned", "compile", "jax")


def peer_settings(key: str, has_images: bool) -> list[Setting]:
    layouts = [("channels first", False), ("channels last", True)]
    torch_layouts = layouts if has_images else [("", False)]
    if key == "eager":
        return [EAGER]
    if key == "tuned":
        return [
            *(Setting("PyTorch tuned", name, channels_last=last) for name, last in torch_layouts),
            Setting("PyTorch tuned", "one thread", channels_last=has_images, one_thread=True),
        ]
    if key == "compile":
        peer = "torch.compile"
        return [
            *(Setting(peer, name, "compile", channels_last=last) for name, last in torch_layouts),
            Setting(
                peer,
                "compiled optimizer",
                "compile",
                channels_last=has_images,
                compile_optimizer=True,
            ),
        ]
    return [
        Setting("JAX jit", name + dispatch, "jax", channels_last=last, synchronous=bool(dispatch))
        for name, last in [("PyTorch's layouts", False), ("Flax's layouts", True)]
        for dispatch in ("", ", synchronous")
    ]


def likely_settings(key: str, has_images: bool) -> list[Setting]:
    """Only those that have been the fastest on some model of the kind."""
    settings = peer_settings(key, has_images)
    if has_images:
        return [each for each in settings if each.variant == "channels last"]
    return [] if key == "eager" else [s for s in settings if not s.compile_optimizer]


GPU_PEERS = {
    "eager": EAGER,
    "tuned": Setting("PyTorch tuned"),
    "graph": Setting("CUDA graph", engine="graph"),
    "compile": Setting("torch.compile", engine="compile", compile_mode="reduce-overhead"),
    "jax": Setting("JAX jit", engine="jax"),
}


def gpu_settings(key: str, has_images: bool, device: str, precision: str) -> list[Setting]:
    first = replace(GPU_PEERS[key], device=device, precision=precision)
    last = replace(first, variant="channels last", channels_last=True)
    if key == "eager" or not has_images:
        return [first]
    # Without tensor cores either layout may win. Compiling both would take too long.
    return [last] if key in ("compile", "jax") else [last, first]
