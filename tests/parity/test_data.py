"""From files to the model's input: data sets, transforms, subsets and predict, against torchvision.

The models here return their input, so that `eval --save-outputs` shows what they were given.
"""

import itertools
import json
import os
import pickle
import runpy
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from torchvision import datasets

from program import execute, read_tensors

HEAD = """
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Subset, random_split
from torchvision import datasets, transforms as T
from torchvision.transforms import v2

class Echo(nn.Module):
    def __init__(self):
        super().__init__()
        self.one = nn.Parameter(torch.ones(1))
    def forward(self, x):
        return x.flatten(1) * self.one
"""
CLASSES = ["10", "2", "Zebra", "ant eater", "고양이"]


def gradcc(*words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    return execute(os.environ["GRADCC"], *words, status=status)


def build(body: str, *options: object) -> dict[str, Any]:
    """Builds ./train, and returns the file's names as PyTorch makes them."""
    Path("model.py").write_text(HEAD + body)
    gradcc("build", "model.py", "-o", "train", *options)
    torch.manual_seed(0)
    return runpy.run_path("model.py")


def assert_fed(dataset: Any, *options: object, within: float = 1e-6) -> None:
    execute("./train", "eval", "--save-outputs", "fed.safetensors", *options)
    fed = read_tensors("fed.safetensors")
    assert fed["labels"].tolist() == [label for _, label in dataset]
    wanted = torch.stack([sample.flatten() for sample, _ in dataset])
    torch.testing.assert_close(fed["outputs"], wanted, rtol=0, atol=within)
    assert ((fed["outputs"] - wanted).abs() > 1e-6).float().mean() < 1e-3


def write_photographs(root: str, each: int, classes: list[str] = CLASSES) -> None:
    random = np.random.default_rng(len(root))
    for name in classes:
        for index in range(each):
            folder = Path(root, name, ["", "more", "more-b", "more/deeper"][index % 4])
            folder.mkdir(parents=True, exist_ok=True)
            shape = (*random.integers(20, 50, 2), 3)
            pixels = random.integers(0, 128, shape, np.uint8)
            pixels[..., CLASSES.index(name) % 3] += 127
            Image.fromarray(pixels).save(folder / f"{index} a.{['jpg', 'PNG', 'JPEG'][index % 3]}")


TRANSFORMS = {
    "geometry": """[
        T.Resize(27, T.InterpolationMode.BICUBIC, max_size=40), T.CenterCrop((24, 31)),
        T.Pad((1, 2, 3, 0), padding_mode="reflect"), T.RandomHorizontalFlip(1),
        T.RandomRotation((31, 31), fill=(9, 80, 200)), T.RandomApply([T.RandomVerticalFlip(1)], 0),
        T.RandomAffine((-20, -20), scale=(1.3, 1.3), shear=(7, 7, -4, -4),
                       interpolation=T.InterpolationMode.BILINEAR),
        T.RandomCrop((30, 39), 2, fill=7), T.RandomApply([T.ColorJitter(hue=(0.2, 0.2))], 1),
        T.RandomResizedCrop(11, (2, 2), (0.5, 0.9), Image.LANCZOS),
        T.ToTensor(), T.Normalize([0.4, 0.5, 0.6], [0.2, 0.25, 0.5]), T.RandomVerticalFlip(1),
    ]""",
    "second spelling": """[
        v2.Resize((19, 22)), v2.RandomPosterize(6, 1), v2.RandomSolarize(99, 1), v2.RandomInvert(1),
        v2.RandomAdjustSharpness(2, 1), v2.RandomEqualize(1), v2.RandomAutocontrast(1),
        v2.Grayscale(),
        v2.ToImage(), v2.ToDtype(torch.float32, scale=True),
        v2.Pad(1), v2.Lambda(lambda x: x.repeat(3, 1, 1)), v2.Normalize([0, 0.5, 1], [1, 0.5, 2]),
        lambda x: (2 * x - 1).permute(1, 2, 0).reshape(-1),
    ]""",
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_folder_goes_through_its_transforms(name: str) -> None:
    write_photographs("photos", 6)
    names = build(f"""
folder = datasets.ImageFolder("photos", T.Compose({TRANSFORMS[name]}))
train_loader, test_loader = DataLoader(folder, 4), DataLoader(folder, 7)
model = Echo()
""")
    for clutter in (".DS_Store", "2/._0.jpg", ".ipynb_checkpoints/0.png", "2/notes.txt"):
        Path("photos", clutter).parent.mkdir(exist_ok=True)
        Path("photos", clutter).write_text("not an image")
    # A bilinear warp truncates, so the last bit of its matrix can move a few bytes by one.
    within = 1.01 / 255 / 0.2 if name == "geometry" else 1e-6
    assert_fed(names["folder"], within=within)
    assert_fed(names["folder"], "--threads", 3, within=within)


@pytest.mark.parametrize(
    "transform",
    [
        "RandAugment(1, 11, fill=77)",
        pytest.param("TrivialAugmentWide(3)", marks=pytest.mark.exhaustive),
        pytest.param("RandomCrop(9, 2, padding_mode='edge')", marks=pytest.mark.exhaustive),
        pytest.param("RandomErasing(0.7, (0.3, 0.4), (1, 2))", marks=pytest.mark.exhaustive),
        pytest.param("RandomResizedCrop(4, (0.6, 1), (1, 2))", marks=pytest.mark.exhaustive),
    ],
)
def test_random_transforms_have_torchvisions_outcomes(transform: str) -> None:
    count, pixels = 4000, np.random.default_rng(0).integers(9, 240, (8, 11, 3), np.uint8)
    np.savez("same.npz", X=np.repeat(pixels[None], count, 0), y=np.zeros(count))
    steps = [f"T.{transform}", "T.ToTensor()"][:: -1 if "Erasing" in transform else 1]
    body = f"""
steps = T.Compose([T.CenterCrop((8, 11)), {", ".join(steps)}])
model = Echo()
def loader(): return DataLoader(datasets.ImageFolder("unused", steps), 64)
"""
    Path("model.py").write_text(HEAD + body + "train_loader, test_loader = loader(), loader()")
    gradcc("build", "model.py", "-o", "train")
    execute("./train", "eval", "--data", "same.npz", "--save-outputs", "fed.safetensors")
    names: dict[str, Any] = {}
    exec(HEAD + body, names)
    torch.manual_seed(0)
    wanted = torch.stack([names["steps"](Image.fromarray(pixels)).flatten() for _ in range(count)])

    def shares(samples: torch.Tensor) -> Counter[bytes]:
        return Counter(row.numpy().tobytes() for row in (samples * 255).round().byte())

    found, expected = shares(read_tensors("fed.safetensors")["outputs"]), shares(wanted)
    for outcome in found | expected:
        assert abs(found[outcome] - expected[outcome]) < 5 * (found + expected)[outcome] ** 0.5


def write_published_sets() -> None:
    random = np.random.default_rng(0)

    protocols = itertools.cycle([2, 3, 4, 5])

    def dump(path: str, contents: object) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(pickle.dumps(contents, next(protocols)))

    for name in [f"data_batch_{number}" for number in range(1, 6)] + ["test_batch"]:
        pixels, labels = random.integers(0, 256, (5, 3072), np.uint8), random.integers(0, 10, 5)
        dump(f"data/cifar-10-batches-py/{name}", {"data": pixels, "labels": labels.tolist()})
        Path("binary").mkdir(exist_ok=True)
        np.column_stack([labels.astype(np.uint8), pixels]).tofile(f"binary/{name}.bin")
    # The published files are Python 2's, in which the bytes of an array are a string.
    first = Path("data/cifar-10-batches-py/data_batch_2")
    size = (5 * 3072).to_bytes(4, "little")
    assert first.read_bytes().count(b"B" + size) == 1
    first.write_bytes(first.read_bytes().replace(b"B" + size, b"T" + size))
    dump("data/cifar-10-batches-py/batches.meta", {"label_names": list("abcdefghij")})
    for name in ("train", "test"):
        pixels, labels = random.integers(0, 256, (25, 3072), np.uint8), random.integers(0, 100, 25)
        contents = {"data": pixels, "fine_labels": labels.tolist(), "coarse_labels": [0] * 25}
        dump(f"data/cifar-100-python/{name}", contents)
        Path("data/stl10_binary").mkdir(exist_ok=True)
        random.integers(0, 256, (25, 27648), np.uint8).tofile(f"data/stl10_binary/{name}_X.bin")
        random.integers(1, 11, 25, np.uint8).tofile(f"data/stl10_binary/{name}_y.bin")
    dump("data/cifar-100-python/meta", {"fine_label_names": [str(n) for n in range(100)]})


def test_published_sets_and_their_subsets(monkeypatch: pytest.MonkeyPatch) -> None:
    write_published_sets()
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *_: True)
    monkeypatch.setattr(datasets.stl10, "check_integrity", lambda *_: True)
    names = build("""
torch.manual_seed(5)
nn.Linear(3, 7), nn.init.normal_(nn.Linear(7, 3).weight)
pixels = T.Compose([T.Resize(8), T.ToTensor()])
def parts(whole):
    few = int(0.3 * len(whole))
    rest = random_split(whole, [few, len(whole) - few])[1]
    seeded = torch.Generator().manual_seed(7)
    return random_split(rest, [0.25, 0.3, 0.45], generator=seeded)
first, second, third = parts(datasets.CIFAR10("data", transform=pixels))
train_loader, val_loader = DataLoader(first, 2), DataLoader(Subset(third, [-1, 0, 3, 2, 3]), 3)
model = Echo()
""")

    def chosen(whole: Any) -> Any:
        part = names["val_loader"].dataset
        part.dataset.dataset.dataset = whole
        return part

    assert_fed(names["val_loader"].dataset)
    assert_fed(names["val_loader"].dataset, "--data", "binary")
    pixels = names["pixels"]
    assert_fed(
        chosen(datasets.CIFAR100("data", transform=pixels)), "--data", "data/cifar-100-python"
    )
    assert_fed(chosen(datasets.STL10("data", transform=pixels)), "--data", "data/stl10_binary")

    stats = json.loads(gradcc("data", "stats", "stl10", "--json").stdout)["test"]
    stored = datasets.STL10("data", "test")
    np.testing.assert_allclose(stats["mean"], (stored.data / 255).mean((0, 2, 3)), atol=1e-8)
    np.testing.assert_allclose(stats["std"], (stored.data / 255).std((0, 2, 3)), atol=1e-8)
    assert stats["class_counts"] == np.bincount(stored.labels, minlength=10).tolist()

    Path("data/stl10_binary/train_X.bin").write_bytes(bytes(99))
    assert "train_X.bin is truncated" in gradcc("data", "stats", "STL10", status=1).stderr


def test_training_on_photographs_and_classifying_new_ones() -> None:
    write_photographs("photos/train", 12)
    write_photographs("photos/val", 3, CLASSES[2:])
    names = build("""
finish = [T.ToTensor(), T.Normalize([0.4], [0.3])]
train_set = datasets.ImageFolder("photos/train", T.Compose(
    [T.Resize(16), T.RandomResizedCrop(8), T.RandomHorizontalFlip(), T.ColorJitter(0.1, 0.1)]
    + finish))
plain = T.Compose([T.Resize(9), T.CenterCrop(8)] + finish)
train_loader = DataLoader(train_set, 8, shuffle=True)
val_loader = DataLoader(datasets.ImageFolder("photos/val", plain), 4)
model = nn.Sequential(nn.Flatten(), nn.Linear(192, len(train_set.classes)))
epochs = 3
""")
    execute("./train", "--out", "whole", "--threads", 1)
    execute("./train", "--out", "parts", "--threads", 1, "--steps", 11, "--image-cache", 0)
    execute("./train", "--out", "parts", "--resume", "--data", "photos")
    weights = "whole/model.safetensors"
    assert Path(weights).read_bytes() == Path("parts/model.safetensors").read_bytes()
    with safe_open(weights, "pt") as file:
        assert json.loads(file.metadata()["classes"]) == CLASSES

    # The test split lacks two classes, and its labels still follow the training split's.
    execute("./train", "eval", "--save-outputs", "fed.safetensors")
    assert read_tensors("fed.safetensors")["labels"].tolist() == [2] * 3 + [3] * 3 + [4] * 3

    model = names["model"]
    model.load_state_dict(read_tensors(weights))
    one = "photos/train/2/0 a.jpg"
    printed = execute("./train", "predict", one, "--json", "photos/val", "--weights", weights)
    rows = [json.loads(line) for line in printed.stdout.splitlines()]
    assert [row["file"] for row in rows[:2]] == [one, "photos/val/Zebra/0 a.jpg"]
    assert len(rows) == 10
    for row in rows:
        logits = model(names["plain"](Image.open(row["file"]).convert("RGB"))[None])[0].detach()
        torch.testing.assert_close(torch.tensor(row["logits"]), logits)
        assert (row["class"], row["name"]) == (best := int(logits.argmax()), CLASSES[best])
        assert row["probability"] == pytest.approx(logits.softmax(0).max().item(), abs=1e-5)
    table = execute("./train", "predict", one, "--csv", "--weights", weights).stdout
    assert table == f"file,prediction\n{one},{rows[0]['name']}\n"

    gradcc("data", "show", "model.py", "-o", "sheet.png")
    assert np.asarray(Image.open("sheet.png")).std() > 20
    assert "is not a PNG" in gradcc("data", "show", "photos", "-o", "model.py", status=1).stderr

    Path(one).write_bytes(Path(one).read_bytes()[:700])
    assert one in execute("./train", "--out", "broken", status=1).stderr
    assert one in execute("./train", "predict", one, status=1).stderr
    assert "other data" in execute("./train", "--out", "whole", "--resume", status=1).stderr
    assert "sized for 5" in execute("./train", "--data", "photos/val", status=1).stderr


def test_a_table_is_scaled_by_its_training_rows() -> None:
    random = np.random.default_rng(0)
    size, when = random.normal(70, 20, 50).round(1), 1.7e9 + random.integers(0, 100, 50)
    town = random.choice(["Ulm", "Aachen", "서울"], 50)
    rows = [f"{n};{size[n]};{town[n]};{when[n]:.0f};{size[n] / 10:.2f}" for n in range(50)]
    text = "id;size;town;when;price\r\n" + "\r\n".join(rows).replace(".", ",")
    Path("homes.csv").write_text("\ufeff" + text)
    names = build(
        "model = nn.Linear(5, 1)\ncriterion = lambda y, t: (y[:, 0] - t).abs().mean()", "--input", 5
    )
    options = ["--data", "homes.csv", "--label", "price", "--drop", "id"]
    execute("./train", *options, "--out", "all", "--epochs", 1)
    weights = "all/model.safetensors"
    hot = town[:, None] == np.array(["Aachen", "Ulm", "서울"])
    inputs = np.column_stack(
        [(size - size.mean()) / size.std(), hot, (when - when.mean()) / when.std()]
    )
    names["model"].load_state_dict(read_tensors(weights))
    wanted = names["model"](torch.tensor(inputs).float())[:, 0].detach().numpy()

    table = execute("./train", "predict", "homes.csv", "--csv", "--weights", weights).stdout
    header, *lines = table.splitlines()
    assert header == "id,prediction"
    np.testing.assert_allclose(
        np.loadtxt(lines, delimiter=","), np.column_stack([range(50), wanted]), atol=1e-5
    )
    scores = execute("./train", "eval", "--data", "homes.csv", "--weights", weights, "--json")
    assert json.loads(scores.stdout)["error"] == pytest.approx(abs(wanted - size / 10).mean(), 1e-4)

    execute("./train", *options, "--out", "most", "--epochs", 1, "--holdout", 0.2)
    last = json.loads(Path("most/metrics.jsonl").read_text().splitlines()[-1])
    again = execute(
        "./train", "eval", *options[:2], "--weights", "most/model.safetensors", "--json"
    )
    assert json.loads(again.stdout)["samples"] == 10
    assert json.loads(again.stdout)["loss"] == pytest.approx(last["test_loss"])

    predict = ["./train", "predict", "homes.csv", "--weights"]
    assert "such as all/model.safetensors" in execute(*predict, "all", status=1).stderr
    assert "--top does not apply" in execute(*predict, weights, "--top", 2, status=1).stderr


def test_arrays_as_numpy_saves_them() -> None:
    random = np.random.default_rng(0)
    images, labels = random.integers(0, 256, (6, 4, 5, 3), np.uint8), np.array([2, 0, 1, 1, 0, 2])
    build("model = Echo()", "--input", "3x4x5")
    wanted = list(zip(torch.tensor(images).permute(0, 3, 1, 2) / 255, labels, strict=True))
    planes = images.transpose(0, 3, 1, 2)
    np.savez("keras.npz", x_train=images[:2], y_train=labels[:2], x_test=images, y_test=labels)
    np.savez_compressed("packed.npz", X=planes / 255, y=np.array(["a", "é", "고"])[labels])
    np.savez("unnamed.npz", np.asfortranarray(images.astype(">i2")), np.eye(3)[labels])
    np.save("X_test.npy", (planes / 255).astype(np.float16))
    np.save("y_test.npy", labels[:, None].astype(np.int8))
    for path in ("keras.npz", "packed.npz", "unnamed.npz", "X_test.npy"):
        assert_fed(wanted, "--data", path)

    np.savez("scaled.npz", X=images - 0.5, y=labels)
    np.savez("objects.npz", X=np.array([None]), y=labels)
    np.save("alone.npy", images)
    for path, cause in [
        ("scaled.npz", "--table"),
        ("objects.npz", "Python objects"),
        ("alone.npy", "no labels"),
    ]:
        assert cause in execute("./train", "--data", path, status=1).stderr
    assert len(execute("./train", "predict", "alone.npy").stdout.splitlines()) == 6
