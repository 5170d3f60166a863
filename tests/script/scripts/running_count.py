# recipe: accumulation: 4 batches; an epoch's last few start the next epoch's first group
# recipe: scheduler: CyclicLR(
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from parts import make_loader, make_net


@contextmanager
def announced(name):
    print("begin", name)
    try:
        yield
    finally:
        print("end", name)


model, loader = make_net(), make_loader(True)
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.5)
scheduler = torch.optim.lr_scheduler.CyclicLR(optimizer, 0.01, 0.1, 2, 3, "exp_range", gamma=0.9)
seen = 0
for epoch in range(5):
    with announced(epoch):
        for images, labels in loader:
            (F.cross_entropy(model(images), labels) / 4).backward()
            seen += 1
            if seen % 4 == 0:
                optimizer.step()
                optimizer.zero_grad()
                scheduler.step()
torch.save(model.state_dict(), "model.pt")
