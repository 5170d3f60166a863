"""Weights files as PyTorch writes them: for --weights, and loaded by the model file."""

import argparse
import hashlib
import os
import threading
from collections import OrderedDict
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from case import Case, model_file, module
from compare import assert_same_bits
from oracle import Oracle
from program import Program, Run, execute

SHAPE = (1, 4, 4)
NET = """
class Net(nn.Module):
    def __init__(self, classes=7):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2)
        self.fc = nn.Linear(8, classes)

    def forward(self, x):
        return self.fc(self.norm(self.conv(x)).flatten(1))
"""


def network(classes: int = 7) -> nn.Module:
    """With Net's names, and no tensor at its default."""
    layers = OrderedDict(conv=nn.Conv2d(1, 2, 3), norm=nn.BatchNorm2d(2), fc=nn.Linear(8, classes))
    model = nn.Sequential(layers)
    for value in model.state_dict().values():
        value.copy_(torch.rand(value.shape) * 5 + 1)
    return model


def gradcc(*words: object, status: int = 0) -> str:
    done = execute(os.environ["GRADCC"], *words, status=status)
    return done.stdout + done.stderr


def prefixed(prefix: str, state: dict) -> dict:
    return {prefix + name: value for name, value in state.items()}


def as_views(state: dict) -> dict:
    """The same values, strewn over one shared storage."""
    storage, views, offset = torch.zeros(1000), {}, 3
    for name, value in state.items():
        strides = [2 * int(np.prod(value.shape[:axis])) for axis in range(value.dim())]
        views[name] = storage.as_strided(value.shape, strides, offset).copy_(value)
        offset += 2 * value.numel()
    return views


class Trap:
    def __reduce__(self):
        return os.mkdir, ("executed",)


def test_a_program_reads_every_kind_of_file():
    source = NET + "model = Net(3)\nmodel.fc = nn.Linear(8, 7)"
    program, model = Program(Case(model_file(source, 4), SHAPE, 4)), network()
    state, optimizer = model.state_dict(), torch.optim.Adam(model.parameters())
    sum(parameter.sum() for parameter in model.parameters()).backward()
    optimizer.step()

    def start_from(path):
        return program.train("--steps", 0, "--weights", path).weights()

    def refusal(path, command="train"):
        return program.run(command, "--weights", path, status=1).stderr

    extras = {"args": argparse.Namespace(), "best": np.float64(1), "big": 2**70, "trap": Trap()}
    contents = [
        state,
        as_views(state),
        state | dict(model.named_parameters()),
        prefixed("module._orig_mod.", state),
        {"epoch": 3, "model_state_dict": state, "optimizer": optimizer.state_dict(), **extras},
        {"ema": network().state_dict(), "model": state},
        model,
    ]
    for is_zip, protocol in ((True, 2), (False, 2), (True, 5)):
        for thing in contents:
            torch.save(
                thing, "w.pt", _use_new_zipfile_serialization=is_zip, pickle_protocol=protocol
            )
            assert_same_bits(start_from("w.pt"), state)
    assert not Path("executed").exists()
    for dtype in (torch.float16, torch.bfloat16, torch.float64):
        converted = {name: value.to(dtype) for name, value in state.items()}
        for save in (torch.save, save_file):
            save(converted, "w")
            assert_same_bits(start_from("w"), converted)
    assert start_from("w")["norm.num_batches_tracked"].dtype == torch.int64

    torch.save({name: state[name] for name in state if "tracked" not in name}, "old.pt")
    assert start_from("old.pt")["norm.num_batches_tracked"] == 0

    fresh = program.train("--steps", 0).weights()
    torch.save(state | prefixed("fc.", nn.Linear(8, 3).state_dict()), "head.pt")
    assert_same_bits(
        start_from("head.pt"), state | {name: fresh[name] for name in fresh if "fc" in name}
    )
    assert "fc.weight is [3,8] in the file but [7,8] in the model" in refusal("head.pt", "eval")
    torch.save(state | {"conv.bias": torch.zeros(5)}, "body.pt")
    assert "conv.bias is [5] in the file but [2] in the model" in refusal("body.pt")
    torch.save({"generator": state, "critic": state}, "two.pt")
    assert "two.pt holds several sets of weights: 'generator', 'critic'" in refusal("two.pt")

    torch.save(state, "whole.pt")
    whole = Path("whole.pt").read_bytes()
    at = whole.index(state["fc.weight"].numpy().tobytes())
    Path("flipped.pt").write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    assert "flipped.pt is corrupt: CRC error" in refusal("flipped.pt")
    Path("cut.pt").write_bytes(whole[:-40])
    assert "cut.pt is truncated" in refusal("cut.pt")


