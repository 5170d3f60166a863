"""What it means to match PyTorch."""

from collections.abc import Sequence
from typing import Any

import pytest
import torch

from case import Case
from oracle import History, Oracle
from program import Program, Run, Tensors, save_weights

BOUND = 1e-4  # relative L2 error, for each tensor


def relative_error(found: Any, wanted: Any) -> float:
    """0 only for equal values; a tensor that should be all zeros must be exactly so."""
    found, wanted = (torch.as_tensor(value, dtype=torch.float64) for value in (found, wanted))
    assert found.shape == wanted.shape
    difference = (found - wanted).norm()
    return 0.0 if difference == 0 else (difference / wanted.norm()).item()


def assert_close(
    what: str, found: dict[str, Any], wanted: dict[str, Any], bound: float = BOUND
) -> None:
    assert sorted(found) == sorted(wanted), what
    errors = {name: relative_error(found[name], wanted[name]) for name in wanted}
    failures = [f"{name} by {error:.2g}" for name, error in errors.items() if not error <= bound]
    assert not failures, f"{what} differ: {', '.join(failures)}"


def assert_same_bits(found: Tensors, wanted: Tensors) -> None:
    assert sorted(found) == sorted(wanted)
    assert [name for name in wanted if not found[name].float().equal(wanted[name].float())] == []


def change(after: Tensors, before: Tensors) -> Tensors:
    """Weights move so little in a step that a wrong update would hide in their size."""
    return {name: value.double() - before[name].double() for name, value in after.items()}


def check_training(run: Run, history: History, what: str = "") -> None:
    moved, wanted = change(run.weights(), history.initial), change(history.final, history.initial)
    assert_close(f"weight changes {what}", moved, wanted)
    assert_close(f"optimizer states {what}", run.optimizer_state(), history.final_state)
    assert run.column("step", "lr") == pytest.approx(history.rates, rel=1e-6, abs=1e-12)
    assert run.column("step", "loss") == pytest.approx(history.losses, rel=BOUND)
    assert run.column("epoch", "train_loss") == pytest.approx(history.epoch_losses, rel=BOUND)
    assert run.column("epoch", "train_accuracy") == pytest.approx(history.epoch_accuracies)


def check_outputs(program: Program, oracle: Oracle, *options: object) -> None:
    """Evaluates the oracle's present weights."""
    found = program.evaluate("--weights", save_weights(oracle.weights(), "now"), *options)
    wanted = oracle.evaluate()
    assert_close("scores", {key: found[key] for key in wanted}, wanted)
    assert found["labels"].equal(oracle.case.test.labels)
    assert found["samples"] == oracle.case.test_samples


def check_parity(
    case: Case, fuse: bool = True, threads: Sequence[int] = (1, 2, 3), lr: float | None = None
) -> Program:
    """Outputs, the first step's gradients, and the whole run from PyTorch's initial weights."""
    program, oracle = Program(case, fuse), Oracle(case)
    options: list[object] = ["--weights", save_weights(oracle.weights())]
    if lr is not None:
        (group,) = oracle.optimizer.param_groups
        group["lr"] = lr
        options += ["--lr", lr]
    check_outputs(program, oracle)
    history = oracle.train()
    for count in threads:
        what = f"on {count} threads"
        first = program.train(*options, "--threads", count, "--steps", 1)
        assert_close(f"first gradients {what}", first.optimizer_state(), history.first_state)
        run = program.train(*options, "--threads", count)
        check_training(run, history, what)

    oracle.model.load_state_dict(run.weights(), strict=True)
    scores = oracle.evaluate()
    assert run.column("epoch", "test_loss")[-1] == pytest.approx(scores["loss"], rel=BOUND)
    assert run.column("epoch", "test_accuracy")[-1] == pytest.approx(scores["accuracy"])
    check_outputs(program, oracle, "--threads", threads[-1])
    return program


def by_part(case: Case, outputs: torch.Tensor) -> Tensors:
    parts = case.parts or {"outputs": outputs[0].numel()}
    runs = outputs.reshape(len(outputs), -1).split(list(parts.values()), 1)
    return dict(zip(parts, runs, strict=True))


def without_cancelled(found: Tensors, wanted: Tensors, history: History) -> tuple[Tensors, Tensors]:
    """A bias before a normalising layer has no gradient but rounding's, which must be small."""
    largest = max(value.norm() for value in history.first_state.values())
    names = [key for key, value in history.first_state.items() if value.norm() < 1e-12 * largest]
    names += [name.rpartition(".")[0] for name in names]
    assert [key for key in found if key in names and found[key].norm() > BOUND * largest] == []
    found, wanted = ({k: v for k, v in side.items() if k not in names} for side in (found, wanted))
    return found, wanted


def within_rounding(found: Tensors, wanted: Tensors, steps: int) -> Tensors:
    """Takes out of each weight's error what storing it as a float at each step explains."""
    nearer = {}
    for name, value in found.items():
        slack = wanted[name].abs().double() * steps * 2.0**-24
        nearer[name] = value - (value.double() - wanted[name]).clamp(-slack, slack)
    return nearer


def check_model(case: Case, fuse: bool = True, flags: Sequence[str] = ()) -> None:
    """For any loss: the initial weights, outputs, first gradients, and a short run under SGD."""
    program, oracle = Program(case, fuse, flags), Oracle(case)
    assert_close("initial weights", program.train("--steps", 0).weights(), oracle.weights(), 1e-5)
    options = ["--weights", save_weights(oracle.weights())]
    options += [] if "--target" in flags else ["--threads", "2"]

    def check_scores(weights: object) -> None:
        found, wanted = program.evaluate("--weights", weights), oracle.evaluate()
        assert_close("outputs", *(by_part(case, side["outputs"]) for side in (found, wanted)))

    check_scores(options[1])
    history = oracle.train()
    first = program.train(*options, "--steps", 1).optimizer_state()
    assert_close("first gradients", *without_cancelled(first, history.first_state, history))
    run = program.train(*options)
    assert run.column("step", "loss") == pytest.approx(history.losses, rel=BOUND, abs=1e-6)
    final = within_rounding(run.weights(), history.final, len(history.losses))
    moves = (change(side, history.initial) for side in (final, history.final))
    assert_close("weight changes", *without_cancelled(*moves, history))
    oracle.model.load_state_dict(run.weights(), strict=True)
    check_scores(run.folder / "model.safetensors")
