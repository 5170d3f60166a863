"""An image read as a sequence, in both directions."""

import torch
from torch import nn

device = torch.device("cpu")


class Net(nn.Module):
    def __init__(self, hidden=5):
        super().__init__()
        self.hidden = hidden
        self.lstm = nn.LSTM(192, hidden, batch_first=True, bidirectional=True)
        self.fc = nn.Linear(2 * hidden, 7)
        for name, weight in self.lstm.named_parameters():
            if "weight_hh" in name:
                nn.init.orthogonal_(weight)

    def forward(self, x):
        x = x.reshape(-1, 4, 192) / 4
        start = torch.zeros(2, x.size(0), self.hidden).to(device)
        out, _ = self.lstm(x, (start, start.detach()))
        return self.fc(out[:, -1, :])


model = Net().to(device)
