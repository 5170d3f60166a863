"""A run's report.html."""

import json
import random
import shutil
import subprocess

import pytest
from PIL import Image

MODEL = """
from torch import nn, optim
model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 6 * 6, 1000))
optimizer = optim.Adam(model.parameters(), lr=0.02)
scheduler = optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
scheduler_interval = "epoch"
epochs = 4
"""
REGRESSION = """
from torch import nn
model = nn.Sequential(nn.Linear(1, 1), nn.Flatten(0))
criterion = nn.MSELoss()
"""
ODD_NAMES = ["<script>alert(1)", "<!-- <img src=x onerror=alert(1)>", "a&amp;b \"'", "고양이"]


@pytest.fixture(scope="module")
def train(gradcc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "net.py").write_text(MODEL)
    gradcc("build", folder / "net.py", "--input", "3x6x6", "-o", folder / "train")

    def run(data, out, *options, status=0):
        words = [folder / "train", "--data", data, "--out", out, *options]
        done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return out / "report.html"

    return run


def write_classes(folder, names, train_count, strays):
    """Each class is one pattern. `strays` are misfiled test samples, as (folder, pattern)."""
    patterns = [random.Random(name).randbytes(3 * 6 * 6) for name in names]
    files = [("train", at, at) for at in range(len(names))] * train_count
    files += [("test", at, at) for at in range(len(names))] + [("test", *pair) for pair in strays]
    for number, (split, label, pattern) in enumerate(files):
        (folder / split / names[label]).mkdir(parents=True, exist_ok=True)
        picture = Image.frombytes("RGB", (6, 6), patterns[pattern])
        picture.save(folder / split / names[label] / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def odd_data(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("odd"), ODD_NAMES, 100, [(0, 3), (0, 3), (2, 1)])


def point_counts(page):
    return page.evaluate("[...document.querySelectorAll('.curve')].map((c) => c.points.length)")


def test_a_resumed_run_shows_everything_and_names_stay_text(browser, train, odd_data, tmp_path):
    train(odd_data, tmp_path, "--log-every", 2, "--steps", 23)
    # This process evaluates nothing, and so must keep what the last one found.
    page = browser.open(train(odd_data, tmp_path, "--resume", "--steps", 24))
    assert "after epoch 3" in page.texts("#confusion-note")[0]
    assert "24 steps, not finished" in page.texts("#figures")[0]
    assert len(page.texts("#gallery img")) == 3

    page = browser.open(train(odd_data, tmp_path, "--resume"))
    assert page.texts("#figures b")[:2] == ["4 of 4", "57.14%"]
    assert point_counts(page) == [14, 4, 4, 4, 4, 14]
    assert page.texts("#pairs td") == [
        ODD_NAMES[0],
        ODD_NAMES[3],
        "2",
        ODD_NAMES[2],
        ODD_NAMES[1],
        "1",
    ]
    assert page.texts("#hardest td")[:4] == [ODD_NAMES[0], "33.3%", "100.0%", "3"]
    assert sorted(page.texts("#matrix .count")) == ["1"] * 5 + ["2"]
    assert sorted(page.texts("#gallery .true")) == [ODD_NAMES[0], ODD_NAMES[0], ODD_NAMES[2]]
    assert page.evaluate("[document.scripts.length, document.images.length]") == [3, 3]

    pixels = page.evaluate("""{
        const pen = new OffscreenCanvas(6, 6).getContext("2d");
        const figures = [...document.querySelectorAll("figure")];
        const figure = figures.find((one) => one.textContent.includes("&"));
        pen.drawImage(figure.firstChild, 0, 0);
        [...pen.getImageData(0, 0, 6, 6).data].filter((_, at) => at % 4 < 3);
    }""")
    assert bytes(pixels) == random.Random(ODD_NAMES[1]).randbytes(3 * 6 * 6)

    page.click("#charts svg")
    assert "test, epoch 1: " in page.texts("#tip")[0]
    linear = page.texts("#charts svg")[0]
    page.click("#logarithmic")
    assert page.texts("#charts svg")[0] != linear
    assert page.problems == []


def test_a_thousand_classes_can_be_searched_and_enlarged(browser, train, tmp_path):
    names = [f"class {number:03}" for number in range(1000)]
    data = write_classes(tmp_path / "data", names, 1, [(700, 705)] * 3)
    report = train(data, tmp_path / "run", "--epochs", 2)
    assert report.stat().st_size < 100_000
    page = browser.open(report, dark=True)
    assert len(page.texts("#matrix canvas")) == 1

    page.click("#find")
    page.press("ss 70")
    assert {name[:8] for name in page.texts("#hardest td:first-child")} == {"class 70"}
    page.click("#hardest td")
    assert page.texts("#matrix text").count("class 700") == 2
    page.click("#zoom-out")
    page.click("#matrix canvas")
    assert "class 500" in page.texts("#matrix text")
    assert page.problems == []


def test_a_regression_shows_whole_figures_and_the_rows_of_its_file(browser, gradcc, tmp_path):
    (tmp_path / "net.py").write_text(REGRESSION)
    rows = [f"{row % 7},{100_001 * row}" for row in range(2, 42)]
    (tmp_path / "homes.csv").write_text("\n".join(["size,y", *rows]))
    options = ["--data", tmp_path / "homes.csv", "--holdout", 0.25, "--out", tmp_path / "run"]
    gradcc("run", tmp_path / "net.py", "--input", 1, "--", *options)
    page = browser.open(tmp_path / "run" / "report.html")
    prices = [int(price) for price in page.texts("#gallery .true")]
    assert len(prices) == 10
    assert page.texts("#gallery .muted") == [f"row {price / 100_001:g}" for price in prices]
    lefts = "[...document.querySelectorAll('#charts text')].map((text) => text.getBBox().x)"
    assert min(page.evaluate(lefts)) >= 0
    assert page.problems == []


def test_long_runs_are_thinned_and_failed_ones_say_why(browser, train, odd_data, tmp_path):
    run = tmp_path / "long"
    train(odd_data, run, "--steps", 8)
    rows = [{"event": "step", "step": 8, "loss": loss, "lr": 1} for loss in (1, 3) * 5000]
    with (run / "metrics.jsonl").open("a") as metrics:
        metrics.writelines(json.dumps(row) + "\n" for row in rows)
    page = browser.open(train(odd_data, run, "--resume", "--steps", 8))
    assert page.evaluate("run.curves.step.points.loss") == [2] * (10_000 // 16)
    assert page.problems == []

    shutil.rmtree(run)
    page = browser.open(train(odd_data, run, "--lr", "1e38", status=1))
    assert "diverged at step" in page.texts("#fault")[0]
    assert page.texts("#figures b") == ["0 of 4"]
    assert page.problems == []
