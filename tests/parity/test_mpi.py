"""Programs built with --mpi, on two and three ranks, against one process and against PyTorch."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from case import IMPORTS, Case, classifier, model_file, module
from compare import BOUND, assert_close, assert_same_bits, change, check_training
from oracle import Oracle
from program import Program, Run, execute, save_weights

SHAPE = (1, 12, 12)
NOBODY = 65534
# Shared memory and loopback only, on however few cores there are.
LAUNCH = shlex.split(
    "mpirun --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 --mca pml ob1 "
    "--mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo"
)

# Enough weights for several buckets.
WIDE = classifier(
    SHAPE,
    "nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), "
    "nn.Linear(100, 600), nn.ReLU(), nn.Linear(600, 500), nn.ReLU()",
)
DROPPING = classifier(
    SHAPE, "nn.Conv2d(1, 5, 3), nn.Dropout2d(0.3), nn.ReLU(), nn.Flatten(), nn.Dropout(0.4)"
)

# All that a rank could get wrong by looking only at its own rows.
SCRIPT = f"""{IMPORTS}
pixels = transforms.Compose([transforms.RandomCrop(12, padding=2), transforms.ToTensor()])
train_loader = DataLoader(datasets.MNIST("data", True, pixels), 5, shuffle=True)
plain = transforms.Compose([transforms.CenterCrop(12), transforms.ToTensor()])
test_loader = DataLoader(datasets.MNIST("data", False, plain), 4)
{DROPPING}
criterion = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 9, 2, 0.1, 5, 3, 1]), label_smoothing=0.1)
optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
for epoch in range(2):
    model.train()
    for i, (x, y) in enumerate(train_loader):
        out = model(x)
        penalty = sum(p.pow(2).sum() for p in model.parameters())
        loss = criterion(out, y) + 0.05 * penalty + 0.01 * out.pow(2).sum() / x.size(0)
        loss.backward()
        if (i + 1) % 2 == 0:
            optimizer.step()
            optimizer.zero_grad()
    model.eval()
    with torch.no_grad():
        for x, y in test_loader:
            print(criterion(model(x), y).item())
"""


@pytest.fixture(autouse=True)
def open_folder(scratch_folder, monkeypatch):
    """mpirun is not for root, so root runs it as nobody, who can't enter pytest's folders."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        yield


def start(program, ranks, *options):
    user = {}
    if os.geteuid() == 0:
        for path in [Path(), *Path().rglob("*")]:
            os.chown(path, NOBODY, NOBODY)
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    words = [*LAUNCH, "-n", ranks, program.path, *options]
    return subprocess.Popen(
        [str(word) for word in words],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"HOME": os.getcwd(), "TMPDIR": os.getcwd()},
        **user,
    )


def finish(job, status=0):
    try:
        output, _ = job.communicate(timeout=120)
    finally:
        job.terminate()
    assert job.returncode != 0 if status is None else job.returncode == status, output
    return output


def train(program, ranks, out, *options):
    finish(start(program, ranks, "--data", "data", "--out", out, "--log-every", 1, *options))
    return Run(Path(out))


def evaluation_in(run):
    page = (run.folder / "report.html").read_text()
    return json.loads(re.search(r'id="evaluation"[^>]*>(.*)</script>', page)[1])


def assert_same_training(run, wanted, initial):
    assert_close("changes", change(run.weights(), initial), change(wanted.weights(), initial))
    assert_close("optimizer states", run.optimizer_state(), wanted.optimizer_state())
    assert run.column("step", "loss") == pytest.approx(wanted.column("step", "loss"), rel=BOUND)
    for key in ("train_loss", "train_accuracy", "test_loss", "test_accuracy"):
        assert run.column("epoch", key) == pytest.approx(wanted.column("epoch", key), rel=BOUND)
    found, alone = evaluation_in(run), evaluation_in(wanted)
    assert found["confusion"] == alone["confusion"]
    assert [m["index"] for m in found["mistakes"]] == [m["index"] for m in alone["mistakes"]]


def script_case():
    """Batches of 5 part unevenly, and the last, of 1, leaves ranks with no rows."""
    return Case(SCRIPT, SHAPE, 16)


def test_ranks_match_pytorch_and_resume_at_any_count():
    case = Case(model_file(WIDE, 5, rest="max_grad_norm = 0.5", epochs=2), SHAPE, 16)
    program, oracle = Program(case, flags=["--mpi"]), Oracle(case)
    weights = ("--weights", save_weights(oracle.weights()))
    history = oracle.train()
    check_training(train(program, 2, "two", *weights, "--threads", 2), history, "on 2 ranks")
    three = train(program, 3, "three", *weights)
    check_training(three, history, "on 3 ranks")
    wanted = oracle.evaluate()
    assert three.column("epoch", "test_loss")[-1] == pytest.approx(wanted["loss"], rel=BOUND)

    train(program, 3, "cut", *weights, "--steps", 2)
    shutil.copytree("cut", "moved")
    assert_same_bits(train(program, 3, "cut", "--resume").weights(), three.weights())
    check_training(train(program, 2, "moved", "--resume"), history, "after a move to 2 ranks")

    refusal = finish(start(program, 2, "--data", "data", "--out", "two"), status=1)
    assert refusal.count("already holds a run") == 1
    scores = finish(start(program, 2, "eval", "--data=data", "--weights=two/model.safetensors"))
    assert scores.count("test loss") == 1


