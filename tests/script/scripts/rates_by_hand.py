# recipe: scheduler: the rates that the script sets
# recipe: epochs: 5, fixed by rates_by_hand.py:
import math

import torch
from parts import Meter, make_loader, make_net

best = 0


def adjust_learning_rate(optimizer, epoch, index, length):
    if epoch < 2:
        rate = 0.1 * (epoch * length + index + 1) / (2 * length)
    else:
        rate = 0.05 * (1 + math.cos(math.pi * (epoch - 2) / 3))
    for group in optimizer.param_groups:
        group["lr"] = rate * group["share"]


def top(output, target, ranks=(1, 5)):
    _, guesses = output.topk(max(ranks), 1, True, True)
    hits = guesses.t().eq(target.view(1, -1).expand_as(guesses.t()))
    return [hits[:k].reshape(-1).float().sum(0).mul_(100.0 / target.size(0)) for k in ranks]


def run(loader, epoch=None):
    losses, first = Meter(), Meter()
    for index, (images, target) in enumerate(loader):
        output = model(images)
        loss = criterion(output, target)
        top1, _ = top(output, target)
        losses.update(loss.item(), images.size(0))
        first.update(top1, images.size(0))
        if epoch is not None:
            adjust_learning_rate(optimizer, epoch, index, len(loader))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return first.average


model = make_net()
criterion = torch.nn.CrossEntropyLoss()
groups = [
    {"params": model[1].parameters(), "share": 0.5},
    {"params": model[3].parameters(), "share": 1.0},
]
optimizer = torch.optim.SGD(groups, 0.1, momentum=0.9, weight_decay=1e-4, nesterov=True)
train_loader, val_loader = make_loader(True), make_loader(False)
for epoch in range(5):
    run(train_loader, epoch)
    best = max(run(val_loader), best)
torch.save(model.state_dict(), "model.pt")
