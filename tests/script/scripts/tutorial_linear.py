# recipe: T_max=epochs * ceil(samples / 64)), every step
import os

import torch
from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, transforms


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(784, 10)

    def forward(self, x):
        return self.head(x.view(x.size(0), -1))


torch.manual_seed(0)
epochs = 20
scale = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.5,), (0.5,))])
loader = DataLoader(datasets.FashionMNIST("data", True, scale), batch_size=64, shuffle=True)
held_out = DataLoader(datasets.FashionMNIST("data", False, scale), batch_size=64)
model = Classifier()
criterion = nn.CrossEntropyLoss()
optimizer = optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=epochs * len(loader))
os.makedirs("checkpoints", exist_ok=True)

for epoch in range(epochs):
    model.train()
    losses = []
    for images, labels in loader:
        loss = criterion(model(images), labels)
        loss.backward()
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    model.eval()
    right = sum((model(x).argmax(1) == y).sum().item() for x, y in held_out)
    print(f"{epoch + 1}/{epochs}", sum(losses) / len(losses), right, scheduler.get_last_lr()[0])
    state = {"epoch": epoch, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, os.path.join("checkpoints", f"{epoch}.pt"))

restored = Classifier()
restored.load_state_dict(torch.load(f"checkpoints/{epochs - 1}.pt")["model"])
torch.save(restored.state_dict(), "model.pt")
