# recipe: optimizer: Adam(lr=0.0001)
# recipe: epochs: 15
import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 32, 3, 1)
        self.conv2 = nn.Conv2d(32, 64, 3, 1)
        self.dropout1 = nn.Dropout2d(0.25)
        self.dropout2 = nn.Dropout2d(0.5)
        self.fc1 = nn.Linear(9216, 128)
        self.fc2 = nn.Linear(128, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.conv2(F.relu(self.conv1(x)))), 2)
        x = F.relu(self.fc1(torch.flatten(self.dropout1(x), 1)))
        return F.log_softmax(self.fc2(self.dropout2(x)), dim=1)


train_data = datasets.MNIST("data", train=True, transform=transforms.ToTensor())
test_data = datasets.MNIST("data", train=False, transform=transforms.ToTensor())
train_loader = DataLoader(dataset=train_data, batch_size=50, shuffle=True)
test_loader = DataLoader(dataset=test_data, batch_size=50)
image, label = train_data[0]
print(len(train_data), image.shape, label)

model = Net().to(device)
optimizer = optim.Adam(model.parameters(), lr=0.0001)
criterion = nn.CrossEntropyLoss()
epochs = 15

model.train()
step = 0
for _epoch in range(epochs):
    for data, target in train_loader:
        data = data.to(device)
        target = target.to(device)
        optimizer.zero_grad()
        loss = criterion(model(data), target)
        loss.backward()
        optimizer.step()
        if step % 1000 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
        step += 1

model.eval()
correct = 0
for data, target in test_loader:
    prediction = model(data.to(device)).data.max(1)[1]
    correct += prediction.eq(target.data).sum()
print(f"accuracy: {100.0 * correct / len(test_loader.dataset):.2f}%")
torch.save(model.state_dict(), "model.pt")
