"""Whole scripts end with the weights that they save under Python."""

import os
import re
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torchvision import datasets

from case import Case, model_file
from compare import BOUND, assert_close, change, relative_error
from program import Program, Run, execute, read_tensors

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "tests/script/scripts"
SCRIPTS = sorted([*FOLDER.glob("*.py"), *(ROOT / "models/scripts").glob("*.py")])
QUICK = {"accumulate", "autoencoder", "phases", "plateau"}
CLASSES = {"binary": 2}
SCORES = {
    "autoencoder": "x = images.flatten(1) * 0.9; score = (model(x)[0] - x).abs().mean()",
    "binary": "score = ((model(images)[:, 0] > 0.5) == labels).float().mean()",
    "regression": "score = (model(images)[:, 0] - labels).abs().mean()",
}

# Shuffling and dropout use gradcc's own generator. The tutorials' epochs are cut short.
EDITS = {
    r"shuffle=True": "shuffle=False",
    r"Dropout2d\([\d.]+\)": "Dropout(0.0)",
    r"(?m)^epochs = \d+": "epochs = 2",
}


class Bar:
    """Stands in for tqdm, which the tests do not install."""

    def __init__(self, items, **options):
        self.items = items

    def __iter__(self):
        return iter(self.items)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def __getattr__(self, name):
        return lambda *args, **options: None


def write_stl10(count: int) -> None:
    folder = Path("data/stl10_binary")
    folder.mkdir(parents=True)
    generator = np.random.default_rng(0)
    for split in ("train", "test"):
        generator.integers(256, size=count * 3 * 96 * 96, dtype="u1").tofile(
            folder / f"{split}_X.bin"
        )
        generator.integers(1, 11, size=count, dtype="u1").tofile(folder / f"{split}_y.bin")


def prepare(script: Path, edits: dict[str, str] = EDITS) -> None:
    """Writes model.py, what it imports, and its data. The last batch is a short one."""
    source = script.read_text(encoding="utf-8")
    for pattern, replacement in edits.items():
        source = re.sub(pattern, replacement, source)
    dataset = "FashionMNIST" if "FashionMNIST" in source else "MNIST"
    samples = 53 if "parts" in source else 70
    Case(source, (1, 28, 28), samples, CLASSES.get(script.stem, 10), dataset=dataset).write()
    shutil.copy(FOLDER / "parts.py", ".")
    if "STL10" in source:
        write_stl10(8)


def run_under_python(monkeypatch: pytest.MonkeyPatch, *arguments: str) -> dict[str, torch.Tensor]:
    bars = SimpleNamespace(tqdm=Bar, trange=range)
    monkeypatch.setitem(sys.modules, "tqdm.auto", bars)
    monkeypatch.delitem(sys.modules, "parts", raising=False)
    monkeypatch.syspath_prepend(os.getcwd())
    monkeypatch.setattr(sys, "argv", ["model.py", *arguments])
    monkeypatch.setattr(datasets.STL10, "_check_integrity", lambda self: True)
    runpy.run_path("model.py", run_name="__main__")
    return torch.load("model.pt")


