"""Optimizers, schedules, clipping and losses."""

import pytest

from case import Case, model_file, module
from compare import check_parity, check_training
from oracle import Oracle

SHAPE = (1, 5, 4)
BATCH, SAMPLES = 5, 17

MODEL = module(
    """
    self.conv = nn.Conv2d(1, 3, 2)
    self.a = nn.Linear(36, 19)
    self.b = nn.Linear(19, 9)
    self.c = nn.Linear(9, 7)
    """,
    """
    x = self.a(self.conv(x).flatten(1))
    return self.c(self.b(x * x + x))
    """,
)


def grouped(optimizer, *options):
    """Gives each of the four layers a parameter group with options of its own."""
    groups = [
        f'{{"params": model.{layer}.parameters(), {option}}}'
        for layer, option in zip(["conv", "a", "b", "c"], options, strict=True)
    ]
    return f"optim.{optimizer}([{', '.join(groups)}], lr=lr)"


# name: (learning rate, optimizer)
OPTIMIZERS = {
    "sgd": (
        0.05,
        grouped(
            "SGD",
            '"weight_decay": 0.1',
            '"momentum": 0.9, "nesterov": True, "weight_decay": 0.01',
            '"momentum": 0.8, "dampening": 0.3, "lr": lr * 2',
            '"momentum": 0.5, "maximize": True, "weight_decay": 0.1',
        ),
    ),
    "adam": (
        0.01,
        grouped(
            "Adam",
            "",
            '"betas": (0.7, 0.9), "eps": 1e-3',
            '"amsgrad": True, "betas": (0.9, 0.5)',
            '"weight_decay": 0.1, "maximize": True',
        ),
    ),
    "adamw": (
        0.01,
        grouped(
            "AdamW",
            "",
            '"weight_decay": 0.5, "lr": lr / 2',
            '"amsgrad": True, "betas": (0.5, 0.5), "weight_decay": 0',
            '"maximize": True, "eps": 1e-3',
        ),
    ),
    "rmsprop": (
        0.002,
        grouped(
            "RMSprop",
            "",
            '"alpha": 0.8, "eps": 1e-3, "weight_decay": 0.1',
            '"centered": True, "momentum": 0.6',
            '"maximize": True, "centered": True, "alpha": 0.9',
        ),
    ),
    "adadelta": (
        1.0,
        grouped(
            "Adadelta", "", '"rho": 0.5, "eps": 1e-4', '"weight_decay": 0.1', '"maximize": True'
        ),
    ),
}

SGD = grouped("SGD", '"momentum": 0.5', '"momentum": 0.5, "lr": lr / 2', "", "")
ADAM = "optim.Adam(model.parameters(), lr=lr / 10)"
STEPS = "epochs * len(train_loader)"

# name: (optimizer, scheduler, interval)
SCHEDULES = {
    "cosine": (SGD, f"CosineAnnealingLR(optimizer, {STEPS})", "step"),
    "cosine_past_its_end": (SGD, "CosineAnnealingLR(optimizer, 2, eta_min=lr / 8)", "epoch"),
    "step": (SGD, "StepLR(optimizer, step_size=2)", "epoch"),
    "multi_step": (SGD, "MultiStepLR(optimizer, [2, 5, 5, 2 * epochs + 1], gamma=0.5)", "step"),
    "exponential": (SGD, "ExponentialLR(optimizer, 0.7)", "epoch"),
    "one_cycle": (SGD, f"OneCycleLR(optimizer, [lr, lr * 2, lr, lr], total_steps={STEPS})", None),
    "one_cycle_linear": (
        ADAM,
        """OneCycleLR(optimizer, lr / 10, epochs=epochs, steps_per_epoch=len(train_loader),
        pct_start=0.4, anneal_strategy="linear", div_factor=5, final_div_factor=10,
        base_momentum=0.6, max_momentum=0.8)""",
        "step",
    ),
    "one_cycle_three_phase": (
        SGD,
        f"OneCycleLR(optimizer, lr, {STEPS}, three_phase=True, cycle_momentum=False)",
        None,
    ),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer(name, fuse):
    lr, optimizer = OPTIMIZERS[name]
    source = model_file(MODEL, BATCH, optimizer, lr=lr, epochs=2)
    check_parity(Case(source, SHAPE, SAMPLES), fuse)


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedule_follows_the_file_and_then_the_options(name):
    optimizer, scheduler, interval = SCHEDULES[name]
    rest = f"scheduler = optim.lr_scheduler.{scheduler}\n"
    rest += f"scheduler_interval = {interval!r}" if interval else ""
    source = model_file(MODEL, BATCH, optimizer, rest, lr=0.05, epochs=3)
    program = check_parity(Case(source, SHAPE, SAMPLES), threads=[2])

    history = Oracle(Case(source, SHAPE, SAMPLES - BATCH), epochs=5, lr=0.02).train()
    rate = 0.002 if optimizer == ADAM else 0.02
    check_training(program.train("--epochs", 5, "--lr", rate), history)


def test_clipping(fuse):
    optimizer = "optim.SGD(model.parameters(), lr=lr, momentum=0.5, weight_decay=0.01)"
    source = model_file(MODEL, BATCH, optimizer, "max_grad_norm = 0.9", epochs=2)
    case = Case(source, SHAPE, SAMPLES)
    check_parity(case, fuse)

    oracle = Oracle(case)
    norms = []
    oracle.optimizer.register_step_pre_hook(
        lambda *_: norms.append(
            sum(p.grad.square().sum() for p in oracle.model.parameters()) ** 0.5
        )
    )
    oracle.train()
    assert min(norms) < 0.89 < max(norms), "some steps must be clipped and some not"


@pytest.mark.parametrize(
    ("criterion", "drop_last"),
    [
        ("nn.CrossEntropyLoss(label_smoothing=0.2)", False),
        ('nn.CrossEntropyLoss(reduction="sum")', False),
        ("nn.NLLLoss()", True),  # on raw outputs, where it is not cross-entropy
    ],
)
def test_loss(criterion, drop_last, fuse):
    settings = {"criterion": criterion, "drop_last": str(drop_last)}
    check_parity(Case(model_file(MODEL, BATCH, lr=0.05), SHAPE, SAMPLES, settings=settings), fuse)
