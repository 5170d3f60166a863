"""Writes a few valid inputs for each fuzzer into FOLDER/NAME. Usage: seeds.py FOLDER"""

import doctest
import gzip
import io
import struct
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

ROOT = Path(__file__).parents[2]


def saved(thing, **options):
    stream = io.BytesIO()
    torch.save(thing, stream, **options)
    return stream.getvalue()


def pickles():
    model = nn.Sequential(nn.Linear(2, 1), nn.BatchNorm1d(1))
    view = torch.arange(12.0).view(3, 4)[1:, 1:].t()
    checkpoint = {"epoch": 2**40, "loss": [0.5, None, True], "model": {"module.w": view.half()}}
    for thing in ({"w": view, "p": nn.Parameter(view)}, model, model.state_dict(), checkpoint):
        yield saved(thing)
        for protocol in (2, 4):
            yield saved(thing, _use_new_zipfile_serialization=False, pickle_protocol=protocol)


def safetensors():
    for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.int8):
        tensors = {"a.w": torch.ones(2, 3, dtype=dtype), "n": torch.tensor(1)}
        whole = save(tensors, {"gradcc_checkpoint": "1"})
        end = 8 + int.from_bytes(whole[:8], "little")
        yield whole[8:end] + b"\0" + whole[end:]


def examples():
    text = (ROOT / "tests/frontend/semantics.txt").read_text()
    return [each.source.encode() for each in doctest.DocTestParser().get_examples(text)]


def models():
    return [path.read_bytes() for path in (ROOT / "tests/frontend/errors").glob("*.py")]


def idx():
    plain = struct.pack(">4B3I", 0, 0, 8, 3, 2, 2, 2) + bytes(8)
    return [plain, gzip.compress(plain), struct.pack(">4BI", 0, 0, 8, 1, 2) + bytes(2)]


def npy():
    for array in (np.zeros((2, 3, 3), "u1"), np.ones((2, 3), ">f4", order="F"), np.arange(2)):
        stream = io.BytesIO()
        np.save(stream, array)
        yield stream.getvalue()


SEEDS = {
    "pickle": pickles(),
    "safetensors": safetensors(),
    "python": examples() + models(),
    "model": examples() + models(),
    "idx": idx(),
    "npy": npy(),
}
for name, inputs in SEEDS.items():
    folder = Path(sys.argv[1], name)
    folder.mkdir(parents=True, exist_ok=True)
    for number, contents in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(contents)
