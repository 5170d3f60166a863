# recipe: optimizer: Adam(lr=0.0001)
# recipe: epochs: 5
import torch
from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
epochs = 5
prepare = transforms.Compose(
    [
        transforms.Resize((128, 128)),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)
train_loader = DataLoader(datasets.STL10("data", "train", transform=prepare), 128, shuffle=True)
test_loader = DataLoader(datasets.STL10("data", "test", transform=prepare), 64)

# The tests have no network, and so no pretrained weights.
model = models.resnet50(weights=None)
model.fc = nn.Linear(model.fc.in_features, 10)
model = model.to(device)
criterion = nn.CrossEntropyLoss().to(device)
optimizer = optim.Adam(model.parameters(), lr=0.0001)

for epoch in range(epochs):
    running_loss = 0.0
    for i, data in enumerate(train_loader, 0):
        inputs, labels = data[0].to(device), data[1].to(device)
        optimizer.zero_grad()
        loss = criterion(model(inputs), labels)
        loss.backward()
        optimizer.step()
        running_loss += loss.item()
        if i % 30 == 29:
            print(epoch + 1, i + 1, running_loss / 30)
            running_loss = 0.0
torch.save(model.state_dict(), "model.pt")

correct = total = 0
with torch.no_grad():
    for images, labels in test_loader:
        _, predicted = torch.max(model(images.to(device)).data, 1)
        total += labels.size(0)
        correct += (predicted == labels.to(device)).sum().item()
print(100 * correct / total)