SURGERY = """
    import copy
    import numpy as np
    from collections import OrderedDict
    from safetensors.torch import load_file
    torch.manual_seed(2)
    self.body = Base()
    self.body.load_state_dict(torch.load("plain.pt", "cpu", weights_only=False))
    self.body.fc = nn.Linear(self.body.fc.in_features, 7)
    self.summed = nn.Conv2d(1, 2, (1, 3))
    self.summed.weight.data = self.body.conv.weight.sum(2, True)

    checkpoint = torch.load("checkpoint.pt", weights_only=False)
    self.renamed = Base(checkpoint["args"].classes)
    self.renamed.load_state_dict(OrderedDict((k[7:], v) for k, v in checkpoint["net"].items()))
    self.wrapped = Base()
    nn.DataParallel(self.wrapped).load_state_dict(checkpoint["net"])

    self.merged = Base(4)
    own, given = self.merged.state_dict(), load_file("half.safetensors")
    own.update({k: v for k, v in given.items() if k in own and v.shape == own[k].shape})
    self.merged.load_state_dict(own)

    self.partial = Base(5)
    del given["fc.weight"]
    given["extra"] = given.pop("fc.bias")
    missing, unexpected = self.partial.load_state_dict(given, strict=False)
    assert (missing, unexpected) == (["fc.weight", "fc.bias"], ["extra"])

    template = nn.Linear(5, 9)
    nn.init.normal_(template.bias)
    nn.init.trunc_normal_(template.weight, 0, 1, 1, 2)
    self.between, self.twin = nn.Linear(2, 2), nn.Linear(5, 9)
    self.twin.load_state_dict(template.state_dict())
    self.copies = nn.ModuleList(copy.deepcopy(each) for each in (template, self.body, self.twin))
    widths = np.ceil(np.linspace(1, 4, 3) * np.sqrt(2)).astype(int)
    _, counts = np.unique(widths // 4, return_counts=True)
    self.last = nn.Linear(widths[1], int(np.cumsum(widths)[-1] + counts[1]))
"""


def test_a_model_file_loads_edits_and_copies_weights():
    state = network().state_dict()
    torch.save(as_views(state), "plain.pt", _use_new_zipfile_serialization=False)
    torch.save(
        {"args": argparse.Namespace(classes=7), "net": prefixed("module.", state)}, "checkpoint.pt"
    )
    save_file({name: value.half() for name, value in state.items()}, "half.safetensors")
    source = NET.replace("Net", "Base") + module(SURGERY, "return self.body(x)")
    case = Case(model_file(source, 4), SHAPE, 4)
    program, wanted = Program(case), Oracle(case).weights()
    for path in ("plain.pt", "checkpoint.pt", "half.safetensors"):
        os.remove(path)
    found = program.train("--steps", 0).weights()
    torch.testing.assert_close(found, wanted, rtol=1e-6, atol=1e-7, check_dtype=False)


@pytest.mark.parametrize("is_new", [False, True])
def test_predict_warns_of_a_head_that_was_not_loaded(is_new):
    save_file(network().state_dict(), "net.safetensors")
    steps = ["model.fc = nn.Linear(8, 7)", "model.load_state_dict(torch.load('net.safetensors'))"]
    source = "\n".join([NET, "model = Net()", *(reversed(steps) if is_new else steps)])
    program = Program(Case(model_file(source, 4), SHAPE, 4))
    np.save("new.npy", np.zeros((1, 4, 4), np.uint8))
    assert ("untrained" in execute(program.path, "predict", "new.npy").stderr) == is_new


def test_a_model_file_is_told_what_does_not_fit():
    state = network().state_dict()
    torch.save(network(3).state_dict() | {"extra": torch.zeros(2)}, "other.pt")
    torch.save({"model": state}, "nested.pt")
    torch.save(prefixed("module.", state), "wrapped.pt")
    torch.save(network(), "whole.pt")
    Path("bad.pt").write_bytes(Path("other.pt").read_bytes()[:500])
    refusals = {
        "torch.load('other.pt')": "other.pt does not fit Net:\n"
        "  fc.weight is [3,8] in the weights but [7,8] in the model\n"
        "  fc.bias is [3] in the weights but [7] in the model\n  unexpected: extra [2]",
        "torch.load('other.pt'), strict=False": "fc.weight is [3,8]",
        "torch.load('nested.pt')": "load a part of it, such as ['model']",
        "torch.load('wrapped.pt'), False": "PyTorch would skip 'module.conv.weight'",
        "torch.load('whole.pt')": "gradcc runs no code from such a file",
        "torch.load('bad.pt')": "bad.pt is truncated",
        "torch.load('absent.pt')": "cannot open absent.pt",
    }
    for arguments, message in refusals.items():
        load = f"model = Net()\nmodel.load_state_dict({arguments})"
        Path("model.py").write_text(model_file(NET + load, 4))
        assert message in gradcc("check", "model.py", "--input", "1x4x4", status=1)


