"""What runs inside a peer's process. Each setting has processes of its own, since the allocator,
the thread pool and the denormal mode belong to a whole process."""

import os
import time
import warnings
from pathlib import Path
from typing import Protocol

import torch
from safetensors.torch import load_file

from job import Job, Prepared, Setting, Weights
from model_file import Batch, Recipe, full_batches, load_recipe
from model_file import prepare as prepare
from torch_peer import GraphPeer, TorchPeer, set_gpu_flags

WARM_UP_SECONDS = 1.0


class Peer(Protocol):
    def step(self, batch: int) -> None: ...

    def evaluate(self, batch: int) -> None: ...

    def follow_schedule(self) -> None: ...

    def finish(self) -> None: ...

    def weights(self) -> dict[str, torch.Tensor]: ...


def start(job: Job, setting: Setting) -> Recipe:
    warnings.simplefilter("ignore")
    if setting.tuned:
        torch.set_flush_denormal(True)  # first, so that the worker threads inherit it
    cores = 1 if setting.one_thread else len(os.sched_getaffinity(0))
    if cores < torch.get_num_threads():
        torch.set_num_threads(cores)
    set_gpu_flags(setting)
    return load_recipe(job, setting.channels_last)


def make_peer(recipe: Recipe, setting: Setting, batches: list[Batch]) -> Peer:
    if setting.engine != "jax":
        return (GraphPeer if setting.engine == "graph" else TorchPeer)(recipe, setting, batches)
    from jax_peer import JaxPeer  # kept out of PyTorch's processes

    return JaxPeer(recipe, setting, batches)


def snapshot(peer: Peer) -> Weights:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in peer.weights().items()}


def train_for_check(prepared: Prepared, setting: Setting) -> tuple[Weights, Weights, float]:
    """The weights before and after the check's steps, and the seconds that the first step took."""
    recipe = start(prepared.check_job, setting)
    recipe.model.load_state_dict(load_file(prepared.check_weights))
    batches = full_batches(prepared.check_job, recipe)
    noisy = [(x + setting.input_noise * torch.randn_like(x), labels) for x, labels in batches]
    peer = make_peer(recipe, setting, noisy)
    before = snapshot(peer)
    seconds = []
    for _ in range(prepared.check_steps):
        began = time.perf_counter()
        peer.step(0)
        peer.finish()
        seconds.append(time.perf_counter() - began)
        if recipe.scheduler:  # here a step is also an epoch
            recipe.scheduler.step()
            peer.follow_schedule()
    return before, snapshot(peer), seconds[0]


class Timer:
    """Goes round the ready-made batches. The peers are spared the schedule and all logging."""

    def __init__(self, job: Job, prepared: Prepared, setting: Setting) -> None:
        recipe = start(job, setting)
        batches = torch.load(prepared.batches)
        self.batch_count = len(batches)
        self.batch_bytes = sum(samples.nbytes for samples, _ in batches)
        self.peer = make_peer(recipe, setting, batches)
        self.steps_done = 0
        self.work = self.peer.step
        self.warm_up()

    def warm_up(self) -> None:
        self.run(1)  # compiles
        self.step_seconds = self.run(1)
        self.measure(WARM_UP_SECONDS / 4)
        if self.step_seconds < WARM_UP_SECONDS:
            self.measure(WARM_UP_SECONDS)

    def switch_to_evaluation(self) -> None:
        self.work = self.peer.evaluate
        self.warm_up()

    def run(self, steps: int) -> float:
        began = time.perf_counter()
        for step in range(self.steps_done, self.steps_done + steps):
            self.work(step % self.batch_count)
        self.peer.finish()
        self.steps_done += steps
        return (time.perf_counter() - began) / steps

    def measure(self, seconds: float) -> float:
        """Seconds a step, over about that long."""
        self.step_seconds = self.run(max(1, round(seconds / self.step_seconds)))
        return self.step_seconds

    def peak_bytes(self) -> int:
        """Without the ready-made batches, which an ordinary run would not hold."""
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 - self.batch_bytes


class Timers:
    """Several models or precisions in one process, since starting one on a GPU takes seconds."""

    def __init__(self) -> None:
        self.timers: dict[tuple[Job, Setting], Timer] = {}

    def check(self, prepared: Prepared, setting: Setting) -> Weights:
        return train_for_check(prepared, setting)[1]

    def add(self, job: Job, prepared: Prepared, setting: Setting) -> None:
        self.timers[job, setting] = Timer(job, prepared, setting)

    def measure(self, job: Job, setting: Setting, seconds: float) -> float:
        set_gpu_flags(setting)
        timer = self.timers[job, setting]
        timer.step_seconds = timer.run(10)  # the others were busy when it last ran
        return timer.measure(seconds)
