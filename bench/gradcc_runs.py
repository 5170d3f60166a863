"""Builds and runs a model with gradcc, as a user would."""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from job import Job, Prepared, Weights
from worker import RunFailed, fair_environment

CHECK_REPEATS = 9


def timed(command: Sequence[str | Path], **environment: str) -> float:
    environment["CCACHE_DISABLE"] = "1"  # or a build with an empty cache would not be cold
    began = time.perf_counter()
    done = subprocess.run(
        command, env=fair_environment() | environment, capture_output=True, text=True
    )
    if done.returncode != 0:
        raise RunFailed(done.stderr.strip())
    return time.perf_counter() - began


def check_seconds(gradcc: Path, job: Job) -> float:
    command: list[str | Path] = [gradcc, "check", *job.gradcc_arguments()]
    return statistics.median(timed(command) for _ in range(CHECK_REPEATS))


def epoch_seconds(run: Path) -> list[float]:
    events = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    return [event["train_seconds"] for event in events if event["event"] == "epoch"]


class Program:
    def __init__(self, gradcc: Path, job: Job, fused: bool, scratch: Path) -> None:
        self.gradcc, self.job, self.fused = gradcc, job, fused
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.path = self.folder / "train"
        self.peak_bytes = 0
        self.cold_build_seconds = self.build(job, self.path)
        self.cached_build_seconds = self.build(job, self.path)

    def build(self, job: Job, path: Path) -> float:
        command: list[str | Path] = [self.gradcc, "build", *job.gradcc_arguments(), "-o", path]
        return timed(command + ([] if self.fused else ["--no-fuse"]), GRADCC_CACHE=str(self.folder))

    def fresh_path(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder)) / "run"

    def weights_after_check(self, prepared: Prepared) -> Weights:
        program, out = self.fresh_path(), self.fresh_path()
        self.build(prepared.check_job, program)
        options = [f"--data={prepared.check_job.data}", f"--weights={prepared.check_weights}"]
        timed([program, *options, f"--steps={prepared.check_steps}", f"--out={out}"])
        return load_file(out / "model.safetensors")

    def step_seconds(
        self, data: Path, epochs: int, epoch_steps: int, skipped: int, *options: str
    ) -> float:
        """Over an ordinary run but its first `skipped` epochs, with shuffling and logging."""
        out, memory = self.fresh_path(), self.folder / "memory"
        # A direct child would count this process's memory in its own peak.
        measure: list[str | Path] = ["time", "--format=%M", f"--output={memory}"]
        steps = epochs * epoch_steps
        timed([*measure, self.path, f"--data={data}", f"--steps={steps}", f"--out={out}", *options])
        self.peak_bytes = max(self.peak_bytes, int(memory.read_text()) * 1024)
        seconds = statistics.mean(epoch_seconds(out)[skipped:])
        shutil.rmtree(out)
        return seconds / epoch_steps

    def report(self, *command: str | Path) -> list[Any]:
        done = subprocess.run(command, capture_output=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def rough_step_seconds(self) -> float:
        events = self.report(self.path, "bench", f"--data={self.job.data}", "--json")
        return events[-1]["step_ms"] / 1e3

    def step_flops(self) -> float:
        """By the textbook, as if every product were dense and direct."""
        (listing,) = self.report(self.gradcc, "inspect", *self.job.gradcc_arguments(), "--json")
        return sum(kernel["flops"] for kernel in listing["kernels"])

    def evaluation_seconds(self, data: Path, samples: int) -> float:
        """For that many samples, in memory as the peers' are."""
        events = self.report(self.path, "bench", f"--data={data}", "--steps=1", "--json")
        (found,) = (event for event in events if event["event"] == "evaluation")
        return found["batch_ms"] / 1e3 * samples / found["batch"]
