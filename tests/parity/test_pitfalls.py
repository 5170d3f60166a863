"""Faults that training systems are known to have shipped."""

import pytest
import torch
from safetensors.torch import save_file

from case import Case, classifier, model_file, module
from compare import assert_close, assert_same_bits, check_outputs, check_parity, check_training
from oracle import Oracle
from program import Program, read_tensors, save_weights


def check_from_present_weights(program, oracle):
    options = ("--weights", save_weights(oracle.weights()))
    check_outputs(program, oracle)
    history = oracle.train(redraw=False)
    check_training(program.train(*options), history)


def test_the_first_maximum_takes_the_gradient_and_padding_never_wins(fuse):
    layers = """
        self.plain = nn.Conv2d(1, 9, 3)
        self.padded = nn.Conv2d(1, 9, 3)
        self.gated = nn.Conv2d(1, 9, 3)
        self.head = nn.Linear(9 * 16, 7)
    """
    forward = """
        y = F.max_pool2d(self.plain(x), 2) + F.max_pool2d(self.padded(x) - 2, 3, 2, 1)
        return self.head((y + F.max_pool2d(F.relu(self.gated(x)), 2)).flatten(1))
    """
    source = model_file(module(layers, forward), 6)
    case = Case(source, (1, 10, 10), 6, settings={"pixels": "transforms.ToTensor()"})
    case.train.images &= 0xC0  # four grey levels, one of them ReLU's corner
    oracle = Oracle(case)
    # Each convolution copies its centre pixel. Ties are exact, and the other taps' gradients
    # show which of the equals won.
    for conv in (oracle.model.plain, oracle.model.padded, oracle.model.gated):
        conv.bias.data.zero_()
        conv.weight.data.zero_()[:, :, 1, 1] = 1
    check_from_present_weights(Program(case, fuse), oracle)


def test_nan_passes_relu_and_pool_and_stops_the_run(fuse):
    layers = "self.conv = nn.Conv2d(1, 8, 3)\nself.head = nn.Linear(32, 7)"
    forward = "return self.head(F.max_pool2d(F.relu(self.conv(x / x)), 2).flatten(1))"
    source = model_file(module(layers, forward), 4)
    case = Case(source, (1, 6, 6), 16, settings={"pixels": "transforms.ToTensor()"})
    case.train.images.clamp_(min=1)[9, 0, 0] = 0  # reaches only the first cell of one window
    case.test.images.clamp_(min=1)[5, 5, 5] = 0  # and only the last
    program = Program(case, fuse)

    run = program.train("--steps", 2)
    good = run.weights()
    assert "step 3" in program.run("--resume", "--out", run.folder, status=1).stderr
    assert_same_bits(run.weights(), good)
    program.run("eval", "--save-outputs", "outputs", status=1)
    assert (
        read_tensors("outputs")["outputs"].isnan().equal(Oracle(case).evaluate()["outputs"].isnan())
    )


def test_softmax_of_large_inputs(fuse):
    layers = "self.a = nn.Linear(20, 11)\nself.b = nn.Linear(20, 7)\nself.c = nn.Linear(11, 7)"
    forward = "x = x.flatten(1)\nreturn self.c(F.softmax(self.a(x), 1)) + self.b(x)"
    case = Case(model_file(module(layers, forward), 9, lr=64), (1, 4, 5), 9)
    oracle = Oracle(case)
    oracle.model.a.bias.data[:] = torch.tensor([100, -200] * 5 + [99])  # exp overflows at 89
    oracle.model.b.bias.data[:] = torch.tensor([100, -200] * 3 + [99])
    check_from_present_weights(Program(case, fuse), oracle)


def test_batch_norm_statistics():
    """Far from zero, unbiased, beside another reader of its input, and never of one value."""
    layers = """
        self.conv = nn.Conv2d(1, 3, 2)
        self.folded, self.far = nn.BatchNorm2d(3), nn.BatchNorm2d(1, momentum=1)
        self.tiny = nn.BatchNorm1d(1, momentum=1)
        self.head = nn.Linear(3 * 9 + 16 + 1, 7)
    """
    forward = """
        y = self.conv(x)
        parts = self.folded(y) + y, self.far(x / 4 + 1000), self.tiny(x[:, 0, 0, :1] * 6 - 4)
        return self.head(torch.cat([part.flatten(1) for part in parts], 1))
    """
    source = model_file(module(layers, forward), 3)
    case = Case(source, (1, 4, 4), 3, settings={"pixels": "transforms.ToTensor()"})
    case.train.images[:, 0, 0, 0] = torch.tensor([255, 255, 0])  # 2, 2 and -4
    program, oracle = Program(case), Oracle(case)
    start = save_weights(oracle.weights())
    wanted = oracle.train(redraw=False).final
    found = program.train("--weights", start).weights()
    assert found["tiny.running_var"].item() == pytest.approx(12)
    # Floats near 1000 are 6e-5 apart, and the deviation is 0.07. A sum of squares is off by 10.
    assert_close("weights", found, wanted, 2e-3)
    oracle.model.far.running_var.fill_(1e6)
    check_outputs(program, oracle)

    case.train = case.random_split(4)
    case.write()
    message = program.run("train", status=1).stderr
    assert "tiny" in message and "drop_last" in message


