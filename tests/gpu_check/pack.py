"""Packs a folder that checks and times the CUDA back end on a machine with nvcc and PyTorch."""

import argparse
import contextlib
import filecmp
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/parity"))

from case import Case  # noqa: E402
from manifest import OWN_FILES, RESNET, STEPS_AGAINST_THE_CPU, Manifest, Subject  # noqa: E402
from parity import case_of  # noqa: E402
from test_tutorials import MODELS, TUTORIALS  # noqa: E402

PRECISIONS = ("default", "fp32", "tf32", "bf16")
SOURCES = ("bench", "models", "tests/gpu_check", "tests/parity", "tests/simt", "templates/cuda")
PACKAGES = (
    "safetensors",
    "pytest",
    "_pytest",
    "py",
    "pluggy",
    "iniconfig",
    "packaging",
    "pygments",
)
LIBRARIES = {"zlib": ("libz.a", "zlib.h", "zconf.h"), "jansson": ("libjansson.a", "jansson*.h")}
LAUNCHER = """\
#!/bin/sh
# Needs nvcc, make, and a Python with PyTorch and NumPy. --help lists the options.
exec "${PYTHON:-python3}" "$(dirname "$0")/tests/gpu_check/run.py" "$@"
"""


def output_of(*words: object) -> str:
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{words[0]} failed:\n{done.stderr}")
    return done.stdout.strip()


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    else:
        shutil.copy(source, target)


def carry_dependencies(folder: Path) -> None:
    for source in SOURCES:
        copy(ROOT / source, folder / source)
    for name in PACKAGES:
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin, f"{name} is not installed"
        path = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        copy(path, folder / "python" / path.name)
    for package, patterns in LIBRARIES.items():
        for pattern in patterns:
            place = "libdir" if pattern.endswith(".a") else "includedir"
            found = list(
                Path(output_of("pkg-config", f"--variable={place}", package)).glob(pattern)
            )
            if not found:
                sys.exit(f"{package} has no {pattern}")
            for path in found:
                copy(path, folder / "native" / path.name)


class Packer:
    """Works in a scratch folder."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.gradcc, self.folder, self.batch = options.gradcc, options.output, options.simulated

    def arguments(self, case: Case) -> list[str]:
        case.write()
        options = [f"--set={name}={value}" for name, value in case.settings.items()]
        if case.shape != (1, 28, 28):
            options.append(f"--input={'x'.join(map(str, case.shape))}")
        return ["model.py", *options]

    def real_case(self, model: str) -> Case:
        """The file as it is, but for a simulated batch size."""
        case = case_of(model, self.batch)
        if model != RESNET:
            case.source = (MODELS / f"{model}.py").read_text()
            del case.settings["epochs"]
        return case

    def emit(self, subject: Subject, name: str, case: Case) -> None:
        flags = [] if subject.precision == "default" else [f"--precision={subject.precision}"]
        flags += [] if subject.fused else ["--no-fuse"]
        output_of(self.gradcc, "emit", *self.arguments(case), "--target=cuda", *flags, "-o", name)
        programs = self.folder / "programs"
        for file in OWN_FILES:
            copy(Path(name, file), programs / name / file)
            Path(name, file).unlink()
        if not (programs / "common").exists():
            copy(Path(name), programs / "common")
        for path in Path(name).rglob("[!.]*"):
            shared = programs / "common" / path.relative_to(name)
            assert path.is_dir() or filecmp.cmp(path, shared, False), f"{path} is the model's own"

    def add_model(self, model: str) -> None:
        case, data = self.real_case(model), self.folder / "data" / model
        case.train.write(data / "train")
        case.test.write(data / "t10k")
        if model == RESNET:
            (self.folder / "models" / f"{model}.py").write_text(case.source)
            return
        output_of(self.gradcc, "build", *self.arguments(case), "-o", "cpu")
        real_data = data if self.batch else self.folder / "data/real"
        output_of("./cpu", "--data", real_data, "--steps", STEPS_AGAINST_THE_CPU, "--out", model)
        copy(Path(model, "model.safetensors"), self.folder / "expected" / f"{model}.safetensors")

    def add_subject(self, subject: Subject) -> None:
        self.emit(subject, subject.plain_name, case_of(subject.model, self.batch))
        if subject.fused and subject.name != subject.plain_name:
            self.emit(subject, subject.name, self.real_case(subject.model))


def subjects_of(model: str, precisions: list[str]) -> list[Subject]:
    if model == RESNET:  # tf32 would differ from the default in the last layer alone
        names = ["default" if name == "tf32" else name for name in precisions]
        return [Subject(model, name) for name in dict.fromkeys(names)]
    has_convolutions = "Conv2d" in (MODELS / f"{model}.py").read_text()
    names = [name if has_convolutions or name != "default" else "fp32" for name in precisions]
    fused = [Subject(model, name) for name in dict.fromkeys(names)]
    return [*fused, Subject(model, names[0], fused=False)]


def make_empty(folder: Path) -> None:
    if (folder / "tests/gpu_check").is_dir() and (folder / "run").is_file():
        shutil.rmtree(folder)
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} is not empty, and not an earlier pack")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run").write_text(LAUNCHER)
    (folder / "run").chmod(0o755)


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-o", dest="output", type=path, required=True)
    add("--gradcc", type=path, required=True)
    add("--models", nargs="+", choices=[*TUTORIALS, RESNET], default=[*TUTORIALS, RESNET])
    add("--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("--data", type=path, help="a folder with MNIST's four files, for the benchmark")
    source("--simulated", type=int, metavar="BATCH", help="rehearse in the simulator")
    options = parser.parse_args()
    data = sorted(options.data.glob("*-ubyte*")) if options.data else []
    if options.data and not data:
        parser.error(f"{options.data} holds no IDX files")

    make_empty(options.output)
    carry_dependencies(options.output)
    for file in data:
        copy(file, options.output / "data/real" / file.name)
    subjects = [each for model in options.models for each in subjects_of(model, options.precisions)]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ.setdefault("GRADCC_CACHE", scratch)
        packer = Packer(options)
        for model in options.models:
            packer.add_model(model)
        for subject in subjects:
            packer.add_subject(subject)
    Manifest(subjects, options.simulated).write(options.output)
    size = sum(file.stat().st_size for file in options.output.rglob("*") if file.is_file())
    print(f"packed {options.output} ({size / 1e6:.0f} MB); start it with {options.output}/run")


if __name__ == "__main__":
    main()
