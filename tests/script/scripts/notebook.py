# recipe: epochs: 4, fixed by
# recipe: SequentialLR
# recipe: train=False
import torch
import torch.nn.functional as F
from parts import make_loader
from torch import nn
from torch.optim import lr_scheduler


def to_device(data, device):
    if isinstance(data, (list, tuple)):
        return [to_device(part, device) for part in data]
    return data.to(device)


class DeviceLoader:
    def __init__(self, loader, device):
        self.loader, self.device = loader, device

    def __iter__(self):
        for batch in self.loader:
            yield to_device(batch, self.device)

    def __len__(self):
        return len(self.loader)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(784, 10)

    def forward(self, x):
        return self.linear(x.reshape(-1, 784))

    def training_step(self, batch):
        images, labels = batch
        return F.cross_entropy(self(images), labels)

    def validation_step(self, batch):
        return {"loss": self.training_step(batch).detach()}


def fit(count):
    for _ in range(count):
        for batch in train_loader:
            model.training_step(batch).backward()
            optimizer.step()
            optimizer.zero_grad()
        scheduler.step()
        outputs = [model.validation_step(batch) for batch in val_loader]
        print(torch.stack([output["loss"] for output in outputs]).mean().item())


device = torch.device("cpu")
train_loader = DeviceLoader(make_loader(True), device)
val_loader = DeviceLoader(make_loader(False), device)
model = Model()
for images, labels in train_loader:
    print(images.shape, labels, model(images)[:2].data)
    break
optimizer = torch.optim.SGD(model.parameters(), 0.02)
warm_up = lr_scheduler.LinearLR(optimizer, 0.25, total_iters=2)
decay = lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 3, 2)
scheduler = lr_scheduler.SequentialLR(optimizer, [warm_up, decay], [2])
fit(1)
fit(3)
torch.save(model.state_dict(), "model.pt")
