"""The comparison itself can fail."""

import pytest
import torch

from case import Case, classifier, model_file
from compare import assert_close, check_training
from oracle import KinkFinder, Oracle
from program import Program


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        ([1, torch.nan], [1, 2]),
        ([1, torch.inf], [1, torch.inf]),
        ([1, 2.001], [1, 2]),
        ([0, 1e-20], [0, 0]),
        ([[1, 1]], [1, 1]),
    ],
)
def test_a_wrong_tensor_fails(found, wanted):
    with pytest.raises(AssertionError):
        assert_close("values", {"t": found}, {"t": wanted})


def test_a_halved_gradient_fails():
    shape = (1, 5, 5)
    case = Case(model_file(classifier(shape, "nn.Conv2d(1, 3, 2)"), 4), shape, samples=4)
    run = Program(case).train()
    check_training(run, Oracle(case).train(redraw=False))

    oracle = Oracle(case)
    oracle.model[0].bias.register_hook(lambda gradient: gradient / 2)
    with pytest.raises(AssertionError, match="weight changes .*0.bias by 1"):
        check_training(run, oracle.train(redraw=False))


def test_only_near_ties_count_as_kinks():
    windows = [[1, 2, 3, 4], [1, 1e-7, 3, 4], [1, 2, 4 - 1e-7, 4], [0, 2, 4, 4]]
    x = torch.tensor(windows, dtype=torch.float64).view(4, 1, 2, 2)
    with KinkFinder(4) as finder:
        torch.nn.functional.max_pool2d(x.relu(), 2)
    assert finder.marked.tolist() == [False, True, True, False]
