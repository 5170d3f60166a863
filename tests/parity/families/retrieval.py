"""A frozen backbone and BatchNorm, a generalised mean, and a cosine head."""

import torch
import torch.nn.functional as F
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(nn.Conv2d(3, 6, 3, 2), nn.BatchNorm2d(6), nn.ReLU())
        self.neck = nn.Sequential(nn.Conv2d(6, 8, 3), nn.BatchNorm2d(8), nn.Softplus())
        self.power = nn.Parameter(torch.ones(1) * 3)
        self.centres = nn.Parameter(torch.FloatTensor(7, 8))
        nn.init.xavier_uniform_(self.centres)
        self.neck[1].requires_grad_(False)
        self.neck[1].running_var.fill_(0.5)

    def train(self, mode=True):
        super().train(mode)
        self.neck[1].eval()
        return self

    def forward(self, x):
        with torch.no_grad():
            x = self.backbone(x)
        x = self.neck(x).clamp(min=1e-6).pow(self.power)
        x = F.avg_pool2d(x, (x.size(-2), x.size(-1))).pow(1.0 / self.power).flatten(1)
        return 8 * F.linear(F.normalize(x), F.normalize(self.centres))


model = Net()
