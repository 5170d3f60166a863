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
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path

from gradcc_runs import Program, check_seconds
from idx_data import first_samples
from job import (
    EAGER,
    ERROR_BOUNDS,
    PEER_KEYS,
    Job,
    Prepared,
    Setting,
    Weights,
    likely_settings,
    peer_settings,
    update_error,
)
from report import FUSED, ONE_THREAD, UNFUSED, Comparison, Entry, as_json, markdown
from worker import RunFailed, Worker

SETTLE_SECONDS = 0.3  # for the last contender's threads to stop spinning
PEER_BATCHES = 64
LEAST_STEPS_OF_FIRST_EPOCH = 50  # with fewer, touching new memory would show
LOOSEST_BOUND = 0.4  # a halved update must still fail
GRADCC = Path(__file__).resolve().parents[1] / "build" / "gradcc"


@dataclass(frozen=True)
class Rules:
    gradcc: Path
    peers: tuple[str, ...] = PEER_KEYS
    likely: bool = False  # only the peers' likeliest settings
    unfused: bool = True
    evaluation: bool = False
    rounds: int = 5
    seconds: float = 2
    one_thread: bool = False
    compile_cache: Path | None = None  # lasts between runs; torch.compile then has no cold start


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Reference:
    """The updates of eager PyTorch."""

    def __init__(self, worker: Worker, prepared: Prepared) -> None:
        self.before, self.after, _ = worker.call("train_for_check", prepared, EAGER)
        self.own_spread = 0.0
        if prepared.has_batch_norm:  # where rounding moves PyTorch's own update a long way
            noisy = worker.call("train_for_check", prepared, replace(EAGER, input_noise=1e-5))[1]
            self.own_spread = update_error(noisy, self.before, self.after)
            say(f"  PyTorch under input noise: update error {self.own_spread:.1e}")

    def verify(self, entry: Entry, weights: Weights, precision: str = "fp32") -> None:
        entry.update_error = error = update_error(weights, self.before, self.after)
        say(f"  {entry.name} {entry.variant}: update error {error:.1e}")
        if not error <= max(ERROR_BOUNDS[precision], min(3 * self.own_spread, LOOSEST_BOUND)):
            raise RunFailed(f"the updates of {entry.name} differ from PyTorch's by {error:.1%}")


@dataclass
class Contender:
    entry: Entry
    step_seconds: Callable[[], float]
    peak_bytes: Callable[[], int] | None  # if they mean anything
    start_evaluating: Callable[[], Callable[[], float]] | None


