"""The tutorials' CUDA kernels, in the simulator and under the sanitizers, against PyTorch.

Tensor cores round each operand by up to u: 2^-11 in TF32 and 2^-8 in bf16. The oracle rounds the
same operands, but one that lies near a tie may go the other way, and the layers after it spread
that. So at worst the two differ as much as rounding does from not rounding. For outputs and losses
that is about u. For gradients it is about sqrt(u), since a share of about u of the ReLUs and pools
take their other branch, each with an error of its whole size. The bounds are twice those.
"""

import itertools

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from case import Case, model_file, module
from compare import BOUND, assert_close, assert_same_bits, change
from oracle import Oracle
from program import Program, save_weights
from test_tutorials import TUTORIALS, tutorial_case

SIMULATOR = ("--target", "cuda-sim")
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"

# PyTorch's ops, and which of their arguments are the operands of a product.
CONVOLUTIONS = {"convolution": (0, 1), "convolution_backward": (0, 1, 2)}
PRODUCTS = CONVOLUTIONS | {"mm": (0, 1), "addmm": (1, 2)}
# name: (significant bits, the ops that round to them)
PRECISIONS = {
    "default": (11, CONVOLUTIONS),
    "fp32": (None, {}),
    "tf32": (11, PRODUCTS),
    "bf16": (8, PRODUCTS),
}


class Precision(TorchDispatchMode):
    """While it is entered, PyTorch rounds operands as a GPU does."""

    def __init__(self, name):
        super().__init__()
        self.flags = () if name == "default" else ("--precision", name)
        self.bits, self.operands = PRECISIONS[name]
        self.unit = 2.0**-self.bits if self.bits else 0
        self.value_bound = max(BOUND, 2 * self.unit)
        self.gradient_bound = max(BOUND, 2 * self.unit**0.5)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        args = list(args)
        for place in self.operands.get(func.overloadpacket.__name__, ()):
            fraction, exponent = torch.frexp(args[place])
            args[place] = torch.ldexp((fraction * 2**self.bits).round(), exponent - self.bits)
        return func(*args, **(kwargs or {}))


def small_case(name):
    """Three updates, the last of them on a short batch."""
    batch = 3 if name == "mnist_cnn" else 9
    return tutorial_case(name, 3 * batch - 1, batch + 1, batch)


def start_oracle(name, case, precision):
    """Returns it with the options that start a program alike."""
    oracle = Oracle(case)
    options = ["--weights", save_weights(oracle.weights())]
    _, _, lr = TUTORIALS[name]
    if precision.unit:
        oracle.narrow_margin = precision.unit
    elif lr is not None:
        oracle.optimizer.param_groups[0]["lr"] = lr
        options += ["--lr", lr]
    return oracle, options


def check_updates(weights, state, losses, history, precision, what=""):
    moved, wanted = change(weights, history.initial), change(history.final, history.initial)
    assert_close(f"optimizer states {what}", state, history.final_state, precision.gradient_bound)
    assert_close(f"weight changes {what}", moved, wanted, precision.gradient_bound)
    assert losses == pytest.approx(history.losses, rel=precision.value_bound)


def check_scores(program, run, oracle, precision, what):
    oracle.model.load_state_dict(run.weights(), strict=True)
    with precision:
        wanted = oracle.evaluate()
    found = program.evaluate("--weights", run.folder / "model.safetensors")
    right = found["outputs"].argmax(1) == oracle.case.test.labels
    assert found["accuracy"] == pytest.approx(right.double().mean().item())
    assert run.column("epoch", "test_loss") == [found["loss"]]
    found, wanted = (
        {key: scores[key] for key in ("outputs", "loss")} for scores in (found, wanted)
    )
    assert_close(f"scores {what}", found, wanted, precision.value_bound)


def check_every_variant(name, case, fuse, precision, monkeypatch):
    program = Program(case, fuse, SIMULATOR + precision.flags)
    oracle, options = start_oracle(name, case, precision)
    with precision:
        history = oracle.train()
    for variant in itertools.count():
        monkeypatch.setenv("GRADCC_VARIANT", str(variant))
        monkeypatch.setenv("GRADCC_SIM_ORDER", "reverse" if variant % 2 else "forward")
        if str(variant) not in program.train("--steps", 0).metadata("tiles").split(":")[1]:
            break  # no launch has that many
        run, what = program.train(*options), f"with variant {variant}"
        losses = run.column("step", "loss")
        check_updates(run.weights(), run.optimizer_state(), losses, history, precision, what)
        assert run.column("step", "lr") == pytest.approx(history.rates, rel=1e-6, abs=1e-12)
        check_scores(program, run, oracle, precision, what)
    assert variant > 1


