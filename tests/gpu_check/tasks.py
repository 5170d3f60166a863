"""Runs commands under a deadline, logs their output, and keeps a failure to its own task."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
import traceback
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

OUT_OF_TIME = "out of time"


class Failed(Exception):
    def __init__(self, reason: str, cell: str = "FAILED") -> None:
        super().__init__(reason)
        self.cell = cell


@dataclass
class Outcome:
    cell: str  # for the table
    problem: str | None = None


def telling_line(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if "error:" in line.lower()]
    return (errors[0] if errors else lines[-1] if lines else "no output")[:200]


class Tasks:
    def __init__(self, logs: Path, jobs: int) -> None:
        self.logs, self.jobs = logs, jobs
        self.deadline = float("inf")
        self.running: set[int] = set()

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(
        self,
        log_name: str,
        words: Iterable[object],
        folder: Path | None = None,
        environment: Mapping[str, object] | None = None,
    ) -> str:
        """Returns what the command printed."""
        if self.seconds_left() <= 0:
            raise Failed(OUT_OF_TIME, "not run")
        command, log = [str(word) for word in words], self.logs / f"{log_name}.log"
        with log.open("a") as file:
            print("$", shlex.join(command), file=file, flush=True)
            start = file.tell()
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | {name: str(value) for name, value in (environment or {}).items()},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,  # so that its children can be stopped with it
            )
        self.running.add(process.pid)
        try:
            status = process.wait(self.seconds_left())
        except subprocess.TimeoutExpired:
            stop(process.pid)
            process.wait()
            raise Failed(f"{OUT_OF_TIME} ({log.name})", "stopped") from None
        finally:
            self.running.discard(process.pid)
        output = log.read_bytes()[start:].decode(errors="replace")
        if status:
            raise Failed(f"status {status}: {telling_line(output)} ({log.name})")
        return output

    def all(self, tasks: Iterable[Callable[[], str]], alone: bool = False) -> list[Outcome]:
        """A task returns its cell."""
        with ThreadPoolExecutor(1 if alone else self.jobs) as pool:
            try:
                return list(pool.map(attempt, tasks))
            except KeyboardInterrupt:
                self.deadline = 0
                for pid in list(self.running):
                    stop(pid)
                raise


def stop(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def attempt(task: Callable[[], str]) -> Outcome:
    try:
        return Outcome(task())
    except Failed as failure:
        return Outcome(failure.cell, str(failure))
    except Exception as error:
        traceback.print_exc()
        return Outcome("FAILED", f"{type(error).__name__}: {error}")
