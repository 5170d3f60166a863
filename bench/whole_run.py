"""Times `gradcc run` with an empty cache, to its last checkpoint, and then `predict` on the test
images, beside an ordinary PyTorch script. Prints a table row for each model file."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import idx_data
from compare import GRADCC
from gradcc_runs import timed
from job import Job
from worker import fair_environment


class Run(NamedTuple):
    seconds: float
    accuracy: float
    predict_seconds: float


def test_images(data: Path, scratch: Path) -> Path:
    if (data / "test").is_dir():
        return data / "test"
    np.save(scratch / "test.npy", idx_data.read(data, False)[0])
    return scratch / "test.npy"


def run_gradcc(job: Job, options: argparse.Namespace) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        command = [options.gradcc, "run", *job.gradcc_arguments(), "--", f"--data={job.data}"]
        command += [f"--epochs={options.epochs}"] if options.epochs else []
        command += [f"--weights={options.weights}"] if options.weights else []
        seconds = timed([*command, f"--out={out}"], GRADCC_CACHE=scratch)
        last = json.loads((out / "metrics.jsonl").read_text().splitlines()[-1])
        program = Path(scratch, "train")
        timed(
            [options.gradcc, "build", *job.gradcc_arguments(), "-o", program], GRADCC_CACHE=scratch
        )
        images = test_images(job.data, Path(scratch))
        predicting = timed([program, "predict", f"--weights={out / 'model.safetensors'}", images])
    return Run(seconds, last["test_accuracy"], predicting)


def run_pytorch(job: Job, options: argparse.Namespace) -> Run:
    script = Path(__file__).with_name("plain_training.py")
    arguments = [str(job.file), str(job.data), str(options.epochs), options.weights, *job.settings]
    began = time.perf_counter()
    printed = subprocess.check_output([sys.executable, script, *arguments], env=fair_environment())
    accuracy, predicting = map(float, printed.split()[-2:])
    return Run(time.perf_counter() - began - predicting, accuracy, predicting)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="MODEL.py")
    add("--data", type=Path, required=True, help="IDX files; for STL-10's model, class folders")
    add("--gradcc", type=Path, default=GRADCC)
    add("--set", action="append", default=[], metavar="NAME=EXPR", help="as for gradcc")
    add("--weights", default="", help="a safetensors file that both start from")
    add("--epochs", type=int, default=0, help="default: the file's")
    options = parser.parse_args()
    print("| model | gradcc | PyTorch | ratio | predict | PyTorch | ratio |\n" + "|---" * 7 + "|")
    for file in options.files:
        job = Job(file, options.data, None, None, tuple(options.set))
        ours, theirs = run_gradcc(job, options), run_pytorch(job, options)
        cells = [
            *(f"{run.seconds:.1f} s, {run.accuracy:.2%}" for run in (ours, theirs)),
            f"{theirs.seconds / ours.seconds:.1f}x",
            *(f"{run.predict_seconds:.3g} s" for run in (ours, theirs)),
            f"{theirs.predict_seconds / ours.predict_seconds:.1f}x",
        ]
        print(f"| {file.stem} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
