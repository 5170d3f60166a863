"""Times a model file's training step under gradcc, PyTorch and JAX, on the same real data.

Every contender must first reproduce PyTorch's weight updates. Then they take turns, over several
rounds. Run it on an idle machine; `taskset` chooses the cores for all of them.
"""

import argparse
import json
import os
import platform
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import metadata
from pathlib import Path

from gradcc_runs import Program, check_seconds
from job import (
    EAGER,
    ERROR_BOUNDS,
    PEER_KEYS,
    Job,
    Prepared,
    Setting,
    Weights,
    peer_settings,
    update_error,
)
from report import FUSED, UNFUSED, Comparison, Entry, as_json, markdown
from worker import RunFailed, Worker

SETTLE_SECONDS = 0.3  # for the last contender's threads to stop spinning


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Reference:
    """The updates of eager PyTorch."""

    def __init__(self, worker: Worker, prepared: Prepared) -> None:
        self.before, self.after, _ = worker.call("train_for_check", prepared, EAGER)

    def verify(self, entry: Entry, weights: Weights, precision: str = "fp32") -> None:
        entry.update_error = error = update_error(weights, self.before, self.after)
        say(f"  {entry.name} {entry.variant}: update error {error:.1e}")
        if not error <= ERROR_BOUNDS[precision]:
            raise RunFailed(f"the updates of {entry.name} differ from PyTorch's by {error:.1%}")


class Contest:
    def __init__(self, job: Job, options: argparse.Namespace, stack: ExitStack) -> None:
        self.job, self.options, self.stack = job, options, stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.check_seconds = check_seconds(options.gradcc, job)
        with Worker(EAGER, self.scratch) as worker:
            self.prepared: Prepared = worker.call("prepare", job, self.scratch)
            self.reference = Reference(worker, self.prepared)
        self.entries: list[Entry] = []
        # For each contender that is ready: seconds a step, and peak bytes if they mean anything.
        self.ready: list[tuple[Entry, Callable[[], float], Callable[[], int] | None]] = []
        self.compile_cold_start: float | None = None

    def add_gradcc(self, name: str) -> Program:
        program = Program(self.options.gradcc, self.job, name == FUSED, self.scratch)
        entry = Entry(name, cold_start_seconds=program.cold_build_seconds)
        checked = Program(self.options.gradcc, self.prepared.check_job, name == FUSED, self.scratch)
        self.reference.verify(entry, checked.weights_after(self.prepared.check_steps))
        self.entries.append(entry)
        measure = partial(program.step_seconds, self.prepared.epoch_steps)
        self.ready.append((entry, measure, lambda: program.peak_bytes))
        return program

    def add_peer(self, setting: Setting) -> None:
        entry = Entry(setting.peer, setting.variant)
        self.entries.append(entry)
        with Worker(setting, self.scratch) as worker:
            _, weights, first = worker.call("train_for_check", self.prepared, setting)
        if setting.engine == "compile":  # only the first setting finds the cache empty
            self.compile_cold_start = entry.cold_start_seconds = self.compile_cold_start or first
        elif setting.engine == "jax":
            entry.cold_start_seconds = first
        self.reference.verify(entry, weights)

        worker = self.stack.enter_context(Worker(setting, self.scratch))
        worker.call("Timer", self.job, self.prepared, setting)
        # JAX's process also holds PyTorch, which read the model file.
        peak = None if setting.engine == "jax" else partial(worker.call, "peak_bytes")
        self.ready.append((entry, partial(worker.call, "measure", self.options.seconds), peak))

    def run(self) -> Comparison:
        fused = self.add_gradcc(FUSED)
        self.add_gradcc(UNFUSED)
        for key in self.options.peers:
            for setting in peer_settings(key, self.prepared.has_images):
                try:
                    self.add_peer(setting)
                except RunFailed as failure:
                    self.entries[-1].failure = str(failure)
                    say(f"  {setting.peer} {setting.variant}: {failure}")

        for number in range(self.options.rounds):
            say(f"  round {number + 1} of {self.options.rounds}")
            for entry, measure, peak in self.ready[:: -1 if number % 2 else 1]:
                time.sleep(SETTLE_SECONDS)
                entry.step_ms.append(measure() * 1e3)
                entry.peak_mb = peak() / 1e6 if peak else None
        return Comparison(
            self.job.file.stem,
            self.prepared.batch_size,
            self.check_seconds,
            fused.cached_build_seconds,
            self.entries,
        )


def describe_machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = named[1] if named else platform.machine()
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in ("torch", "jax") if name in installed]
    return f"{cpu}, {len(os.sched_getaffinity(0))} cores; {', '.join(versions)}."


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="MODEL.py")
    add("--data", type=Path, required=True, help="a folder of IDX files, or a torchvision root")
    add("--gradcc", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "gradcc")
    add("--model", help="as for gradcc")
    add("--input", help="as for gradcc")
    add("--set", action="append", default=[], metavar="NAME=EXPR", help="as for gradcc")
    add("--peers", nargs="+", choices=PEER_KEYS, default=PEER_KEYS)
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=2, help="a peer's turn in a round; gradcc's is an epoch")
    add("--json", action="store_true", help="print every setting and round as JSON")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not options.gradcc.is_file():
        parser.error(f"there is no {options.gradcc}; run make, or give --gradcc")
    options.gradcc = options.gradcc.resolve()
    return options


def main() -> None:
    options = parse_options()
    comparisons = []
    for file in options.files:
        say(str(file))
        job = Job(file, options.data, options.model, options.input, tuple(options.set))
        try:
            with ExitStack() as stack:
                comparisons.append(Contest(job, options, stack).run())
        except RunFailed as failure:
            sys.exit(f"{file}: {failure}")
    machine = describe_machine()
    if options.json:
        print(json.dumps(as_json(comparisons, machine), indent=2))
    else:
        print(markdown(comparisons, machine))


if __name__ == "__main__":
    main()
