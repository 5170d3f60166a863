"""The stages of the check. Each fills its own column of the table."""

import itertools
import json
import re
import shutil
import statistics
import struct
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import load_file

from job import ERROR_BOUNDS, Weights, update_error
from manifest import RESNET, STEPS_AGAINST_THE_CPU, Manifest, Subject
from tasks import OUT_OF_TIME, Failed, Outcome, Tasks

SANITIZER_TOOLS = ("memcheck", "synccheck", "initcheck", "racecheck")
# Tensor cores keep fewer bits than the simulator while they add. A wrong rounding of an operand
# would be off by 1e-3.
MMA_TOLERANCE = 1e-5


@dataclass
class Machine:
    description: str
    arch: str  # "90"
    sanitizer: str | None
    peers: list[str]


@dataclass
class Results:
    wrappers: Outcome | None = None
    cells: dict[tuple[Subject, str], Outcome] = field(default_factory=dict)
    step_ms: dict[tuple[Subject, str], float] = field(default_factory=dict)  # by contender


def differing_probes(found: str, wanted: str) -> list[str]:
    def parse(text: str) -> dict[str, list[str]]:
        return {name: words for name, *words in map(str.split, text.splitlines())}

    def agree(name: str, word: str, wanted_word: str) -> bool:
        a, b = struct.unpack(">2f", bytes.fromhex(word + wanted_word))
        return abs(a - b) <= MMA_TOLERANCE if name.startswith("mma") else word == wanted_word

    lines = parse(found)
    return [
        name
        for name, words in parse(wanted).items()
        if len(lines.get(name, [])) != len(words)
        or not all(map(partial(agree, name), lines[name], words))
    ]


