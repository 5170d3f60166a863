"""Builds and runs a model with gradcc, as a user would."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from safetensors.numpy import load_file

from job import Job, Weights
from worker import RunFailed, fair_environment

CHECK_REPEATS = 9


def timed(command: list[str | Path], **environment: str) -> float:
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
        self.job = job
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.path = self.folder / "train"
        self.peak_bytes = 0
        build: list[str | Path] = [gradcc, "build", *job.gradcc_arguments(), "-o", self.path]
        build += [] if fused else ["--no-fuse"]
        self.cold_build_seconds = timed(build, GRADCC_CACHE=str(self.folder))
        self.cached_build_seconds = timed(build, GRADCC_CACHE=str(self.folder))

    def train(self, steps: int) -> Path:
        """Returns the run's folder."""
        out, memory = Path(tempfile.mkdtemp(dir=self.folder)) / "run", self.folder / "memory"
        # A direct child would count this process's memory in its own peak.
        measure: list[str | Path] = ["time", "--format=%M", f"--output={memory}"]
        timed([*measure, self.path, f"--data={self.job.data}", f"--steps={steps}", f"--out={out}"])
        self.peak_bytes = max(self.peak_bytes, int(memory.read_text()) * 1024)
        return out

    def weights_after(self, steps: int) -> Weights:
        return load_file(self.train(steps) / "model.safetensors")

    def step_seconds(self, epoch_steps: int) -> float:
        """Over the first epoch of an ordinary run, with its shuffling, loading and logging."""
        (seconds,) = epoch_seconds(self.train(epoch_steps))
        return seconds / epoch_steps
