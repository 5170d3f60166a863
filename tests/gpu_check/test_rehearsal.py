"""Packs a small folder and runs it in the simulator. The variable GRADCC names the compiler."""

import os
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "bench"))

from stages import differing_probes  # noqa: E402
from tasks import Tasks  # noqa: E402

# Runs the program, as compute-sanitizer does, and has two tools object to it.
SANITIZER = """#!/bin/sh
tool=$2 status=$4
shift 4
"$@" || exit
[ "$tool" != initcheck ] || { echo "========= Error: Uninitialized read"; exit "$status"; }
[ "$tool" != racecheck ] || echo "========= RACECHECK SUMMARY: 1 hazard (0 errors, 1 warning)"
"""


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    packed = tmp_path_factory.mktemp("pack")
    command = [sys.executable, HERE / "pack.py", "--gradcc", os.environ["GRADCC"], "-o", packed]
    command += ["--simulated", "4", "--models", "fashion_linear", "--precisions", "tf32"]
    subprocess.run(command, check=True)
    return packed.rename(packed.with_name("carried elsewhere"))


def run(pack, logs, *options):
    """The exit status, the output, and the table's cells by row and column."""
    environment = os.environ | {"PYTHON": sys.executable}
    command = [pack / "run", "--logs", logs, *options]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout)
    header, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in done.stdout.splitlines()
        if line.startswith("|")
    )
    cells = {row[0]: dict(zip(header, row, strict=True)) for row in rows}
    return done.returncode, done.stdout, cells


def test_a_stage_that_fails_hides_no_other(pack, tmp_path):
    sanitizer = tmp_path / "sanitizer"
    sanitizer.write_text(SANITIZER)
    sanitizer.chmod(0o755)
    status, output, cells = run(pack, tmp_path, "--peers", "graph", "--sanitizer", sanitizer)
    row = cells["fashion_linear-tf32"]
    assert status == 1
    assert row["sanitizer"] == "FAILED initcheck, racecheck"
    assert "Uninitialized read (initcheck-fashion_linear-tf32-0.log)" in output
    assert [row[stage][:2] for stage in ("build", "parity", "tune", "benchmark")] == ["ok"] * 4
    assert cells["PTX wrappers"]["parity"] == cells["fashion_linear-tf32-unfused"]["parity"] == "ok"
    speedup = float(row["CUDA graph"]) / float(row["gradcc"])
    assert float(row["speedup"].removesuffix("x")) == pytest.approx(speedup, abs=0.01, rel=0.01)
    assert "SIMULATED: nothing ran on a GPU" in output

    assert run(pack, tmp_path, "--stages", "tune")[0] == 0
    expected = pack / "expected/fashion_linear.safetensors"
    expected.write_bytes(expected.read_bytes()[:-4] + struct.pack("<f", 1))
    status, output, _ = run(pack, tmp_path, "--stages", "tune")
    assert status == 1
    assert "its updates differ from the CPU target's" in output


def test_what_has_no_time_fails_as_not_run(pack, tmp_path):
    status, output, cells = run(pack, tmp_path, "--minutes", "0")
    assert status == 1
    assert "out of time" in output
    assert cells["fashion_linear-tf32"]["benchmark"] == "not run"


def test_a_command_is_stopped_at_the_deadline(tmp_path):
    tasks = Tasks(tmp_path, 2)
    tasks.deadline = time.monotonic() + 0.5
    hung, quick = tasks.all(
        [lambda: tasks.run("hung", ["sleep", "600"]), lambda: tasks.run("quick", ["printf", "ok"])]
    )
    assert (hung.cell, hung.problem) == ("stopped", "out of time (hung.log)")
    assert (quick.cell, quick.problem) == ("ok", None)


@pytest.mark.parametrize(
    ("found", "differing"),
    [
        ("shuffle 3f800000\nmma_tf32 3f800001", []),
        ("shuffle 3f800001\nmma_tf32 3f800000", ["shuffle"]),
        ("shuffle 3f800000\nmma_tf32 3f802000", ["mma_tf32"]),
        ("shuffle 3f800000\nmma_tf32 7fc00000", ["mma_tf32"]),
        ("shuffle", ["shuffle", "mma_tf32"]),
    ],
)
def test_only_a_products_last_bits_may_differ(found, differing):
    assert differing_probes(found, "shuffle 3f800000\nmma_tf32 3f800000") == differing
