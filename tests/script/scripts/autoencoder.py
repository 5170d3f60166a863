# recipe: loss: MSELoss()
import torch
from parts import make_loader
from torch import nn
from torch.autograd import Variable


class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(784, 12), nn.Tanh())
        self.decoder = nn.Sequential(nn.Linear(12, 784), nn.Sigmoid())

    def forward(self, x):
        code = self.encoder(x)
        return self.decoder(code), code


model, batch_size = Autoencoder(), 8
criterion = nn.MSELoss()
optimizer = torch.optim.RMSprop(model.parameters(), lr=1e-4)
pictures = []
for epoch in range(3):
    for data in make_loader(True, batch_size, drop_last=True):
        image, _ = data
        image = Variable(image.view(batch_size, -1))
        image *= 0.9
        restored, code = model(image)
        loss = criterion(restored, image)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    pictures.append((epoch, restored.detach().view(-1, 28, 28).clamp_(0, 1), code))
    with torch.no_grad():
        pictures.append(model.decoder(torch.randn(4, 12)))
torch.save(model.state_dict(), "model.pt")
