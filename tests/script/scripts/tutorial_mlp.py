# recipe: optimizer: Adam(lr=0.001)
# recipe: train=False
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

torch.manual_seed(0)
EPOCHS, BATCH = 10, 256
train_iter = DataLoader(datasets.MNIST("data", True, transforms.ToTensor()), BATCH, shuffle=True)
test_iter = DataLoader(datasets.MNIST("data", False, transforms.ToTensor()), BATCH)


class Perceptron(nn.Module):
    def __init__(self, inputs=784, hidden=256, outputs=10):
        super().__init__()
        self.lin_1 = nn.Linear(inputs, hidden)
        self.lin_2 = nn.Linear(hidden, outputs)
        self.init_param()

    def init_param(self):
        for layer in (self.lin_1, self.lin_2):
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, x):
        return self.lin_2(torch.relu(self.lin_1(x)))


def accuracy(model, batches):
    with torch.no_grad():
        model.eval()
        seen = right = 0
        for images, labels in batches:
            _, guess = torch.max(model(images.view(-1, 28 * 28)).data, 1)
            right += (guess == labels).sum().item()
            seen += images.size(0)
        model.train()
    return right / seen


M = Perceptron()
loss = nn.CrossEntropyLoss()
optm = torch.optim.Adam(M.parameters(), lr=1e-3)
for name, parameter in M.named_parameters():
    values = parameter.detach().cpu().numpy()
    print(name, values.shape, np.round(values.reshape(-1)[:3], 3))

M.init_param()
for epoch in range(EPOCHS):
    total = 0
    for images, labels in train_iter:
        value = loss(M.forward(images.view(-1, 28 * 28)), labels)
        optm.zero_grad()
        value.backward()
        optm.step()
        total += value
    if epoch % 2 == 0:
        print(epoch, total / len(train_iter), accuracy(M, train_iter), accuracy(M, test_iter))
torch.save(M.state_dict(), "model.pt")
