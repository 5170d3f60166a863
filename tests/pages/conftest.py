"""Tests the web pages in headless Chromium. The variable GRADCC names the compiler."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator

import pytest

from browser import Browser


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", 'exhaustive: too slow for CI, which has -m "not exhaustive"')


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    with Browser() as opened:
        yield opened


@pytest.fixture(scope="session")
def gradcc(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., str]:
    """Runs the compiler in an empty folder, with a cache of its own, and returns its output."""
    compiler = shutil.which(os.environ.get("GRADCC", ""))
    assert compiler, "set GRADCC to the compiler's path"
    folder = tmp_path_factory.mktemp("work")
    environment = {**os.environ, "GRADCC_CACHE": str(folder / "cache")}

    def run(*arguments: object) -> str:
        command = [os.path.abspath(compiler), *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
