"""Every operation, as one branch of a few wide models.

A branch is an expression in x, which is [N,4,5,6]; or a layer; or a layer `m` and an expression.
Each has its own run of outputs and its own parameter, so that a failure names it.
"""

from functools import partial

import torch

from case import IMPORTS, Case, model_file

ACTIVATIONS = [
    "nn.ReLU6()",
    "nn.LeakyReLU(0.2, inplace=True)",
    "nn.ELU(0.7)",
    "nn.CELU(1.3)",
    "nn.SELU()",
    "nn.GELU()",
    "F.gelu(x, approximate='tanh')",
    "nn.SiLU(inplace=True)",
    "nn.Mish()",
    "nn.Hardswish()",
    "nn.Hardsigmoid()",
    "nn.Hardtanh(-2, 0.5)",
    "nn.Threshold(0.5, -1)",
    "nn.Sigmoid()",
    "x.tanh_()",
    "nn.Softplus(2, 4)",
    "nn.LogSigmoid()",
    "nn.Softsign()",
    "nn.Tanhshrink()",
    "nn.Hardshrink()",
    "nn.Softshrink()",
    "nn.PReLU(4)",
    "x.abs() + x.clamp(-1, 3) + x.clamp_min(2) * 3 + torch.clip(x, max=-2) * 5",
    "torch.max(x, 1 - x) + 3 * x.minimum(torch.tensor(2.0))",
    "x.softmax(1) + x.log_softmax(-1) / 50",
]

ARITHMETIC = [
    "x**2 + 2**x + x.square().add(1).pow(-1.5) + (x * x + 1) ** (x / 4) + x**3 + x**0",
    "x.exp() + (x.abs() + 1).log() + x.expm1() + x.abs().log1p() + (x * x + 1).log2()",
    "(x * x + 1).sqrt() + (x * x + 2).rsqrt() + (x * x + 3).reciprocal() + (x * x + 1).log10()",
    "x.erf() + x.sin() + torch.cos(3 * x)",
    "x * (x.floor() + 2 * x.ceil() + 3 * x.round() + 5 * x.trunc() + 7 * x.sign() + x.long())",
    "x % 0.7 + x.detach() // 0.3 + x.detach().div(0.9, rounding_mode='trunc')",
    "torch.add(x, x * x, alpha=3).sub(1, alpha=2).lerp(x, 0.3).addcmul(x, x, value=0.5)",
    "torch.where((x > 0.5) & ~(x >= 1) | (x < -1), x, 2 * x * x).masked_fill(x <= -2, 3)",
    "x * (x.floor() == 0).float() + x * (x.floor() != 1)",
    "x * x.detach() + x.data",
    "changed_through_views(x)",
    "changed_in_parts(x)",
    "without_gradient(x)",
    "Gated.apply(x, 2.0)",
    "x * torch.linspace(0, 1, 6) + torch.tensor([1, 2, 3, 4.5]).view(4, 1, 1) + torch.eye(5, 6)",
    "x * torch.arange(1, 11, 2)[:, None].cumsum(0) + x.new_full((x.size(0), 1, 1, 1), 2)",
    "x.tril(1) + x.triu() * torch.ones_like(x) * int(torch.prod(torch.tensor(x.shape[2:])))",
]

SHAPES = [
    "torch.cat([x, x[:, 1:3] * 2, x[:, 4:], x[:, :1]], 1).diff()",
    "torch.cat(x.split([1, 3, 2], dim=3)[::-1], -1) * torch.cat(x.chunk(3, 2)[::-1], 2)",
    "torch.stack(x.unbind(1)[::-1], -1)",
    "torch.stack([x, x * x, x.flip(1, 3)]).mean(0)",
    "x[:, 1::2, None, ..., -2] + x[:, [3, 0], 1:2, :5]",
    "x.narrow(3, 1, 5).select(1, 2)",
    "x.permute(2, 0, 3, 1)[3].transpose(1, 2).contiguous().view(-1, 24)",
    "x.mean(1, keepdim=True).squeeze().unsqueeze(2).expand(-1, -1, 3, -1)",
    "x.repeat(1, 2, 1, 1).repeat_interleave(2, dim=3).roll((1, -2), (1, 3))",
    "F.pad(x, (1, 2, -1, 0, 0, 1)) + 1",
    "nn.ConstantPad2d((0, 1, 2, 0), 1.5)",
    "nn.ReflectionPad2d((2, 1, 0, 3))",
    "nn.Sequential(nn.ReplicationPad2d(2), nn.CircularPad2d(1), nn.ZeroPad2d((-1, 0, 1, 0)))",
    "nn.Sequential(nn.ChannelShuffle(2), nn.PixelShuffle(2), nn.PixelUnshuffle(2))",
    "nn.Sequential(nn.Flatten(), nn.Unflatten(1, (2, -1, 3)), nn.GLU(1))",
    "x.unfold(3, 2, 2).unfold(2, 3, 1)",
    "nn.Unfold((2, 3), padding=1, stride=2)",
]

