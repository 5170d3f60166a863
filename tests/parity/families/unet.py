"""An encoder and a decoder, with a skip between them."""

import torch
import torch.nn.functional as F
from torch import nn


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(3, 4, 3, 2, 1, padding_mode="replicate")
        self.bottom = nn.Sequential(nn.Conv2d(4, 6, 4, 2, 1), nn.InstanceNorm2d(6), nn.Softplus())
        self.up = nn.ConvTranspose2d(6, 3, 2, stride=2)
        self.scores = nn.Conv2d(13, 7, 1)

    def forward(self, x):
        skip = self.down(x)
        low = self.bottom(skip)
        grown = F.interpolate(low, size=skip.shape[2:], mode="bilinear", align_corners=True)
        scores = self.scores(torch.cat([skip, self.up(low), grown], dim=1))
        return scores.flatten(2).logsumexp(2)


model = UNet()
