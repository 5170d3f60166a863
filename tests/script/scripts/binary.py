# recipe: loss: BCELoss()
import torch
from parts import make_loader, make_net

model = torch.nn.Sequential(make_net(1), torch.nn.Sigmoid())
criterion = torch.nn.BCELoss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _epoch in range(2):
    for images, labels in make_loader(True):
        loss = criterion(model(images), labels.float().unsqueeze(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
hits = 0
for images, labels in make_loader(False):
    hits += ((model(images).squeeze(1) > 0.5) == labels).sum().item()
print(hits)
torch.save(model.state_dict(), "model.pt")
