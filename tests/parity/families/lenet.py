"""The first tutorial's style: functions, and a view with a computed size."""

import torch
import torch.nn.functional as F
from torch import nn


class LeNet(nn.Module):
    def __init__(self):
        super(LeNet, self).__init__()  # noqa: UP008
        self.conv1 = nn.Conv2d(3, 6, 5)
        self.conv2 = nn.Conv2d(6, 9, 3)
        self.fc1 = nn.Linear(9 * 2 * 2, 14)
        self.fc2 = nn.Linear(14, 7)

    def num_flat_features(self, x):
        count = 1
        for size in x.size()[1:]:
            count *= size
        return count

    def forward(self, x):
        x = F.avg_pool2d(torch.tanh(self.conv1(x)), (2, 2))
        x = F.avg_pool2d(F.sigmoid(self.conv2(x)), 2)
        x = x.view(-1, self.num_flat_features(x))
        return F.log_softmax(self.fc2(self.fc1(x).tanh()), dim=1)


model = LeNet()
