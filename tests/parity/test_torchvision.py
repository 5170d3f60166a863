"""torchvision's models: gradcc's own library of them, and torchvision's source, read by path."""

import copy
import importlib
import json
import os
import shutil
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from torchvision import models
from torchvision.datasets.folder import default_loader

from case import Split
from compare import assert_close, change, relative_error
from program import Run, Tensors, execute, read_tensors, save_weights

FAMILIES = (
    "alexnet",
    "densenet",
    "efficientnet_b",
    "mobilenet",
    "resne",
    "squeezenet",
    "vgg",
    "wide_resnet",
)
NAMES = [name for name in models.list_models(models) if name.startswith(FAMILIES)]
SOURCES = Path(torchvision.__file__).parent / "models"
exhaustive = pytest.mark.exhaustive


def gradcc(*words: object) -> str:
    return execute(os.environ["GRADCC"], *words).stdout


def write_data(count: int, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(256, (count, size, size, 3), dtype=torch.uint8, generator=generator)
    split = Split(images, torch.arange(count) % 7)
    split.write(Path("data/train"))
    split.write(Path("data/t10k"))
    return images.permute(0, 3, 1, 2).double() / 255, split.labels


def test_every_model_has_torchvisions_tensors_and_weights():
    """The model file checks gradcc's library against facts taken from torchvision."""
    lines = ["from torchvision import models", f"assert models.list_models() == {NAMES}"]
    for name in NAMES:
        with torch.device("meta"):
            state = models.get_model(name).state_dict()
        shapes = [(key, list(value.shape)) for key, value in state.items()]
        lines.append(f"state = models.{name}().state_dict()")
        lines.append(f"assert [(k, list(v.shape)) for k, v in state.items()] == {shapes}, '{name}'")
        choices = models.get_model_weights(name)
        for member, weights in choices.__members__.items():
            if member != "IMAGENET1K_FEATURES":
                found = f"models.{choices.__name__}.{member}"
                preset = weights.transforms()
                facts = weights.url, preset.resize_size, preset.crop_size, preset.interpolation.name
                lines.append(f"w = {found}; t = w.transforms()")
                lines.append(
                    f"assert (w.url, t.resize_size, t.crop_size, w.interpolation) == {facts}"
                )
    lines.append("model = models.resnet50()")
    Path("model.py").write_text("\n".join(lines))
    assert "25,557,032 parameters" in gradcc("check", "model.py", "--input", "3x32x32")


def test_the_summary_of_resnet50_has_each_layers_shape():
    Path("model.py").write_text("import torchvision\nmodel = torchvision.models.resnet50()")
    summary = json.loads(gradcc("summary", "model.py", "--input", "3x128x128", "--json"))
    assert summary["parameters"] == 25_557_032
    with torch.device("meta"):
        model, wanted = models.resnet50(), []
        for name, layer in model.named_modules():
            if not list(layer.children()):
                layer.register_forward_hook(lambda _, __, y, n=name: wanted.append((n, [*y.shape])))
        model(torch.empty(64, 3, 128, 128))
    listed = [(layer["name"], layer["output"]) for layer in summary["layers"]]
    assert [row for row in listed if row[0] not in ("add", "flatten")] == wanted


SMALL = """
    models.ResNet(models.resnet.Bottleneck, [1, 1, 1, 1], 3, True, 2, 4), models.squeezenet1_1(),
    models.DenseNet(4, (2, 2), 8), models.mobilenet_v2(width_mult=0.35, num_classes=3),
    models.mobilenet_v3_small(width_mult=0.75, num_classes=3)
"""
LARGE = "models.alexnet(), models.vgg11_bn(), models.efficientnet_b0(), models.mobilenet_v3_large()"


@pytest.mark.parametrize(
    "networks", [SMALL, pytest.param(LARGE, marks=exhaustive)], ids=["small", "large"]
)
def test_a_seed_gives_torchvisions_initial_weights(networks):
    """The networks ride along unused, so that no kernel of theirs has to be compiled."""
    source = (
        "import torch\nfrom torch import nn\nfrom torchvision import models\ntorch.manual_seed(5)\n"
        f"networks = nn.ModuleList([{networks}])\n"
        "class Net(nn.Linear):\n    def forward(self, x):\n"
        "        return super().forward(x.flatten(1))\n"
        "model = Net(12, 7)\nmodel.networks = networks\n"
        "optimizer = torch.optim.SGD([model.weight], lr=0.1)\n"
    )
    Path("model.py").write_text(source)
    write_data(2, 2)
    gradcc(
        "run", "model.py", "--input", "3x2x2", "--", "--data", "data", "--steps", 0, "--out", "run"
    )
    names: dict = {}
    exec(source, names)
    found, wanted = Run(Path("run")).weights(), names["model"].state_dict()
    torch.testing.assert_close(found, dict(wanted), rtol=1e-5, atol=1e-6)


def gradients(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> Tensors:
    """What one step of SGD at rate 1 does to every tensor, buffers included."""
    moved = copy.deepcopy(model).train()
    F.cross_entropy(moved(images), labels).backward()
    torch.optim.SGD(moved.parameters(), lr=1).step()
    return change(moved.state_dict(), model.state_dict())


def failures(found: Tensors, wanted: Tensors, noisy: Tensors) -> list[str]:
    """Rounding flips ReLUs in a deep network. So each tensor may be off by 1%, or by three times
    what PyTorch's own result moves by in float32, under a little noise."""
    assert sorted(found) == sorted(wanted)
    # A bias that feeds BatchNorm has no gradient, and a tiny change is lost in float32.
    live = [name for name in wanted if wanted[name].abs().max() > 1e-6]
    assert len(live) > 0.7 * len(wanted)
    assert all(found[name].abs().max() < 1e-4 for name in wanted if name not in live)
    allowed = {name: max(0.01, 3 * relative_error(noisy[name], wanted[name])) for name in live}
    errors = {name: relative_error(found[name], wanted[name]) for name in live}
    worst = max(errors, key=errors.get)
    print(f"{worst} is off by {errors[worst]:.1e}; {allowed[worst]:.1e} is allowed")
    return [f"{name} by {errors[name]:.2g}" for name in live if not errors[name] <= allowed[name]]


def check_update(run: Run, model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    found = change(run.weights(), model.state_dict())
    wanted = gradients(model, images, labels)
    noise = 1e-5 * torch.randn_like(images)
    noisy = gradients(copy.deepcopy(model).float(), (images + noise).float(), labels)
    assert failures(found, wanted, noisy) == []
    first = next(iter(wanted))
    assert len(failures(found | {first: found[first] / 2}, wanted, noisy)) == 1


def check_network(file: Path, expression: str, module: object, size: int) -> None:
    """Outputs in evaluation mode, and one update."""
    torch.manual_seed(0)
    model = eval(expression, vars(module)).double()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.3, 0.6)
            nn.init.uniform_(layer.bias, 0.5, 1)
    model.float().double()
    images, labels = write_data(6, size)
    optimizer = "optimizer=torch.optim.SGD(model.parameters(), lr=1)"
    options = ["--model", expression, "--input", f"3x{size}x{size}", "--set", optimizer]
    gradcc("build", file, "-o", "train", *options)
    start = ["--data", "data", "--weights", save_weights(model.state_dict())]

    execute("./train", "eval", *start, "--save-outputs", "outputs")
    outputs = read_tensors("outputs")["outputs"]
    assert_close("scores", {"outputs": outputs}, {"outputs": model.eval()(images).detach()})

    execute("./train", "train", *start, "--steps", 1, "--out", "run")
    check_update(Run(Path("run")), model, images, labels)


def library_file() -> Path:
    Path("model.py").write_text("import torch\nfrom torchvision.models import *\n")
    return Path("model.py")


# The module of torchvision.models, the expression, and the images' size.
NETWORKS = {
    "small-resnet": ("resnet", "ResNet(resnet.BasicBlock, [1, 1, 1, 1], 7)", 40),
    "resnet50": ("resnet", "resnet50(num_classes=7)", 64),
    "resnext": ("resnet", "ResNet(resnet.Bottleneck, [1, 2, 1, 1], 7, False, 8, 4, [0, 0, 1])", 56),
    "alexnet": ("alexnet", "alexnet(num_classes=7, dropout=0)", 96),
    "vgg": ("vgg", "vgg11_bn(num_classes=7, dropout=0)", 32),
    "squeezenet": ("squeezenet", "squeezenet1_1(num_classes=7, dropout=0)", 48),
    "densenet": ("densenet", "DenseNet(8, (2, 3, 2), 16, num_classes=7)", 48),
    "efficientnet": ("efficientnet", "efficientnet_b0(dropout=0, stochastic_depth_prob=0)", 64),
    "mobilenetv2": ("mobilenetv2", "mobilenet_v2(num_classes=7, width_mult=0.5, dropout=0)", 64),
    "mobilenetv3": ("mobilenetv3", "mobilenet_v3_small(num_classes=7, dropout=0)", 64),
}
ONLY_FROM_SOURCE = {
    "shufflenet": ("shufflenetv2", "ShuffleNetV2([2, 2, 2], [8, 16, 32, 64, 64], 7)", 64),
    "mnasnet": ("mnasnet", "mnasnet0_5(num_classes=7, dropout=0)", 64),
}


def cases(table: dict, quick: str = "") -> list:
    return [
        pytest.param(*table[name], id=name, marks=() if name == quick else exhaustive)
        for name in table
    ]


@pytest.mark.parametrize(("module", "expression", "size"), cases(NETWORKS, quick="small-resnet"))
def test_the_library_matches_torchvision(module, expression, size):
    check_network(library_file(), expression, models, size)


@pytest.mark.parametrize(("module", "expression", "size"), cases(NETWORKS | ONLY_FROM_SOURCE))
def test_torchvisions_own_source_matches(module, expression, size):
    source = importlib.import_module(f"torchvision.models.{module}")
    check_network(SOURCES / f"{module}.py", expression.replace("resnet.", ""), source, size)


@pytest.mark.parametrize(("module", "expression", "size"), (NETWORKS | ONLY_FROM_SOURCE).values())
def test_torchvisions_own_source_compiles(module, expression, size):
    expression = expression.replace("resnet.", "")
    with torch.device("meta"):
        model = eval(expression, vars(importlib.import_module(f"torchvision.models.{module}")))
    count = sum(parameter.numel() for parameter in model.parameters())
    options = ["--set", f"model={expression}", "--input", f"3x{size}x{size}"]
    assert f"{count:,} parameters" in gradcc("check", SOURCES / f"{module}.py", *options)


@exhaustive
@pytest.mark.skipif(
    not {"RESNET50_WEIGHTS", "PHOTOGRAPHS"} <= set(os.environ),
    reason="set RESNET50_WEIGHTS to a safetensors file, and PHOTOGRAPHS to a folder of JPEGs",
)
def test_pretrained_resnet50_on_photographs():
    """The model file gives no transform, so the weights' own applies."""
    weights, photos = (
        os.environ["RESNET50_WEIGHTS"],
        sorted(Path(os.environ["PHOTOGRAPHS"]).iterdir()),
    )
    for label, photo in enumerate(photos[:4]):
        Path(f"data/train/{label}").mkdir(parents=True)
        shutil.copy(photo, f"data/train/{label}")
    Path("model.py").write_text(
        "import torch\nfrom torchvision import datasets, models\n"
        "train_loader = torch.utils.data.DataLoader(datasets.ImageFolder('data/train'), 4)\n"
        "model = models.resnet50(pretrained=True)\n"
        "optimizer = torch.optim.SGD(model.parameters(), lr=1)\n"
    )
    gradcc("build", "model.py", "-o", "train", "--pretrained", weights)
    model, prepare = models.resnet50(), models.ResNet50_Weights.IMAGENET1K_V1.transforms()
    model.load_state_dict(read_tensors(weights))
    images = torch.stack([prepare(default_loader(photo)) for photo in photos])

    lines = execute("./train", "predict", "--json", *photos).stdout.splitlines()
    found = torch.tensor([json.loads(line)["logits"] for line in lines])
    with torch.no_grad():
        wanted = model.eval()(images)
    print(f"worst logits {max(map(relative_error, found, wanted)):.1e}")
    assert_close(
        "logits", dict(zip(photos, found, strict=True)), dict(zip(photos, wanted, strict=True))
    )

    execute("./train", "train", "--steps", 1, "--out", "run")
    check_update(Run(Path("run")), model.double(), images[:4].double(), torch.arange(4))
