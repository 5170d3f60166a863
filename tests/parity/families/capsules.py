"""Capsules with routing, which keep the batch on the second axis."""

import torch
import torch.nn.functional as F
from torch import nn


def squash(x, dim=-1):
    square = (x**2).sum(dim=dim, keepdim=True)
    return square / (1 + square) * x / torch.sqrt(square + 1e-8)


class Capsules(nn.Module):
    def __init__(self):
        super().__init__()
        self.primary = nn.ModuleList([nn.Conv2d(3, 2, 7, stride=8) for _ in range(3)])
        self.routes = nn.Parameter(torch.randn(7, 8, 3, 4))

    def forward(self, x):
        u = squash(torch.cat([conv(x).view(x.size(0), -1, 1) for conv in self.primary], dim=-1))
        votes = u[None, :, :, None, :] @ self.routes[:, None, :, :, :]
        logits = torch.zeros(*votes.size()).to(x.device)
        for _ in range(2):
            outputs = squash((F.softmax(logits, dim=2) * votes).sum(dim=2, keepdim=True))
            logits = logits + (votes * outputs).sum(dim=-1, keepdim=True)
        return 5 * outputs.squeeze().transpose(0, 1).norm(dim=-1)


model = Capsules()
