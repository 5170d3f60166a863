# recipe: accumulation: 3 batches; an epoch's last few make an update
# recipe: loss: CrossEntropyLoss() / 3
import torch
from parts import make_loader, make_net

every = 3
model, loader = make_net(), make_loader(True)
criterion = torch.nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
scheduler = torch.optim.lr_scheduler.LambdaLR(
    optimizer, lambda step: (step + 1) / 3 if step < 3 else 0.8 ** (step - 2)
)
for _epoch in range(3):
    for index, (images, labels) in enumerate(loader, 1):
        loss = criterion(model(images), labels)
        loss /= every
        loss.backward()
        if index % every == 0 or index == len(loader):
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.3)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
torch.save(model.state_dict(), "model.pt")
