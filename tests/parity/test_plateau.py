"""The runtime's ReduceLROnPlateau decides as PyTorch's does."""

import ctypes
import itertools
import os
import random
from pathlib import Path

import torch

from program import execute

ROOT = Path(__file__).parents[2]

DRIVER = """
#include "runtime/core/plateau.c"

void watch(int maximizes, int relative, int patience, int cooldown, double threshold,
           const double *figures, int *reductions, int count) {
    GcPlateau rule = {.maximizes = maximizes, .relative_threshold = relative, .patience = patience,
                      .cooldown = cooldown, .threshold = threshold};
    GcPlateauState state = {0};
    for (int i = 0; i < count; i++) {
        gc_plateau_watch(&rule, &state, figures[i]);
        reductions[i] = (int)state.reductions;
    }
}
"""


def test_reductions_come_in_the_same_epochs():
    Path("driver.c").write_text(DRIVER)
    execute("cc", "-shared", "-fPIC", f"-I{ROOT}", "driver.c", "-o", "driver.so")
    watch = ctypes.CDLL(os.path.abspath("driver.so")).watch
    chance, count = random.Random(0), 40
    settings = (("min", "max"), ("rel", "abs"), (0, 2), (0, 3), (0.0, 0.25), (-1, 1))
    for mode, kind, patience, cooldown, threshold, slope in itertools.product(*settings):
        # Quarters, so that there are ties, and on both sides of zero.
        figures = [(slope * (epoch // 3 - 6) + chance.randrange(4)) / 4 for epoch in range(count)]
        optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(
            optimizer, mode, 0.5, patience, threshold, kind, cooldown, eps=0
        )
        rates = [scheduler.step(figure) or scheduler.get_last_lr()[0] for figure in figures]
        found = (ctypes.c_int * count)()
        rule = (mode == "max", kind == "rel", patience, cooldown, ctypes.c_double(threshold))
        watch(*rule, (ctypes.c_double * count)(*figures), found, count)
        assert [0.5**reductions for reductions in found] == rates, rule
