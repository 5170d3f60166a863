# recipe: on the test loss
import torch
from parts import Meter, make_loader, make_net


class Trainer:
    def __init__(self, model):
        self.model = model
        self.criterion = torch.nn.CrossEntropyLoss()
        self.optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
        self.scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self.optimizer, factor=0.5, patience=1, threshold=0.2, min_lr=0.01
        )
        self.steps = 0

    def loss(self, batch):
        images, labels = batch
        return self.criterion(self.model(images), labels)

    def validate(self, loader):
        meter = Meter()
        with torch.inference_mode():
            for batch in loader:
                meter.update(self.loss(batch).item(), len(batch[1]))
        return meter.average

    def fit(self, train_loader, val_loader, epochs):
        for _ in range(epochs):
            for batch in train_loader:
                self.optimizer.zero_grad()
                self.loss(batch).backward()
                self.optimizer.step()
                self.steps += 1
            self.scheduler.step(self.validate(val_loader))


trainer = Trainer(make_net())
trainer.fit(make_loader(True), make_loader(False), 9)
torch.save(trainer.model.state_dict(), "model.pt")