class Stages:
    def __init__(self, pack: Path, manifest: Manifest, machine: Machine, tasks: Tasks) -> None:
        self.pack, self.machine, self.tasks = pack, machine, tasks
        self.subjects, self.simulated_batch = manifest.subjects, manifest.simulated_batch
        self.fused = [subject for subject in self.subjects if subject.fused]
        self.work = pack / "work"
        self.scratch = self.work / "scratch"
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        self.tuned, self.untuned = self.scratch / "tuned", self.scratch / "untuned"
        self.results = Results()

    def fill(
        self,
        column: str,
        subjects: list[Subject],
        check: Callable[[Subject], str],
        alone: bool = False,
    ) -> None:
        outcomes = self.tasks.all([partial(check, subject) for subject in subjects], alone)
        self.results.cells |= {(s, column): o for s, o in zip(subjects, outcomes, strict=True)}

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def program(self, name: str) -> Path:
        path = self.work / name / "train"
        if not path.is_file():
            raise Failed("its program was not built", "not run")
        return path

    def real_data(self, subject: Subject) -> Path:
        has_own = self.simulated_batch or subject.model == RESNET
        return self.pack / "data" / (subject.model if has_own else "real")

    def make(self, name: str, *arguments: str) -> None:
        """With the Makefile that gradcc emitted."""
        target = "SIM=1" if self.simulated_batch else f"ARCHS={self.machine.arch}"
        carried = ["CPPFLAGS=-I../../native", "LDFLAGS=-L../../native"]
        self.tasks.run(f"build-{name}", ["make", target, *carried, *arguments], self.work / name)

    def build(self) -> None:
        """The runtime is compiled once, and every folder starts with its objects."""
        common = self.work / "common"

        def build_runtime() -> str:
            if not common.exists():
                shutil.copytree(self.pack / "programs/common", common, copy_function=shutil.copy)
            self.make("common", f"-j{self.tasks.jobs}", "KERNELS=", "MODEL=", "LINKER=true")
            return "ok"

        def build_program(name: str) -> str:
            if runtime.problem:
                raise Failed(runtime.problem, runtime.cell)
            folder = self.work / name
            if not folder.exists():
                shutil.copytree(common, folder)
                own = self.pack / "programs" / name
                shutil.copytree(own, folder, copy_function=shutil.copy, dirs_exist_ok=True)
            self.make(name)
            return "ok"

        (runtime,) = self.tasks.all([build_runtime])
        # The largest come first, so that the last to finish are short.
        names = [name for subject in self.subjects for name in subject.programs]
        names.sort(key=lambda name: -(self.pack / "programs" / name / "step.cu").stat().st_size)
        outcomes = self.tasks.all([partial(build_program, name) for name in names])
        for subject in self.subjects:
            own = [outcomes[names.index(name)] for name in subject.programs]
            self.results.cells[subject, "build"] = max(own, key=lambda each: bool(each.problem))

    def wrappers(self) -> None:
        cuda, folder = self.pack / "templates/cuda", self.new_folder()
        run = partial(self.tasks.run, "wrappers", folder=folder)
        source = ["-std=c++17", f"-I{cuda}", self.pack / "tests/simt/probes.cu"]

        def check() -> str:
            run(["cc", "-c", "-fno-exceptions", f"-I{cuda}/sim", "-x", "c++", *source])
            run(["cc", "probes.o", *sorted(cuda.glob("sim/*.c")), "-ldl", "-o", "simulated"])
            wanted = run(["./simulated"])
            if self.simulated_batch:
                found = run(["./simulated"], environment={"GRADCC_SIM_ORDER": "reverse"})
            else:
                run(["nvcc", f"-arch=sm_{self.machine.arch}", *source, "-o", "real"])
                found = run(["./real"])
            if differing := differing_probes(found, wanted):
                raise Failed(f"unlike the simulator's: {', '.join(differing)} (wrappers.log)")
            return "ok"

        (self.results.wrappers,) = self.tasks.all([check])

    def parity(self) -> None:
        def check(subject: Subject) -> str:
            script = [sys.executable, self.pack / "tests/gpu_check/parity.py"]
            arguments = [subject.model, subject.precision, self.program(subject.plain_name)]
            command = [*script, *arguments, self.simulated_batch or 0]
            cache = {"GRADCC_CACHE": self.untuned}
            self.tasks.run(f"parity-{subject.name}", command, self.new_folder(), cache)
            return "ok"

        # ResNet-50's oracle takes much of the GPU's memory.
        self.fill("parity", [s for s in self.subjects if s.model != RESNET], check)
        self.fill("parity", [s for s in self.subjects if s.model == RESNET], check, alone=True)

    def tune(self) -> None:
        """The tuned program, dropout and shuffling included, must train as the CPU target did.

        ResNet-50's weights are too large to carry, so it is held to its own default tiles.
        """
        initial: dict[str, Weights] = {}

        def train(subject: Subject, *options: object, cache: Path = self.tuned) -> Weights:
            out, data = self.new_folder(), self.real_data(subject)
            command = [self.program(subject.name), *options, "--data", data, "--out", out]
            self.tasks.run(f"tune-{subject.name}", command, None, {"GRADCC_CACHE": cache})
            weights = load_file(out / "model.safetensors")
            # These move so much further than parameters that they would hide a wrong update.
            return {k: v for k, v in weights.items() if not re.search("running_|_tracked", k)}

        def check(subject: Subject) -> str:
            if subject.model not in initial:
                initial[subject.model] = train(subject, "--steps", 0)
            found = train(subject, "--tune", "--steps", STEPS_AGAINST_THE_CPU)
            if subject.model == RESNET:
                other = "the default tiles'"
                wanted = train(subject, "--steps", STEPS_AGAINST_THE_CPU, cache=self.untuned)
            else:
                other = "the CPU target's"
                wanted = load_file(self.pack / "expected" / f"{subject.model}.safetensors")
            error = update_error(found, initial[subject.model], wanted)
            if not error <= ERROR_BOUNDS[subject.precision]:
                raise Failed(f"its updates differ from {other} by {error:.1%}")
            return f"ok, {error:.0e}"

        self.fill("tune", self.fused, check, alone=True)

    def train_variant(
        self, subject: Subject, variant: int, log: str, *wrapper: object
    ) -> tuple[Path, str]:
        """Two full batches, a short one and an evaluation. Returns the folder and the output."""
        out = self.new_folder()
        options = ["--data", self.pack / "data" / subject.model, "--epochs", 1, "--out", out]
        environment = {"GRADCC_VARIANT": variant, "GRADCC_CACHE": self.untuned}
        command = [*wrapper, self.program(subject.name), *options]
        return out, self.tasks.run(log, command, None, environment)

    def count_variants(self, subject: Subject) -> str:
        for variant in itertools.count():
            out, _ = self.train_variant(subject, variant, f"variants-{subject.name}")
            with safe_open(out / "checkpoint.safetensors", "np") as checkpoint:
                if str(variant) not in checkpoint.metadata()["tiles"].split(":")[1]:
                    break
        return str(variant)

    def sanitizer(self) -> None:
        def count(subject: Subject) -> str:
            if not self.machine.sanitizer:
                raise Failed("compute-sanitizer is not installed", "not run")
            return self.count_variants(subject)

        def check(subject: Subject, variant: int, tool: str) -> str:
            wrapper = [self.machine.sanitizer, "--tool", tool, "--error-exitcode", 1]
            log = f"{tool}-{subject.name}-{variant}"
            _, output = self.train_variant(subject, variant, log, *wrapper)
            if found := re.search(r"SUMMARY: [1-9].*", output):  # warnings count too
                raise Failed(f"{found[0]} ({log}.log)")
            return "ok"

        self.fill("sanitizer", self.fused, count)
        cells = self.results.cells
        runs = [
            (subject, variant, tool)
            for subject in self.fused
            if not cells[subject, "sanitizer"].problem
            for variant in range(int(cells[subject, "sanitizer"].cell))
            for tool in SANITIZER_TOOLS
        ]
        runs.sort(key=lambda run: run[1])  # if time runs out, every default has been seen
        outcomes = self.tasks.all([partial(check, *run) for run in runs])
        for subject in dict.fromkeys(run[0] for run in runs):
            own = [(run[2], o) for run, o in zip(runs, outcomes, strict=True) if run[0] == subject]
            bad = [(tool, outcome) for tool, outcome in own if outcome.problem]
            faults = [(tool, outcome) for tool, outcome in bad if outcome.cell == "FAILED"]
            cell = f"{len(own) - len(bad)} of {len(own)}"
            if faults:
                tools = ", ".join(dict.fromkeys(tool for tool, _ in faults))
                cells[subject, "sanitizer"] = Outcome(f"FAILED {tools}", faults[0][1].problem)
            else:
                cells[subject, "sanitizer"] = Outcome(cell, OUT_OF_TIME if bad else None)

    def benchmark(self) -> None:
        def race(subjects: list[Subject], share: float) -> str:
            command: list[object] = [sys.executable, self.pack / "bench/compare_gpu.py"]
            command += ["--data", self.real_data(subjects[0]), "--tuned", self.tuned]
            command += ["--peers", *self.machine.peers, "--jobs", self.tasks.jobs]
            command += [
                "--seconds",
                share * self.tasks.seconds_left() - 30,
            ]  # for a compiler under way
            if self.simulated_batch:
                command += ["--device=cpu", f"--set=batch_size={self.simulated_batch}"]
            for subject in subjects:
                file = self.pack / "models" / f"{subject.model}.py"
                command += ["--race", file, subject.precision, self.work / subject.name / "train"]
            self.tasks.run("benchmark", command)
            return "ok"

        small = [subject for subject in self.fused if subject.model != RESNET]
        groups = [group for group in (small, [s for s in self.fused if s not in small]) if group]
        for done, group in enumerate(groups):
            (whole,) = self.tasks.all([partial(race, group, 1 / (len(groups) - done))])
            for subject in group:
                problem = whole.problem or "see benchmark.log"
                self.results.cells[subject, "benchmark"] = Outcome("not run", problem)
        # Even a run that was stopped has printed the races that it finished.
        log = self.tasks.logs / "benchmark.log"
        for line in log.read_text(errors="replace").splitlines() if log.exists() else []:
            if line.startswith('{"model"'):
                self.read_race(line)

    def read_race(self, line: str) -> None:
        race = json.loads(line)
        subject, problems = Subject(race["model"], race["precision"]), []
        for entry in race["entries"]:
            if entry["failure"]:
                problems.append(f"{entry['name']}: {entry['failure'][:150]}")
                continue
            key, median = (subject, entry["name"]), statistics.median(entry["step_ms"])
            self.results.step_ms[key] = min(median, self.results.step_ms.get(key, median))
        outcome = Outcome("incomplete", "; ".join(problems)) if problems else Outcome("ok")
        self.results.cells[subject, "benchmark"] = outcome
