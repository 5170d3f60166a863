"""A step of ResNet-50 on CUDA against PyTorch: small in the simulator, and full-size on a GPU.

Fifty layers of ReLU and BatchNorm magnify rounding, so no fixed bound suits every size and
precision. The truth is PyTorch in float64, and the bound is a multiple of the worst error that
PyTorch itself makes in any tensor, at the precision under test.
"""

import contextlib
import copy

import pytest
import torch

from case import Case, model_file
from compare import BOUND, assert_close, change, relative_error
from oracle import Oracle
from program import Program, save_weights
from test_cuda import SIMULATOR, Precision

FROM_TORCHVISION = """
from torchvision import models
model = models.resnet50(num_classes=10)
"""
# ResNet-50 at a width of 64, for a machine that has no torchvision.
WRITTEN_OUT = """
class Block(nn.Module):
    def __init__(self, inputs, width, stride):
        super().__init__()
        self.reduce = nn.Sequential(*conv_bn(inputs, width, 1, 1), nn.ReLU())
        self.mix = nn.Sequential(*conv_bn(width, width, 3, stride), nn.ReLU())
        self.conv3, self.bn3 = conv_bn(width, 4 * width, 1, 1)
        nn.init.zeros_(self.bn3.weight)
        fits = inputs == 4 * width
        self.shortcut = nn.Sequential(*([] if fits else conv_bn(inputs, 4 * width, 1, stride)))

    def forward(self, x):
        return F.relu(self.bn3(self.conv3(self.mix(self.reduce(x)))) + self.shortcut(x))

def conv_bn(inputs, outputs, size, stride):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)

width, depths = {width}, {depths}
layers, inputs = [*conv_bn(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], width
for level, depth in enumerate(depths):
    for index in range(depth):
        layers.append(Block(inputs, width * 2**level, 2 if level and not index else 1))
        inputs = 4 * width * 2**level
model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 10))
"""
RESNET50 = WRITTEN_OUT.format(width=64, depths=[3, 4, 6, 3])
SMALL = WRITTEN_OUT.format(width=16, depths=[3, 1])

TIMES_PYTORCHS_ERROR = 2
# One ReLU that takes its other branch can move a small batch's gradient this far.
LEAST_GRADIENT_BOUND = 0.01
# In bf16 the bound would pass a halved gradient, but noise keeps its length along the truth.
MOST_SCALE_ERROR = 0.3


def resnet_case(model, batch, side):
    """Two full batches and a short one."""
    source = model_file(model, batch, "optim.Adam(model.parameters(), lr=lr)", lr=1e-4, epochs=2)
    return Case(source, (3, side, side), 3 * batch - 1, 10, test_samples=5)


def first_step(oracle, dtype, device, mode):
    """The gradients, the changes of the running statistics with the loss, and test outputs."""
    model = copy.deepcopy(oracle.model).to(device, dtype)
    rows, train = oracle.names["batch_size"], oracle.case.train
    before = {name: value.clone() for name, value in model.named_buffers()}
    with mode:
        with torch.no_grad():
            outputs = model.eval()(oracle.inputs(oracle.case.test.images).to(device, dtype))
        scores = model.train()(oracle.inputs(train.images[:rows]).to(device, dtype))
        loss = oracle.names["criterion"](scores, train.labels[:rows].to(device))
        loss.backward()
    gradients = {name: value.grad for name, value in model.named_parameters()}
    values = change(dict(model.named_buffers()), before) | {"loss": loss, "outputs": outputs}
    return [
        {name: value.detach().cpu() for name, value in each.items()} for each in (gradients, values)
    ]


def pytorch_at(precision, device):
    if precision == "bf16":
        return torch.autocast(device, torch.bfloat16)
    return Precision(precision)


def check_resnet(case, precision, monkeypatch, device="cpu", variants=3):
    """Returns the worst errors of gradcc's gradients and of PyTorch's."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    program, oracle = Program(case, True, SIMULATOR + Precision(precision).flags), Oracle(case)
    for name, weight in oracle.model.named_parameters():
        if name.endswith("bn3.weight"):
            torch.nn.init.constant_(weight, 0.125)  # so that each block matters, but not much
    start = oracle.weights()
    options = ["--weights", save_weights(start)]
    wanted = first_step(oracle, torch.float64, device, contextlib.nullcontext())
    peer = first_step(oracle, torch.float32, device, pytorch_at(precision, device))

    def worst(found, right):
        return max(relative_error(found[name], right[name]) for name in right)

    bounds = [
        max(TIMES_PYTORCHS_ERROR * worst(found, right), least)
        for found, right, least in zip(peer, wanted, (LEAST_GRADIENT_BOUND, BOUND), strict=True)
    ]
    errors = []
    for variant in range(variants):
        monkeypatch.setenv("GRADCC_VARIANT", str(variant))
        monkeypatch.setenv("GRADCC_SIM_ORDER", "reverse" if variant % 2 else "forward")
        run = program.train(*options, "--steps", 1)
        state, moved = run.optimizer_state(), change(run.weights(), start)
        gradients = {name: state[f"{name}.exp_avg"] / 0.1 for name in wanted[0]}
        assert_close(f"gradients with variant {variant}", gradients, wanted[0], bounds[0])
        scales = {
            name: (gradients[name] * g).sum() / (g * g).sum() for name, g in wanted[0].items()
        }
        assert_close("gradients' scales", scales, dict.fromkeys(scales, 1), MOST_SCALE_ERROR)
        values = {name: moved[name] for name, _ in oracle.model.named_buffers()}
        values["loss"] = run.column("step", "loss")[0]
        values["outputs"] = program.evaluate(*options)["outputs"]
        assert_close(f"values with variant {variant}", values, wanted[1], bounds[1])
        adams = {name: -1e-4 * g / (g.abs() + 1e-8) for name, g in gradients.items()}
        assert_close("updates", {name: moved[name] for name in adams}, adams, 2e-3)
        errors.append(worst(gradients, wanted[0]))
    return max(errors), worst(peer[0], wanted[0])


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("model", "precision"),
    [(FROM_TORCHVISION, "fp32"), (SMALL, "default"), (SMALL, "bf16")],
    ids=["resnet50-fp32", "small-default", "small-bf16"],
)
def test_a_step(model, precision, monkeypatch):
    errors = check_resnet(resnet_case(model, 4, 64), precision, monkeypatch, variants=1)
    print("the worst gradient is off by {:.2g}; PyTorch's, by {:.2g}".format(*errors))