REDUCTIONS = [
    "x.mean([2, 3]) + x.sum((-1, -2)) + x.sum(3).mean(-1)",
    "x.max(1)[0] + 2 * torch.min(x, dim=1, keepdim=True).values[:, 0]",
    "x.amax((2, 3)) + x.round().amin(3).sum(2)",
    "x.var(1) + x.std(1, unbiased=False)",
    "x.norm(dim=2) + x.norm(1, 2) + torch.linalg.vector_norm(x, 3, 2) + x.norm(torch.inf, 2)",
    "x.logsumexp(2)",
    "F.normalize(x) + F.cosine_similarity(x, x * x, 3)[..., None]",
    "x @ x.transpose(-1, -2)",
    "torch.bmm(x[:, 0].mT, x[:, 1])",
    ("nn.Linear(6, 5)", "m.weight.t() @ x @ m.weight.T + (x @ m.weight[0])[:, :, None]"),
    ("nn.Linear(6, 4)", "x[:, :, :, :4] @ m.weight[:, None].expand(4, 4, 6)"),
    ("nn.Linear(6, 5)", "torch.einsum('bchw,hw->bc', x, m.weight)"),
    "torch.einsum('b h i d, b h j d -> b h j i', x, x * x)",
    ("nn.Embedding(5, 3)", "m(x.sigmoid().mul(5).long())[..., 0] * x + m(torch.arange(2)).view(6)"),
]

WINDOWS = [
    "nn.Conv2d(4, 6, 3, padding=1, groups=2)",
    "nn.Conv2d(4, 4, (3, 2), 2, 1, groups=4, bias=False)",
    "nn.Conv2d(4, 8, (2, 4), padding='same', groups=4)",
    "nn.Conv2d(4, 3, 3, padding=(1, 2), padding_mode='reflect')",
    "nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 5, 3, 2, 2, 2), nn.MaxPool1d(3, 2))",
    "F.avg_pool1d(x.flatten(2), 4, 3)",
    "nn.ConvTranspose2d(4, 3, 3, 2, 1, 1)",
    "nn.ConvTranspose2d(4, 6, (2, 3), (2, 1), groups=2, dilation=(1, 2), bias=False)",
    "nn.Sequential(nn.Flatten(2), nn.ConvTranspose1d(4, 2, 4, 3), nn.AdaptiveAvgPool1d(7))",
    "nn.MaxPool2d(2, ceil_mode=True)",
    "nn.MaxPool2d(3, 2, 1, ceil_mode=True)",
    "F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2, None, 0, x.shape)",
    "nn.AvgPool2d(2)",
    "nn.AvgPool2d(3, 2, 1, ceil_mode=True)",
    "nn.AvgPool2d(3, 1, 1, count_include_pad=False)",
    "F.avg_pool2d(x, (2, 4), ceil_mode=True) + F.avg_pool2d(x, x.shape[2:], divisor_override=2)",
    "nn.AdaptiveAvgPool2d((3, 2))",
    "F.adaptive_avg_pool2d(x, (10, None)) * F.adaptive_max_pool2d(x, 1)",
    "nn.AdaptiveMaxPool2d((2, 4))",
    "nn.Upsample(scale_factor=2)",
    "F.interpolate(x, (7, 4)) + F.interpolate(x, (7, 4), mode='area')",
    "F.interpolate(x, scale_factor=1.5, mode='bilinear')",
    "F.interpolate(x.transpose(1, 3), (7, 9), mode='bicubic')",
    "nn.UpsamplingBilinear2d((3, 8))",
]