class Contest:
    def __init__(self, job: Job, rules: Rules, stack: ExitStack) -> None:
        self.job, self.rules, self.stack = job, rules, stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.check_seconds = check_seconds(rules.gradcc, job)
        with Worker(EAGER, self.scratch) as worker:
            self.prepared: Prepared = worker.call("prepare", job, self.scratch, PEER_BATCHES)
            self.reference = Reference(worker, self.prepared)
        self.entries: list[Entry] = []
        self.ready: list[Contender] = []
        self.compile_cold_start: float | None = None

    def add_gradcc(self, name: str) -> Program:
        prepared = self.prepared
        program = Program(self.rules.gradcc, self.job, name == FUSED, self.scratch)
        entry = Entry(name, cold_start_seconds=program.cold_build_seconds)
        self.reference.verify(entry, program.weights_after_check(prepared))
        self.entries.append(entry)
        steps = max(2, round(self.rules.seconds / program.rough_step_seconds()))
        if prepared.epoch_steps <= 3 * steps and steps >= LEAST_STEPS_OF_FIRST_EPOCH:
            epochs = max(1, min(steps // prepared.epoch_steps, prepared.epochs))
            measure = partial(program.step_seconds, self.job.data, epochs, prepared.epoch_steps, 0)
        else:
            part = first_samples(self.job.data, steps * prepared.batch_size, program.fresh_path())
            measure = partial(program.step_seconds, part, 2, steps, 1)
        evaluate = partial(program.evaluation_seconds, self.job.data, prepared.batch_size)
        self.ready.append(Contender(entry, measure, lambda: program.peak_bytes, lambda: evaluate))
        if name == FUSED and self.rules.one_thread:
            alone = Entry(ONE_THREAD)
            self.entries.append(alone)
            self.ready.append(Contender(alone, partial(measure, "--threads=1"), None, None))
        return program

    def add_peer(self, setting: Setting) -> None:
        entry = Entry(setting.peer, setting.variant)
        self.entries.append(entry)
        cache = self.rules.compile_cache or self.scratch
        with Worker(setting, cache) as worker:
            _, weights, first = worker.call("train_for_check", self.prepared, setting)
        if setting.engine == "compile" and not self.rules.compile_cache:
            # Only the first setting finds the cache empty.
            self.compile_cold_start = entry.cold_start_seconds = self.compile_cold_start or first
        elif setting.engine == "jax":
            entry.cold_start_seconds = first
        self.reference.verify(entry, weights)

        worker = self.stack.enter_context(Worker(setting, cache))
        worker.call("Timer", self.job, self.prepared, setting)
        measure = partial(worker.call, "measure", self.rules.seconds)

        def evaluate() -> Callable[[], float]:
            worker.call("switch_to_evaluation")
            return measure

        # JAX's process also holds PyTorch, which read the model file.
        peak = None if setting.engine == "jax" else partial(worker.call, "peak_bytes")
        self.ready.append(Contender(entry, measure, peak, evaluate))

    def take_turns(self, turns: list[tuple[Callable[[], float], list[float]]]) -> None:
        for number in range(self.rules.rounds):
            say(f"  round {number + 1} of {self.rules.rounds}")
            for measure, milliseconds in turns[:: -1 if number % 2 else 1]:
                time.sleep(SETTLE_SECONDS)
                milliseconds.append(measure() * 1e3)

    def run(self) -> Comparison:
        fused = self.add_gradcc(FUSED)
        if self.rules.unfused:
            self.add_gradcc(UNFUSED)
        settings = likely_settings if self.rules.likely else peer_settings
        for key in self.rules.peers:
            for setting in settings(key, self.prepared.has_images):
                try:
                    self.add_peer(setting)
                except RunFailed as failure:
                    self.entries[-1].failure = str(failure)
                    say(f"  {setting.peer} {setting.variant}: {failure}")

        self.take_turns([(each.step_seconds, each.entry.step_ms) for each in self.ready])
        for each in self.ready:
            each.entry.peak_mb = each.peak_bytes() / 1e6 if each.peak_bytes else None
        if self.rules.evaluation:
            self.take_turns(
                [
                    (start(), each.entry.evaluation_ms)
                    for each in self.ready
                    if (start := each.start_evaluating)
                ]
            )
        return Comparison(
            self.job.file.stem,
            self.prepared.batch_size,
            self.check_seconds,
            fused.cached_build_seconds,
            fused.step_flops(),
            self.entries,
        )


def compare(job: Job, rules: Rules) -> Comparison:
    with ExitStack() as stack:
        return Contest(job, rules, stack).run()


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
    add("--gradcc", type=Path, default=GRADCC)
    add("--model", help="as for gradcc")
    add("--input", help="as for gradcc")
    add("--set", action="append", default=[], metavar="NAME=EXPR", help="as for gradcc")
    add("--peers", nargs="+", choices=PEER_KEYS, default=PEER_KEYS)
    add("--likely", action="store_true", help="run only the peers' likeliest settings")
    add("--evaluation", action="store_true", help="also time evaluation")
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=2, help="about how long a turn is")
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
    rules = Rules(
        options.gradcc,
        tuple(options.peers),
        options.likely,
        True,
        options.evaluation,
        options.rounds,
        options.seconds,
    )
    comparisons = []
    for file in options.files:
        say(str(file))
        job = Job(file, options.data, options.model, options.input, tuple(options.set))
        try:
            comparisons.append(compare(job, rules))
        except RunFailed as failure:
            sys.exit(f"{file}: {failure}")
    machine = describe_machine()
    if options.json:
        print(json.dumps(as_json(comparisons, machine), indent=2))
    else:
        print(markdown(comparisons, machine))


if __name__ == "__main__":
    main()
