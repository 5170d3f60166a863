"""torch.nn's transformer, with the sequence first and a table of sines."""

import math

import torch
from torch import nn


class Positions(nn.Module):
    def __init__(self, width, longest=40):
        super().__init__()
        table = torch.zeros(longest, width)
        place = torch.arange(0, longest, dtype=torch.float).unsqueeze(1)
        rate = torch.exp(torch.arange(0, width, 2).float() * (-math.log(10000.0) / width))
        table[:, 0::2] = torch.sin(place * rate)
        table[:, 1::2] = torch.cos(place * rate)
        self.register_buffer("table", table.unsqueeze(0).transpose(0, 1))

    def forward(self, x):
        return x + self.table[: x.size(0), :]


class Net(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.embed, self.positions = nn.Linear(3 * 64, width), Positions(width)
        layer = nn.TransformerEncoderLayer(width, 2, 11, dropout=0.0, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.token = nn.Parameter(torch.rand(1, 1, width) * 2 - 1)
        self.head = nn.Linear(width, 7)

    def forward(self, x):
        x = x.unfold(2, 8, 8).unfold(3, 8, 8).permute(2, 3, 0, 1, 4, 5).flatten(3).flatten(0, 1)
        x = torch.cat([self.token.repeat(1, x.size(1), 1), self.embed(x)])
        return self.head(self.encoder(self.positions(x))[0])


model = Net()