NORMS = [
    "nn.BatchNorm2d(4)",
    "nn.BatchNorm2d(4, 0.1, None, affine=False)",
    ("nn.BatchNorm2d(4, momentum=0.3)", "m(m(x) * x)"),
    "nn.Sequential(nn.Flatten(), nn.BatchNorm1d(120))",
    "nn.Sequential(nn.Flatten(2), nn.BatchNorm1d(4), nn.Tanh(), nn.InstanceNorm1d(4))",
    "nn.InstanceNorm2d(4, affine=True)",
    "nn.GroupNorm(2, 4)",
    "nn.LayerNorm(6)",
    "nn.LayerNorm([4, 5, 6], bias=False)",
    ("nn.LayerNorm(4, 1e-3)", "m(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)"),
    "nn.RMSNorm(6, 1e-6)",
    "nn.LocalResponseNorm(3, 0.5)",
]

SEQUENCES = [
    ("nn.Linear(6, 6)", "with_heads_in_the_batch(m, x)"),
    ("nn.Bilinear(6, 5, 2)", "m(x[:, 0, 0], x[:, 1, :, 1])"),
    ("nn.MultiheadAttention(6, 2)", "m(*[x[:, 0].transpose(0, 1)] * 3)[0].transpose(0, 1)"),
    (
        "nn.MultiheadAttention(6, 3, bias=False, batch_first=True)",
        "torch.cat(m(x[:, 0], x[:, 1], x[:, 2], attn_mask=torch.ones(5, 5).triu(1).bool()), 2)",
    ),
    "F.scaled_dot_product_attention(x, x * x, x, is_causal=True)",
    ("nn.GRU(6, 3, 2, batch_first=True)", "m(x[:, 0, :2])[1][-1]"),
    ("nn.RNN(6, 3, bidirectional=True)", "m(x[:, 0, :2].transpose(0, 1))[0].permute(1, 0, 2)"),
    ("nn.LSTMCell(6, 2)", "m(x[:, 0, 0], m(x[:, 1, 1]))[1]"),
]

ALGEBRA = [
    "x.sinh() + torch.cosh(x) + (x.tanh()).tan() + x.sigmoid().logit(0.2)",
    "torch.logaddexp(x, x * x) + x.fmod(0.7)",
    "torch.baddbmm(x[:, 2, :, :5], x[:, 0], x[:, 1].swapdims(1, 2), beta=0.5, alpha=2)",
    "x.rot90(1, (2, 3)) + 2 * torch.rot90(x, -1, (2, 3)).fliplr().moveaxis(1, 1)",
    ("nn.Linear(6, 4)", "x[..., :4] @ torch.diag(m.bias) * m.weight.diag()"),
    "torch.cat(torch.var_mean(x, [1], False, True) + torch.std_mean(x, 1, keepdim=True), 1)",
    ("nn.Linear(6, 3)", "torch.cdist(x[:, 0, 0], m.weight) + torch.cdist(x, m.weight, 1)[:, 1, 1]"),
    ("nn.PairwiseDistance()", "m(x, x * x)"),
    "nn.LPPool2d(2, (2, 3), 1)",
    ("nn.AvgPool3d((3, 1, 2), (2, 1, 1), (1, 0, 1))", "m(x[:, None])"),
    "nn.ConstantPad3d((0, 1, 0, 0, 2, 1), 0.5)",
    ("nn.quantized.FloatFunctional()", "m.cat([m.add_relu(x, x * x), m.mul_scalar(x, 2)], 1)"),
    ("torch.quantization.QuantStub()", "m(x)"),
    ("torchvision.ops.MLP(6, [5, 3], nn.LayerNorm)", "m(x)"),
]

REPARAMETRISED = [
    "nn.utils.weight_norm(nn.Linear(6, 3))",
    "nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 3, 2))",
    ("copy.deepcopy(redrawn(nn.utils.parametrizations.weight_norm(nn.Linear(6, 2))))", "m(x)"),
    "nn.utils.weight_norm(redrawn(nn.Conv2d(4, 2, 3)))",
]

