"""Compares gradcc with PyTorch. The variable GRADCC names the compiler; `make parity` sets it."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
import torch

pytest.register_assert_rewrite("compare", "program")


def pytest_configure() -> None:
    compiler = shutil.which(os.environ.get("GRADCC", ""))
    if not compiler:
        raise pytest.UsageError("set GRADCC to the compiler's path, or run `make parity`")
    os.environ["GRADCC"] = os.path.abspath(compiler)
    torch.set_num_threads(1)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADCC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[True, False], ids=["fused", "unfused"])
def fuse(request: pytest.FixtureRequest) -> bool:
    return request.param
