"""Checks gradcc's CUDA programs on this machine's GPU, times them, and prints one table."""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PACK = Path(__file__).resolve().parents[2]
CARRIED = [str(PACK / "python"), str(PACK / "tests/gpu_check/stand_in")]
sys.path[1:1] = [*CARRIED, str(PACK / "bench")]

from job import GPU_PEERS  # noqa: E402
from manifest import RESNET, Manifest  # noqa: E402
from stages import Machine, Stages  # noqa: E402
from table import problems, render  # noqa: E402
from tasks import Tasks  # noqa: E402

# Each stage's share of the time. What one does not use goes to the next.
SHARES = {"wrappers": 6, "build": 22, "parity": 14, "tune": 6, "sanitizer": 12, "benchmark": 40}

# In a process of its own, so that this one holds no memory on the GPU.
DESCRIBE_GPU = """
import torch
gpu = torch.cuda.get_device_properties(0)
print(f"{gpu.major}{gpu.minor} {gpu.name}, PyTorch {torch.__version__}")
"""


def find_machine(options: argparse.Namespace, simulated: bool) -> Machine:
    """With no GPU the stages still run, and each says what it could not do."""
    if not shutil.which("nvcc") and not simulated:
        home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        os.environ["PATH"] += f"{os.pathsep}{home}/bin"
    has_jax = importlib.util.find_spec("jax" if simulated else "jax_plugins")
    peers = options.peers or [key for key in GPU_PEERS if key != "jax" or has_jax]
    sanitizer = shutil.which(options.sanitizer)
    sanitizer = sanitizer and os.path.abspath(sanitizer)
    if simulated:
        return Machine("The simulator, and PyTorch on the CPU.", "", sanitizer, peers)
    done = subprocess.run([sys.executable, "-c", DESCRIBE_GPU], capture_output=True, text=True)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        return Machine(f"PyTorch found no GPU: {reason}", "80", sanitizer, peers)
    arch, description = done.stdout.strip().rpartition("\n")[2].split(" ", 1)
    jax = "" if has_jax else " JAX is not installed for CUDA."
    return Machine(f"{description}, sm_{arch}.{jax}", arch, sanitizer, peers)


def parse_options(models: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, help="what does not fit is reported as not run")
    add("--stages", nargs="+", choices=list(SHARES), help="only these; builds are kept")
    add("--models", nargs="+", choices=models, default=models)
    add("--peers", nargs="+", choices=list(GPU_PEERS))
    add("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 16))
    add("--sanitizer", default="compute-sanitizer", metavar="PROGRAM")
    add("--logs", type=Path, default=PACK / "logs", metavar="DIR", help="also gets table.md")
    options = parser.parse_args()
    if options.minutes is None:  # nine for ResNet-50, and nine for the rest
        options.minutes = 9 * len({model == RESNET for model in options.models})
    return options


def main() -> int:
    start = time.monotonic()
    if not (PACK / "manifest.json").is_file():
        sys.exit("this runs from the folder that `make gpu-check` packs")
    manifest = Manifest.read(PACK)
    options = parse_options(list(dict.fromkeys(subject.model for subject in manifest.subjects)))
    manifest.subjects = [each for each in manifest.subjects if each.model in options.models]
    simulated = bool(manifest.simulated_batch)

    for name in [name for name in os.environ if name.startswith(("GRADCC_", "MAKEFLAGS"))]:
        del os.environ[name]
    paths = [*CARRIED, str(PACK / "tests/parity"), *filter(None, [os.environ.get("PYTHONPATH")])]
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    options.logs.mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M-"), dir=options.logs.resolve()))
    logs.chmod(0o755)
    machine, tasks = find_machine(options, simulated), Tasks(logs, options.jobs)
    stages = Stages(PACK, manifest, machine, tasks)

    shares = {name: share for name, share in SHARES.items() if name in (options.stages or SHARES)}
    tasks.deadline = start
    for name, share in shares.items():
        print(f"[{time.monotonic() - start:3.0f} s] {name}", flush=True)
        tasks.deadline += 60 * options.minutes * share / sum(shares.values())
        getattr(stages, name)()
        table = render(stages.results, manifest.subjects, machine.description, simulated)
        (logs / "table.md").write_text(table + "\n")
    print(f"[{time.monotonic() - start:3.0f} s] the logs are in {logs}\n\n{table}")
    return 1 if problems(stages.results) else 0


if __name__ == "__main__":
    sys.exit(main())
