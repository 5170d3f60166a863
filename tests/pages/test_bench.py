"""`gradcc bench`, its page, and the training program's profile. No test asserts a speed."""

import json
import struct

import pytest

MODEL = """
from torch import nn
model = nn.Sequential(nn.Flatten())
model.add_module("<script>", nn.Linear(64, 32))
model.add_module("relu", nn.ReLU())
model.add_module("head", nn.Linear(32, 4))
"""
SHAPE = ("--input", "1x8x8")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "net.py"
    path.write_text(MODEL)
    return path


@pytest.fixture(scope="module")
def data(model):
    count = 256
    (model.parent / "train-images-idx3-ubyte").write_bytes(
        struct.pack(">4I", 0x803, count, 8, 8) + bytes(i * i % 251 for i in range(count * 64))
    )
    (model.parent / "train-labels-idx1-ubyte").write_bytes(
        struct.pack(">2I", 0x801, count) + bytes(i % 4 for i in range(count))
    )
    return model.parent


def check_accounts(result, kernels):
    groups = result["groups"]
    assert result["fused_ms"] > 0 and result["unfused_ms"] > 0
    assert [group["name"] for group in groups] == [kernel["name"] for kernel in kernels]
    replaced = [k for group in groups for stage in group["stages"] for k in stage["replaced"]]
    assert len({kernel["name"] for kernel in replaced}) == result["unfused"]["kernels"]
    for side, key in ("fused", "ms"), ("unfused", "unfused_ms"):
        assert sum(group[key] for group in groups) == pytest.approx(result[side]["kernels_ms"])
    first_layer = next(s for group in groups for s in group["stages"] if "<script>" in s["ops"])
    assert "relu_forward" in [kernel["name"] for kernel in first_layer["replaced"]]


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda-sim", marks=pytest.mark.exhaustive)])
def test_bench_and_its_page(gradcc, browser, model, tmp_path, target):
    options = (model, *SHAPE, "--target", target, "--json")
    result = json.loads(gradcc("bench", *options, "--html", tmp_path / "b.html", "--", "--steps=3"))
    check_accounts(result, json.loads(gradcc("inspect", *options))["kernels"])
    assert result["synthetic"] and bool(result["peak"]) == (target == "cpu")

    page = browser.open(tmp_path / "b.html")
    assert "synthetic data" in page.texts("#setting")[0]
    page.click("button", "slowest first")
    slowest = max(result["groups"], key=lambda group: group["ms"])
    assert page.texts("summary b")[0] == slowest["name"]
    page.click("#roofline circle:last-of-type" if target == "cpu" else "summary")
    assert len(page.texts("details[open]")) == 1
    assert "<script> + relu" in page.texts("td")
    assert page.problems == []


def test_bench_takes_real_data(gradcc, model, data):
    text = gradcc("bench", model, *SHAPE, "--data", data, "--", "--steps=9", "--threads=1")
    assert "the two agree" in text and "head_weight_grad" in text and "synthetic" not in text
    with pytest.raises(AssertionError, match="nowhere"):
        gradcc("bench", model, *SHAPE, "--", "--data", data / "nowhere")


def test_a_profile_changes_no_result(gradcc, model, data, tmp_path):
    def train(name, *options):
        run = ("--data", data, "--epochs=2", "--threads=2", "--out", tmp_path / name)
        return gradcc("run", model, *SHAPE, "--", *run, *options)

    assert "GFLOP/s" not in train("plain")
    assert "head_weight_grad" in train("table", "--profile")
    rows = [json.loads(line) for line in train("json", "--profile", "--json").splitlines()]
    [profile] = [row for row in rows if row["event"] == "profile"]
    assert profile["steps"] == 7 and profile["threads"] == 2
    assert 0 < sum(kernel["ms"] for kernel in profile["kernels"]) <= profile["step_ms"]
    assert len({path.read_bytes() for path in tmp_path.glob("*/model.safetensors")}) == 1
