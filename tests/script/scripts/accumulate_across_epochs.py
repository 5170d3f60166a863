# recipe: accumulation: 2 batches; an epoch's last few join the next epoch's
# recipe: max_grad_value: 0.02
import torch
from parts import make_loader, make_net

model, loader = make_net(), make_loader(True)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.8, dampening=0.3)
optimizer.zero_grad()
epoch = 0
while epoch < 3:
    for index, (images, labels) in enumerate(loader):
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        if (index + 1) % 2:
            pass
        else:
            torch.nn.utils.clip_grad_value_(model.parameters(), 0.02)
            optimizer.step()
            optimizer.zero_grad()
    epoch += 1
torch.save(model.state_dict(), "model.pt")
