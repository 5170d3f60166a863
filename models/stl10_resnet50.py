"""Fine-tunes a ResNet-50 with ImageNet weights on STL-10."""

from torch import nn, optim
from torch.utils.data import DataLoader
from torchvision import datasets, models, transforms

batch_size = 128
epochs = 5
weights = models.ResNet50_Weights.IMAGENET1K_V1

transform = transforms.Compose(
    [
        transforms.Resize((128, 128)),
        transforms.ToTensor(),
        transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
)
train_set = datasets.STL10("data", split="train", transform=transform, download=True)
test_set = datasets.STL10("data", split="test", transform=transform, download=True)
train_loader = DataLoader(train_set, batch_size, shuffle=True)
test_loader = DataLoader(test_set, 64)

model = models.resnet50(weights=weights)
model.fc = nn.Linear(model.fc.in_features, 10)
criterion = nn.CrossEntropyLoss()
optimizer = optim.Adam(model.parameters(), lr=1e-4)