def test_the_exchange_starts_before_the_backward_pass_ends():
    Case(model_file(WIDE, 5), SHAPE, 16).write()
    execute(os.environ["GRADCC"], "emit", "model.py", "--input", "1x12x12", "--mpi", "-o", "out")
    table = re.findall(
        r"floats = (\d+), .after = (\d+), .before = (\d+)", Path("out/mpi/buckets.c").read_text()
    )
    (floats, after, before), *_, last = [[int(number) for number in row] for row in table]
    assert floats > 600 * 500 and after < last[1] < before

    execute(os.environ["GRADCC"], "emit", "model.py", "--input", "1x12x12", "-o", "out")
    assert not list(Path("out/mpi").iterdir())
    assert "MPI" not in Path("out/Makefile").read_text()


@pytest.mark.parametrize(
    ("fuse", "flags"),
    [
        (True, ()),
        (True, ("--target", "cuda-sim", "--precision", "fp32")),
        pytest.param(False, (), marks=pytest.mark.exhaustive),
    ],
    ids=["cpu", "nccl-simulated", "unfused"],
)
def test_chance_weights_penalties_and_accumulation_are_a_lone_process_s(fuse, flags):
    alone = Program(script_case())
    initial, wanted = alone.train("--steps", 0).weights(), alone.train()
    program = Program(script_case(), fuse, ["--mpi", *flags])
    assert_same_training(train(program, 3, "three"), wanted, initial)


def test_batch_norm_keeps_to_each_rank_s_rows():
    layers = "self.norm = nn.BatchNorm1d(9); self.a = nn.Linear(144, 9); self.b = nn.Linear(9, 7)"
    source = module(layers, "return self.b(self.norm(self.a(x.flatten(1))))")
    case = Case(model_file(source, 9), SHAPE, 14)
    program, oracle = Program(case, flags=["--mpi"]), Oracle(case)
    initial = oracle.weights()
    run = train(program, 2, "two", "--weights", save_weights(initial))

    for batch in oracle.names["train_loader"].batch_sampler:
        oracle.model.zero_grad()
        half = (len(batch) + 1) // 2
        for rank, rows in enumerate((batch[:half], batch[half:])):
            oracle.model.norm.track_running_stats = rank == 0
            outputs = oracle.model(oracle.inputs(case.train.images[rows]))
            loss = oracle.names["criterion"](outputs, case.train.labels[rows])
            (loss * len(rows) / len(batch)).backward()
        oracle.optimizer.step()
    moved, wanted = change(run.weights(), initial), change(oracle.weights(), initial)
    del moved["a.bias"], wanted["a.bias"]  # BatchNorm cancels it, so its gradient is only rounding
    assert_close("changes", moved, wanted)
    scores = oracle.evaluate()
    assert run.column("epoch", "test_loss") == pytest.approx([scores["loss"]], rel=BOUND)

    refusal = finish(start(program, 3, "--data", "data", "--out", "three"), status=1)
    assert "whose 5 samples go to 3 ranks; pass drop_last=True" in refusal


def test_what_mixes_samples_is_refused():
    Case(SCRIPT.replace("0.05 * penalty", "out.var()"), SHAPE, 8).write()
    words = ("emit", "model.py", "--input", "1x12x12", "--mpi", "-o", "out")
    assert "mixes the samples of a batch" in execute(os.environ["GRADCC"], *words, status=1).stderr


def ranks_of(job):
    children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text()
    return sorted(int(pid) for pid in children.split())


@pytest.mark.parametrize(
    "mishap", ["lost rank", pytest.param("signal", marks=pytest.mark.exhaustive)]
)
def test_an_interrupted_job_resumes_to_the_same_bits(mishap):
    program = Program(script_case(), flags=["--mpi"])
    options = ("--data", "data", "--out", "cut", "--log-every", 1, "--epochs", 10**6)
    job = start(program, 2, *options)
    while job.poll() is None and "epoch 2/" not in job.stdout.readline():
        pass
    os.kill(ranks_of(job)[-1], signal.SIGTERM if mishap == "signal" else signal.SIGKILL)
    output = finish(job, status=None)
    assert ("go on with --resume" in output) == (mishap == "signal")

    epochs = ("--epochs", int(Run(Path("cut")).metadata("epoch")) + 2)
    resumed = train(program, 2, "cut", "--resume", *epochs)
    whole = train(program, 2, "whole", *epochs)
    assert_same_bits(resumed.weights(), whole.weights())
    assert resumed.column("step", "loss") == whole.column("step", "loss")


@pytest.mark.exhaustive
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit and NCCL")
def test_the_gpu_program_links_with_nccl():
    program = Program(script_case(), flags=["--mpi", "--target", "cuda", "--arch", "sm_80"])
    assert "ncclAllReduce" in execute("nm", "-D", "--undefined-only", program.path).stdout
