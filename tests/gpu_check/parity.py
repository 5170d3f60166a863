"""Runs the parity suite's check of every tile variant, on a program that is already built.

parity.py MODEL PRECISION PROGRAM [BATCH], in an empty folder
"""

import os
import sys
from pathlib import Path

import pytest
import torch

from case import Case
from manifest import RESNET
from test_cuda import Precision, check_every_variant
from test_cuda_resnet import RESNET50, SMALL, check_resnet, resnet_case
from test_tutorials import TUTORIALS, tutorial_case

# Stands in for `gradcc build model.py -o PATH ...`.
SUPPLIER = '#!/bin/sh\nexec cp "$READY_PROGRAM" "$4"\n'


def case_of(model: str, batch: int | None) -> Case:
    """Two full batches and a short one."""
    if model == RESNET:
        return resnet_case(SMALL, batch, 32) if batch else resnet_case(RESNET50, 128, 128)
    rows = batch or TUTORIALS[model][1]
    return tutorial_case(model, 3 * rows - 1, rows + 1, batch)


def main(model: str, precision: str, program: str, batch: str = "0") -> None:
    torch.set_num_threads(2)
    supplier = Path("gradcc").absolute()
    supplier.write_text(SUPPLIER)
    supplier.chmod(0o755)
    os.environ |= {"GRADCC": str(supplier), "READY_PROGRAM": program}
    case = case_of(model, int(batch) or None)
    if model == RESNET:
        check_resnet(case, precision, pytest.MonkeyPatch(), "cpu" if int(batch) else "cuda")
    else:
        check_every_variant(model, case, True, Precision(precision), pytest.MonkeyPatch())


if __name__ == "__main__":
    main(*sys.argv[1:])
