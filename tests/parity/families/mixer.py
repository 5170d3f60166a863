"""An MLP-Mixer, from Sequentials and partial."""

from functools import partial

from torch import nn


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Tokens(nn.Module):
    def forward(self, x):
        return x.flatten(2).permute(0, 2, 1)


def mlp(width, dense=nn.Linear):
    return Residual(nn.LayerNorm(6), dense(width, 9), nn.GELU("tanh"), dense(9, width))


model = nn.Sequential(
    nn.Conv2d(3, 6, 4, 4),
    Tokens(),
    mlp(16, partial(nn.Conv1d, kernel_size=1)),
    mlp(6),
    nn.AdaptiveAvgPool2d((1, None)),
    nn.Flatten(),
    nn.Linear(6, 7),
)
