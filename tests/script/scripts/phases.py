# recipe: MultiStepLR(milestones=[1, 3]), every epoch
# recipe: left out: phases.py:
# recipe: train=False
import copy
import time

import torch
from parts import make_loader
from torch import nn

loaders = {phase: make_loader(phase == "train") for phase in ["train", "val"]}
sizes = {phase: len(loaders[phase].dataset) for phase in loaders}


def fit(model, criterion, optimizer, scheduler, num_epochs=25):
    since = time.time()
    best_weights, best = copy.deepcopy(model.state_dict()), 0.0
    history = {"train": [], "val": []}
    for epoch in range(num_epochs):
        print(f"epoch {epoch}/{num_epochs - 1}\n" + "-" * 10)
        for phase in ["train", "val"]:
            model.train(phase == "train")
            loss_sum, hits = 0.0, 0
            for inputs, labels in loaders[phase]:
                optimizer.zero_grad()
                with torch.set_grad_enabled(phase == "train"):
                    outputs = model(inputs)
                    _, guesses = torch.max(outputs, 1)
                    loss = criterion(outputs, labels)
                    if phase == "train":
                        loss.backward()
                        optimizer.step()
                loss_sum += loss.item() * inputs.size(0)
                hits += torch.sum(guesses == labels.data)
            if phase == "train":
                scheduler.step()
            accuracy = hits.double() / sizes[phase]
            history[phase].append((loss_sum / sizes[phase], accuracy))
            if phase == "val" and accuracy > best:
                best, best_weights = accuracy, copy.deepcopy(model.state_dict())
    print(f"{(time.time() - since) // 60:.0f}m, best {best:4f}")
    torch.save(model.state_dict(), "model.pt")
    model.load_state_dict(best_weights)
    return model


net = nn.Sequential(
    nn.Conv2d(1, 4, 5, 3, bias=False),
    nn.BatchNorm2d(4),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(256, 10),
)
sgd = torch.optim.SGD(net.parameters(), lr=0.02, momentum=0.9)
net = fit(net, nn.CrossEntropyLoss(), sgd, torch.optim.lr_scheduler.MultiStepLR(sgd, [1, 3]), 4)