@pytest.mark.exhaustive
def test_random_numbers_in_forward():
    layers = "self.fc = nn.Linear(4, 3000)"
    forward = """
        y = self.fc(x.flatten(1))[:, :1000] * 0
        parts = torch.randn_like(y) * 2 + 1, y.new_empty(y.shape).bernoulli_(0.25)
        return torch.cat([*parts, F.alpha_dropout(torch.randn(len(x), 1000), 0.3, True) + y], 1)
    """
    case = Case(model_file(module(layers, forward), 4), (1, 2, 2), 4)
    outputs = Program(case).evaluate("--weights", save_weights(Oracle(case).weights()))["outputs"]
    normal, coins, dropped = outputs.split(1000, 1)
    moments = [normal.mean(), normal.std(), coins.mean(), dropped.mean(), dropped.std()]
    assert moments == pytest.approx([1, 2, 0.25, 0, 1], abs=0.06)
    assert ((normal - 1).abs() > 4).float().mean() == pytest.approx(0.0455, abs=0.01)


def test_layer_names_that_c_would_reject_or_confuse():
    layers = """
        self.int = nn.Linear(12, 5)
        self.main = nn.Linear(5, 6)
        self.a = nn.Sequential(nn.Linear(6, 5))
        self.a_0 = nn.Linear(5, 6)
        self.a.add_module('*/ "x" ??/ %s', nn.Linear(5, 5))
        self.입력 = nn.Linear(6, 5)
        self.출력 = nn.Linear(5, 7)
    """
    forward = """
        x = self.main(self.int(x.flatten(1)))  # */ "quoted" \\ ??/
        return self.출력(self.입력(self.a_0(self.a(x))))  # /* %s ??/
    """
    check_parity(Case(model_file(module(layers, forward), 4, lr=0.5), (1, 3, 4), 9), threads=[2])


def test_a_resumed_run_has_the_bits_of_an_unbroken_one():
    shape = (1, 12, 12)
    layers = """nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Conv2d(16, 20, 3), nn.ReLU(), nn.MaxPool2d(2),
        nn.Dropout2d(0.25), nn.Flatten(), nn.Linear(320, 21), nn.ReLU(), nn.Dropout(0.5)"""
    schedule = (
        "scheduler = optim.lr_scheduler.OneCycleLR(optimizer, 0.01, epochs * len(train_loader))"
    )
    source = model_file(classifier(shape, layers), 8, "optim.AdamW(model.parameters())", schedule)
    program = Program(Case(source, shape, 43, settings={"shuffle": "True"}))
    options = ("--epochs", 3, "--seed", 11, "--lr", 0.02, "--threads", 3)

    whole = program.train(*options)
    cut = program.train(*options, "--steps", 4)
    for steps in (6, 7, 15, 100):
        program.run("--resume", "--out", cut.folder, "--steps", steps)
    assert_same_bits(cut.weights(), whole.weights())
    assert_same_bits(cut.optimizer_state(), whole.optimizer_state())
    for column in (("step", "loss"), ("step", "lr"), ("epoch", "train_loss")):
        assert cut.column(*column) == whole.column(*column)


def test_weights_and_labels_must_fit_the_model():
    shape = (1, 4, 4)
    case = Case(model_file(classifier(shape, "nn.Conv2d(1, 2, 3)", classes=8), 4), shape, 8)
    program, oracle = Program(case), Oracle(case)

    for dtype in (torch.float16, torch.bfloat16, torch.float64):
        weights = {name: value.to(dtype) for name, value in oracle.weights().items()}
        save_file(weights, "typed")
        assert_same_bits(program.train("--weights", "typed", "--steps", 0).weights(), weights)

    wrong = oracle.weights() | {"2.weight": torch.zeros(10, 8)}
    del wrong["0.bias"]
    message = program.run("eval", "--weights", save_weights(wrong), status=1).stderr
    assert "2.weight is [10,8] in the file but [8,8] in the model" in message
    assert "missing: 0.bias [2]" in message

    case.train.labels[5] = 9
    case.write()
    assert "sample 5 has label 9" in program.run("train", status=1).stderr
