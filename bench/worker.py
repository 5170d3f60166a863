"""Calls functions of peer.py in another process, so that this one never loads PyTorch."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

from job import Setting

# Variables that can pin a library to an older instruction set or to fewer threads.
HANDICAPS = (
    *("ATEN_CPU_CAPABILITY", "DNNL_", "ONEDNN_", "MKL_", "OPENBLAS_", "NPY_DISABLE_CPU_FEATURES"),
    *("OMP_", "GOMP_", "KMP_", "MALLOC_", "XLA_FLAGS", "JAX_", "TORCHDYNAMO_", "TORCH_COMPILE_"),
)
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


class RunFailed(Exception):
    """A contender could not run; the text says why."""


def fair_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(HANDICAPS)}


def send(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream)
    stream.flush()


class Worker:
    """After a call to a class, later calls go to the methods of that instance."""

    def __init__(self, setting: Setting, scratch: Path) -> None:
        environment = fair_environment() | (KEEP_MEMORY if setting.tuned else {})
        environment["TORCHINDUCTOR_CACHE_DIR"] = str(scratch / "inductor")
        self.process = subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def call(self, name: str, *arguments: object) -> Any:
        assert self.process.stdin and self.process.stdout
        try:
            send(self.process.stdin, (name, arguments))
            error, result = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            error = f"its process ended with status {self.process.wait()}"
        if error:
            raise RunFailed(error)
        return result


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a model file may print
    import peer

    receiver: object = peer
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        name, arguments = pickle.load(requests)
        try:
            function = getattr(receiver, name)
            result = function(*arguments)
        except Exception as error:
            send(replies, (f"{type(error).__name__}: {error}".splitlines()[0], None))
            continue
        if isinstance(function, type):
            receiver, result = result, None
        send(replies, (None, result))


if __name__ == "__main__":
    serve()
