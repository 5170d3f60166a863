# recipe: loss: as computed on line
import torch
import torch.nn.functional as F
from parts import make_loader, make_net

model, loader = make_net(), make_loader(True)
optimizer = torch.optim.Adagrad(model.parameters(), lr=0.002, weight_decay=0.01)
per_class = torch.zeros(10)
for _epoch in range(3):
    for images, labels in loader:
        images = (images - 0.5) * 2
        outputs = model(images)
        loss = F.nll_loss(F.log_softmax(outputs, 1), labels)
        l1 = torch.tensor(0.0)
        for name, parameter in model.named_parameters():
            if "bias" not in name:
                l1 += parameter.abs().sum()
        loss += 1e-3 * l1 + 0.01 * sum(p.pow(2).sum() for p in model.parameters())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        for guess, label in zip(outputs.argmax(1), labels, strict=True):
            per_class[label] += guess == label
torch.save(model.state_dict(), "model.pt")
