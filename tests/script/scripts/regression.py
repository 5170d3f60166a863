# recipe: loss: SmoothL1Loss()
import torch
from parts import make_loader, make_net

model = make_net(1)
criterion = torch.nn.SmoothL1Loss()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _epoch in range(2):
    for images, labels in make_loader(True):
        loss = criterion(model(images).squeeze(1), labels.float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
torch.save(model.state_dict(), "model.pt")