def precisions_of(name):
    """With no convolution, the default is fp32."""
    return [precision for precision in PRECISIONS if precision != "default" or name == "mnist_cnn"]


# Each tutorial and each precision, fused and unfused.
IN_CI = {
    ("fashion_linear", False, "bf16"),
    ("mnist_mlp", True, "tf32"),
    ("mnist_deep_mlp", True, "fp32"),
    ("mnist_cnn", True, "default"),
}
MATRIX = [
    pytest.param(
        name,
        fused,
        precision,
        marks=() if (name, fused, precision) in IN_CI else pytest.mark.exhaustive,
        id=f"{name}-{'fused' if fused else 'unfused'}-{precision}",
    )
    for name in TUTORIALS
    for fused in (True, False)
    for precision in precisions_of(name)
]


@pytest.mark.parametrize(("name", "fused", "precision"), MATRIX)
def test_tutorial(name, fused, precision, monkeypatch):
    monkeypatch.setenv("CFLAGS", SANITIZERS)
    check_every_variant(name, small_case(name), fused, Precision(precision), monkeypatch)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", TUTORIALS)
def test_the_tiles_of_the_tutorials_own_batch(name, monkeypatch):
    _, batch, _ = TUTORIALS[name]
    case = tutorial_case(name, samples=batch + 9, test_samples=5)
    check_every_variant(name, case, True, Precision(precisions_of(name)[0]), monkeypatch)


@pytest.mark.parametrize("name", TUTORIALS)
def test_the_loosest_bounds_catch_any_halved_gradient(name):
    case, precision = small_case(name), Precision("bf16")

    def train(halved=None):
        oracle, _ = start_oracle(name, case, precision)
        if halved:
            oracle.model.get_parameter(halved).register_hook(lambda gradient: gradient / 2)
        with precision:
            return oracle.train(redraw=False)

    right = train()
    for parameter in right.initial:
        wrong = train(parameter)
        with pytest.raises(AssertionError, match=f"optimizer states .*{parameter}"):
            check_updates(wrong.final, wrong.final_state, wrong.losses, right, precision)


def test_a_seed_gives_the_cpus_run_and_checkpoints_move(monkeypatch):
    """Other masks, or another order of samples, would be far out of bounds."""
    layers = """
        self.conv = nn.Conv2d(1, 6, 3)
        self.hidden = nn.Linear(6 * 13 * 13, 21)
        self.head = nn.Linear(21, 7)
    """
    forward = """
        x = F.dropout2d(F.max_pool2d(F.relu(self.conv(x)), 2), 0.25, self.training)
        return self.head(F.dropout(F.relu(self.hidden(x.flatten(1))), 0.5, self.training))
    """
    source = model_file(module(layers, forward), 4, lr=0.02, epochs=2)
    case = Case(source, (1, 28, 28), 11, test_samples=5, settings={"shuffle": "True"})
    cpu = Program(case)
    monkeypatch.setenv("CFLAGS", SANITIZERS)
    gpu = Program(case, flags=(*SIMULATOR, "--precision", "fp32"))
    start, wanted = cpu.train("--seed", 5, "--steps", 0).weights(), cpu.train("--seed", 5)

    def resumed(first, second):
        run = first.train("--seed", 5, "--steps", 2)
        second.run("--resume", "--out", run.folder)
        return run

    whole = gpu.train("--seed", 5)
    assert_same_bits(resumed(gpu, gpu).weights(), whole.weights())
    for run in (whole, resumed(cpu, gpu), resumed(gpu, cpu)):
        assert run.column("step", "loss") == pytest.approx(wanted.column("step", "loss"), rel=BOUND)
        assert_close("optimizer states", run.optimizer_state(), wanted.optimizer_state())
        assert_close("changes", change(run.weights(), start), change(wanted.weights(), start))
