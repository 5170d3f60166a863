"""Times `gradcc run` with an empty cache, to its last checkpoint, beside the same recipe as an
ordinary PyTorch script. Prints a table row for each model file."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import GRADCC
from gradcc_runs import timed
from job import Job
from worker import fair_environment


def run_gradcc(job: Job, options: argparse.Namespace) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        command = [options.gradcc, "run", *job.gradcc_arguments(), "--", f"--data={job.data}"]
        command += [f"--epochs={options.epochs}"] if options.epochs else []
        command += [f"--weights={options.weights}"] if options.weights else []
        seconds = timed([*command, f"--out={out}"], GRADCC_CACHE=scratch)
        last = json.loads((out / "metrics.jsonl").read_text().splitlines()[-1])
    return seconds, last["test_accuracy"]


def run_pytorch(job: Job, options: argparse.Namespace) -> tuple[float, float]:
    script = Path(__file__).with_name("plain_training.py")
    arguments = [str(job.file), str(job.data), str(options.epochs), options.weights, *job.settings]
    began = time.perf_counter()
    printed = subprocess.check_output([sys.executable, script, *arguments], env=fair_environment())
    return time.perf_counter() - began, float(printed.split()[-1])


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
    print("| model | gradcc, s | accuracy | PyTorch, s | accuracy | ratio |\n" + "|---" * 6 + "|")
    for file in options.files:
        job = Job(file, options.data, None, None, tuple(options.set))
        ours, theirs = run_gradcc(job, options), run_pytorch(job, options)
        cells = [f"{seconds:.1f} | {accuracy:.2%}" for seconds, accuracy in (ours, theirs)]
        print(f"| {file.stem} | {' | '.join(cells)} | {theirs[0] / ours[0]:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
