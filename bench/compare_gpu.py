"""Times ready-built CUDA programs beside PyTorch and JAX, each at the same precision.

`make gpu-check` runs it. The peers are checked and compiled side by side, since that takes most of
the time; then the contenders take turns on an idle GPU.
"""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path

from compare import Reference, say
from gradcc_runs import epoch_seconds, timed
from job import EAGER, GPU_PEERS, Job, Prepared, Setting, gpu_settings
from report import FUSED, TUNED, Entry
from worker import RunFailed, Worker

PEER_BATCHES = 64  # each setting holds its own on the GPU
ROUNDS = 3
TURN_SECONDS = 0.2
SECONDS_KEPT_FOR_EACH_RACE = 8


@dataclass
class Race:
    """One model at one precision."""

    job: Job
    precision: str
    program: Path
    entries: list[Entry] = field(default_factory=list)
    ready: list[tuple[Entry, Worker, Setting]] = field(default_factory=list)


class Meeting:
    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options, self.stack = options, stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.races = [
            Race(
                Job(Path(file), options.data, None, None, tuple(options.set)), precision, Path(path)
            )
            for file, precision, path in options.race
        ]
        kept = min(SECONDS_KEPT_FOR_EACH_RACE * len(self.races), options.seconds / 2)
        self.last_entry = time.monotonic() + options.seconds - kept
        self.prepared: dict[Job, tuple[Prepared, Reference]] = {}

    def prepare(self, job: Job) -> None:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            with Worker(EAGER, self.scratch) as worker:
                prepared = worker.call("prepare", job, folder, PEER_BATCHES)
                self.prepared[job] = prepared, Reference(worker, prepared)
        except RunFailed as failure:
            say(f"{job.file}: {failure}")

    def enter(self, key: str, races: list[Race]) -> None:
        """Checks and warms up one peer for these races, in one process."""
        worker = self.stack.enter_context(Worker(GPU_PEERS[key], self.scratch))
        started = False
        for race in races:
            prepared, reference = self.prepared[race.job]
            for setting in gpu_settings(
                key, prepared.has_images, self.options.device, race.precision
            ):
                entry = Entry(setting.peer, setting.variant)
                race.entries.append(entry)
                try:
                    if time.monotonic() > self.last_entry:
                        raise RunFailed("out of time")
                    if not started:
                        worker.call("Timers")
                        started = True
                    reference.verify(entry, worker.call("check", prepared, setting), race.precision)
                    worker.call("add", race.job, prepared, setting)
                    race.ready.append((entry, worker, setting))
                except RunFailed as failure:
                    entry.failure = str(failure)

    def time_gradcc(self, race: Race, entry: Entry, cache: Path) -> None:
        """A round is an epoch of one ordinary run, after the first has made its graphs."""
        steps = self.prepared[race.job][0].epoch_steps
        out = Path(tempfile.mkdtemp(dir=self.scratch)) / "run"
        options = [f"--data={race.job.data}", f"--epochs={ROUNDS + 1}", f"--out={out}"]
        try:
            timed([race.program, *options], GRADCC_CACHE=str(cache))
            entry.step_ms = [seconds / steps * 1e3 for seconds in epoch_seconds(out)[1:]]
        except (RunFailed, OSError) as failure:
            entry.failure = str(failure)
        race.entries.append(entry)

    def time_peers(self, race: Race) -> None:
        for number in range(ROUNDS):
            for entry, worker, setting in race.ready[:: -1 if number % 2 else 1]:
                try:
                    entry.step_ms.append(
                        worker.call("measure", race.job, setting, TURN_SECONDS) * 1e3
                    )
                except RunFailed as failure:
                    entry.failure = entry.failure or str(failure)

    def run(self) -> None:
        with ThreadPoolExecutor(self.options.jobs) as pool:
            list(pool.map(self.prepare, dict.fromkeys(race.job for race in self.races)))
            races = [race for race in self.races if race.job in self.prepared]
            by_model = [[race for race in races if race.job == job] for job in self.prepared]
            # A peer that compiles gets a process for each model.
            entering = [
                pool.submit(self.enter, key, group)
                for key in self.options.peers
                for group in (by_model if key in ("compile", "jax") else [races])
            ]
            for future in entering:
                future.result()
        for race in races:
            self.time_gradcc(race, Entry(FUSED), self.scratch / "empty-cache")
            if self.options.tuned:
                self.time_gradcc(race, Entry(TUNED), self.options.tuned)
            self.time_peers(race)
            entries = [asdict(entry) for entry in race.entries]
            result = {"model": race.job.file.stem, "precision": race.precision, "entries": entries}
            print(json.dumps(result), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    race = ("MODEL.py", "PRECISION", "PROGRAM")
    add("--race", action="append", nargs=3, required=True, metavar=race, help="prints a JSON line")
    add("--data", type=Path, required=True)
    add("--set", action="append", default=[], metavar="NAME=EXPR", help="as the programs had it")
    add("--tuned", type=Path, metavar="CACHE", help="also time the tiles that --tune left there")
    add("--peers", nargs="+", choices=list(GPU_PEERS), default=list(GPU_PEERS))
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu goes with the simulator")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--seconds", type=float, default=3600, help="peers that would not fit are left out")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX takes most of the GPU's memory
    with ExitStack() as stack:
        Meeting(parser.parse_args(), stack).run()


if __name__ == "__main__":
    main()
