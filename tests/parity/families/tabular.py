"""An MLP with BatchNorm, from an OrderedDict."""

from collections import OrderedDict

from torch import nn

widths = [768, 21, 9]
layers = OrderedDict(flat=nn.Flatten())
for at, (inputs, outputs) in enumerate(zip(widths, widths[1:], strict=False)):
    layers[f"fc{at}"] = nn.Linear(inputs, outputs, bias=False)
    layers[f"bn{at}"] = nn.BatchNorm1d(outputs)
    layers[f"act{at}"] = nn.PReLU() if at else nn.SELU()
layers["out"] = nn.Linear(widths[-1], 7)
model = nn.Sequential(layers)