class Hub(SimpleHTTPRequestHandler):
    """Serves a folder. As Hugging Face does, it names a checksum in answer to HEAD."""

    def send_head(self):
        self.server.asked.append(self.path)
        if "/resolve/main/" not in self.path:
            return super().send_head()
        digest = hashlib.sha256(Path(self.directory, "model.safetensors").read_bytes()).hexdigest()
        self.send_response(302)
        if self.command == "HEAD":
            self.send_header("X-Linked-ETag", f'"{"0" * 64 if "damaged" in self.path else digest}"')
        self.send_header("Location", "/model.safetensors")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    (tmp_path / "served/checkpoints").mkdir(parents=True)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Hub, directory=tmp_path / "served"))
    server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
    for name in ("HF_ENDPOINT", "GRADCC_MIRROR"):
        monkeypatch.setenv(name, server.url)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_TOKEN", raising=False)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


def first_weights(*program: object) -> dict:
    folder = Path(f"run-{len(os.listdir())}")
    execute(*program, "train", "--data", "data", "--steps", 0, "--out", folder)
    return Run(folder).weights()


def test_downloads_are_checked_cached_and_built_in(hub):
    states = [network().state_dict() for _ in range(3)]
    torch.save(states[0], "net.pth")
    name = f"net-{hashlib.sha256(Path('net.pth').read_bytes()).hexdigest()[:8]}.pth"
    load = f"model.load_state_dict(torch.hub.load_state_dict_from_url('{hub.url}/{name}'))"
    Case(model_file(f"{NET}model = Net()\n{load}", 4), SHAPE, 4).write()
    model = ["model.py", "--input", "1x4x4"]
    build = ["build", *model, "-o", "train"]

    assert f"{name} (not downloaded)" in gradcc("check", *model)
    gradcc("summary", *model)
    assert hub.asked == []
    Path("served/checkpoints", name).write_bytes(b"something else")
    assert "but should start with" in gradcc(*build, status=1)
    assert not list(Path(os.environ["GRADCC_CACHE"], "weights").glob(f"*{name}"))
    os.replace("net.pth", Path("served/checkpoints", name))
    gradcc(*build)
    assert "(cached)" in gradcc(*build)
    assert len(hub.asked) == 2
    assert_same_bits(first_weights("./train"), states[0])

    save_file(states[1], "served/model.safetensors")
    assert "its SHA-256 checksum is" in gradcc(*build, "--pretrained", "hf://me/damaged", status=1)
    gradcc("emit", *model, "-o", "folder", "--pretrained", "hf://me/net")
    assert "/me/net/resolve/main/model.safetensors" in hub.asked
    (pack,) = Path("folder").glob("weights-*")
    assert states[1]["fc.weight"].numpy().tobytes() in pack.read_bytes()

    for state in states[1:]:
        save_file(state, "mine")
        gradcc(*build, "--pretrained", "mine")
        assert_same_bits(first_weights("./train"), state)
    gradcc("emit", *model, "-o", "folder", "--pretrained", "mine")
    assert len(list(Path("folder").glob("weights-*"))) == 1 and not pack.exists()

    gradcc(*build, "--pretrained", "later")
    assert "give it --weights" in execute("./train", "eval", "--data", "data", status=1).stderr
    execute("./train", "eval", "--data", "data", "--weights", "mine")


def test_pretrained_models_ask_for_torchvisions_files(hub):
    model = ["model.py", "--input", "3x32x32"]
    requests = {
        "resnet50(pretrained=True)": "resnet50-0676ba61.pth",
        "resnet50(weights='DEFAULT')": "resnet50-11ad3fa6.pth",
        "get_model('vgg16', weights=VGG16_Weights.DEFAULT)": "vgg16-397923af.pth",
        "torch.hub.load('pytorch/vision:v0.10.0', 'resnet18', True)": "resnet18-f37072fd.pth",
    }
    for expression, name in requests.items():
        Path("model.py").write_text(
            f"import torch\nfrom torchvision.models import *\nmodel = {expression}"
        )
        assert f"download.pytorch.org/models/{name}" in gradcc("check", *model)
        assert "--pretrained hf://OWNER/NAME" in gradcc("build", *model, "-o", "train", status=1)
        assert hub.asked.pop() == f"/checkpoints/{name}"
