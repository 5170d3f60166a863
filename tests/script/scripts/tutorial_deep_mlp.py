# recipe: loss: nll_loss
# recipe: epochs: 10
import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

torch.manual_seed(1)
epochs = 10
log_interval = 200
scale = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.1307,), (0.3081,))])
train_loader = DataLoader(datasets.MNIST("data", True, scale), batch_size=64, shuffle=True)
test_loader = DataLoader(datasets.MNIST("data", False, scale), batch_size=1000)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(784, 512)
        self.fc2 = nn.Linear(512, 256)
        self.fc3 = nn.Linear(256, 128)
        self.fc4 = nn.Linear(128, 64)
        self.fc5 = nn.Linear(64, 32)
        self.fc6 = nn.Linear(32, 10)

    def forward(self, x):
        x = F.relu(self.fc2(F.relu(self.fc1(x.float().view(-1, 784)))))
        x = F.relu(self.fc5(F.relu(self.fc4(F.relu(self.fc3(x))))))
        return F.log_softmax(self.fc6(x), dim=1)


def train(epoch):
    model.train()
    for index, (data, target) in enumerate(train_loader):
        optimizer.zero_grad()
        loss = F.nll_loss(model(data), target)
        loss.backward()
        optimizer.step()
        if index % log_interval == 0:
            seen, share = index * len(data), 100.0 * index / len(train_loader)
            print(f"{epoch} [{seen}/{len(train_loader.dataset)} ({share:.0f}%)] {loss.item():.6f}")


def test():
    model.eval()
    total = correct = 0
    with torch.no_grad():
        for data, target in test_loader:
            output = model(data)
            total += F.nll_loss(output, target, reduction="sum").item()
            guess = output.argmax(dim=1, keepdim=True)
            correct += guess.eq(target.view_as(guess)).sum().item()
    total /= len(test_loader.dataset)
    print(f"loss {total:.4f}, {correct} of {len(test_loader.dataset)} right")


model = Net()
optimizer = optim.SGD(model.parameters(), lr=0.01, momentum=0.5)
test()
for epoch in range(1, epochs + 1):
    train(epoch)
    test()
torch.save(model.state_dict(), "model.pt")
