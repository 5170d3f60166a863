# recipe: frozen: 104 of
# recipe: in eval mode: features
import torch
from parts import make_loader
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 4, 5, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.head = nn.Linear(256, 3)


model = Net()
model.features[0].requires_grad_(False)
model.head = nn.Linear(model.head.in_features, 10)
optimizer = torch.optim.SGD(
    [{"params": model.features[1].parameters(), "lr": 0.01}, {"params": model.head.parameters()}],
    lr=0.1,
    momentum=0.5,
)
scheduler = torch.optim.lr_scheduler.PolynomialLR(optimizer, total_iters=4, power=2)
loader = make_loader(True)
for epoch in range(4):
    model.train()
    model.features.eval()
    for images, labels in loader:
        loss = nn.CrossEntropyLoss()(model.head(model.features(images).flatten(1)), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    if epoch >= 1:
        scheduler.step()
torch.save(model.state_dict(), "model.pt")