HELPERS = """
import copy

import torchvision

def redrawn(layer):
    layer.weight.data.normal_(0, 0.5)
    return layer

def changed_through_views(x):
    left, right = x[:, :2], x[:, 2:]
    turned = x.transpose(2, 3)
    right.mul_(3)
    turned[:, :, 1::2] += 1
    copied = turned.reshape(-1, 120).add_(5)
    x.flatten(2)[:, 0].neg_()
    return torch.cat([left.flatten(1), turned.flatten(1), copied], 1)

def changed_in_parts(x):
    y = torch.zeros(x.size(0), 3, 6)
    y[:, 0] = x[:, 1, 2]
    y[:, 1:, ::2] = x[:, :2, 0, :3]
    y[:, 2, 1] = 7
    y[y < -1] = 0.5
    return y

class Gated(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return x.sign()

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        gradient = gradient.clone()
        gradient[x.abs() > 1] = 0
        return -gradient * ctx.factor, None

def with_heads_in_the_batch(linear, x):
    q = linear(x.reshape(-1, 6)).view(x.size(0) * 4, 5, 6)
    k = x.flatten(0, 1)
    weights = torch.bmm(q, k.transpose(1, 2)).softmax(2) + torch.eye(5)
    y = torch.cat([weights @ k, k[:, :1].expand(-1, 2, -1)], 1).permute(1, 0, 2)
    y = F.layer_norm(y + y.mean(0), [6]).transpose(0, 1)
    return y.reshape(y.size(0) // 4, -1)

def without_gradient(x):
    with torch.no_grad():
        scale = x.tanh() + 2
        part = x[:, :1] * 1
    return x * scale + part
"""

MODEL = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(1, 4, 2)
        self.layers = nn.ModuleList([{layers}])
        self.shifts = nn.ParameterList(torch.zeros(4, 5, 6) for _ in self.layers)
        self.branches = [{branches}]

    def parts(self, x):
        x = {start}
        every = zip(self.branches, self.layers, self.shifts)
        return [branch(layer, x + shift).flatten(1) for branch, layer, shift in every]

    def forward(self, x):
        return torch.cat(self.parts(x), 1)

model = Net()
"""

# Each output has a gradient of its own size, however large the others are.
LABEL = "(F.one_hot(t, 7) * torch.arange(7)).sum(1, True)"
LOSS = f"lambda y, t: (y * torch.sin(torch.arange(y.size(1)) + {LABEL})).sum(1).mean() / 100"
# Halves from -8 to 7.5, which include every activation's corners exactly.
CORNERS = "((x[:, :, :5, :6] * 0.3 + 0.4) * 255).round() // 8 / 2 - 8"


def pack(branches: list, start: str = "self.stem(x) * 2", lr: float = 0.01) -> Case:
    pairs = [
        b if isinstance(b, tuple) else (b, "m(x)") if b.startswith("nn.") else ("nn.Identity()", b)
        for b in branches
    ]
    layers = ", ".join(layer for layer, _ in pairs)
    bodies = ",\n".join(f"lambda m, x: {body}" for _, body in pairs)
    model = HELPERS + MODEL.format(layers=layers, branches=bodies, start=start)
    names: dict = {}
    exec(IMPORTS + model, names)
    widths = [part.size(1) for part in names["model"].parts(torch.zeros(2, 1, 6, 7))]
    parts = {f"{at} {branches[at]}": width for at, width in enumerate(widths)}
    source = model_file(model, 5, lr=lr, criterion=LOSS)
    return Case(source, (1, 6, 7), 13, test_samples=5, parts=parts)


PACKS = {
    "activations": partial(pack, ACTIVATIONS),
    # With no updates, the inputs stay on the corners.
    "corners": partial(pack, ACTIVATIONS, CORNERS, lr=0),
    "large": partial(pack, ACTIVATIONS, f"({CORNERS}) ** 5 * 3", lr=0),
    "arithmetic": partial(pack, ARITHMETIC),
    "shapes": partial(pack, SHAPES),
    "reductions": partial(pack, REDUCTIONS),
    "windows": partial(pack, WINDOWS),
    "norms": partial(pack, NORMS),
    "algebra": partial(pack, ALGEBRA + REPARAMETRISED),
    "sequences": partial(pack, SEQUENCES),
}