def run_under_gradcc(*options: str) -> tuple[dict[str, torch.Tensor], Run]:
    """The initial weights, and the whole run."""
    execute(os.environ["GRADCC"], "build", "model.py", "-o", "train", *options)
    execute("./train", "--out", "start", "--lr", 0, "--steps", 1)
    execute("./train", "--out", "run")
    return read_tensors("start/model.safetensors"), Run(Path("run"))


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(path, id=path.stem, marks=() if path.stem in QUICK else pytest.mark.exhaustive)
        for path in SCRIPTS
        if path.stem not in ("parts", "tutorial_resnet")
    ],
)
def test_script(script: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    prepare(script)
    wanted = run_under_python(monkeypatch)
    start, run = run_under_gradcc()
    assert_close("weights", run.weights(), wanted)
    assert_close("weight changes", change(run.weights(), start), change(wanted, start), 10 * BOUND)


@pytest.mark.exhaustive
def test_resnet_script(monkeypatch: pytest.MonkeyPatch) -> None:
    """An untrained ResNet-50 magnifies rounding errors, and Adam turns a tiny gradient's sign into
    a whole step: as the script stands, input noise of 1e-5 moves PyTorch's own updates by tens of
    percent. So BatchNorm starts calmer and Adam is smooth around zero. Each tensor's change may
    then differ by 1%, or by three times what that noise does to it.
    """
    calm = """
for layer in model.modules():
    if isinstance(layer, nn.BatchNorm2d):
        nn.init.uniform_(layer.weight, 0.3, 0.6)
        nn.init.uniform_(layer.bias, 0.5, 1.0)
"""
    edits = {
        r"Resize\(\(128, 128\)\)": "Resize((64, 64))",
        r"model = model.to\(device\)": calm,
        r"lr=0.0001": "lr=0.0001, eps=0.01",
    }
    prepare(FOLDER / "tutorial_resnet.py", EDITS | edits)
    start, run = run_under_gradcc()
    found, wanted = change(run.weights(), start), change(run_under_python(monkeypatch), start)
    source = Path("model.py").read_text()
    noisy = source.replace("model(inputs)", "model(inputs + 1e-5 * torch.randn_like(inputs))")
    Path("model.py").write_text(noisy)
    control = change(run_under_python(monkeypatch), start)
    bounds = {name: max(0.01, 3 * relative_error(control[name], wanted[name])) for name in wanted}

    def beyond(scale: float) -> dict[str, float]:
        errors = {name: relative_error(scale * found[name], wanted[name]) for name in wanted}
        return {name: error for name, error in errors.items() if not error <= bounds[name]}

    assert beyond(1) == {}
    assert len(beyond(0.5)) > 0.9 * len(wanted)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["autoencoder", "binary", "regression"])
def test_task_is_scored(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    prepare(FOLDER / f"{name}.py")
    with Path("model.py").open("a") as script:
        script.write(f"for images, labels in make_loader(False, 11):\n    {SCORES[name]}\n")
        script.write("torch.save({'score': score.detach()}, 'model.pt')\n")
    wanted = run_under_python(monkeypatch)["score"].item()
    _, run = run_under_gradcc()
    key = "test_accuracy" if name == "binary" else "test_error"
    assert run.column("epoch", key)[-1] == pytest.approx(wanted, rel=BOUND)


@pytest.mark.exhaustive
def test_script_arguments(monkeypatch: pytest.MonkeyPatch) -> None:
    prepare(FOLDER / "command_line.py")
    words = "-b 5 --epochs=2 --lr 0.5 --smoothing 0"
    wanted = run_under_python(monkeypatch, *words.split())
    _, run = run_under_gradcc("--script-args", words)
    assert_close("weights", run.weights(), wanted)


def test_accumulation_equals_the_large_batch() -> None:
    """Of 29 samples, the last update has two batches, of 4 and 1."""
    model = "torch.manual_seed(0)\nmodel = nn.Sequential(nn.Flatten(), nn.Linear(784, 7))"
    optimizer = "optim.SGD(model.parameters(), lr=lr, momentum=0.5, dampening=0.2)"
    rest = """
        max_grad_norm = 2.0
        scheduler = optim.lr_scheduler.ExponentialLR(optimizer, 0.8)
        scheduler_interval = "step"
    """
    runs = []
    for batch, count in ((12, 1), (4, 3)):
        source = model_file(
            model, batch, optimizer, f"{rest}    accumulate_steps = {count}", epochs=2
        )
        program = Program(Case(source, (1, 28, 28), 29))
        runs.append([program.train(*options).weights() for options in ([], ["--steps", 4])])
    for large, accumulated in zip(*runs, strict=True):
        assert_close("weights", accumulated, large, 1e-6)
