# recipe: optimizer: made anew 2 times
# recipe: train data: MNIST('data', train=True) of
import numpy as np
import torch
import torch.nn.functional as F
from parts import make_loader, make_net
from torch.utils.data import DataLoader, Subset

samples = make_loader(True).dataset
order = list(range(len(samples)))
np.random.seed(5)
np.random.shuffle(order)
loader = DataLoader(Subset(samples, order[int(np.floor(0.2 * len(order))) :]), 9)


def fit(model, epochs, rate):
    optimizer = torch.optim.Adam(model.parameters(), rate, eps=1e-4, amsgrad=True)
    for _ in range(epochs):
        for images, labels in loader:
            F.cross_entropy(model(images), labels).backward()
            optimizer.step()
            optimizer.zero_grad()


model = make_net()
fit(model, 2, 0.002)
fit(model, 1, 0.001)
fit(model, 2, 0.001)
torch.save(model.state_dict(), "model.pt")
