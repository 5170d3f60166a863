# recipe: optimizer: Adadelta(lr=1.0)
# recipe: StepLR(step_size=1, gamma=0.7), every epoch
import argparse

import torch
import torch.nn.functional as F
from parts import make_loader, make_net


def train(args, model, loader, optimizer, epoch):
    model.train()
    for index, (data, target) in enumerate(loader):
        optimizer.zero_grad(set_to_none=True)
        loss = F.cross_entropy(model(data), target, label_smoothing=args.smoothing)
        loss.backward()
        optimizer.step()
        if index % args.log_interval == 0:
            print(epoch, index, loss.item())
            if args.dry_run:
                break


@torch.no_grad()
def test(model, loader):
    model.eval()
    hits = 0
    for data, target in loader:
        hits += model(data).argmax(1).eq(target).sum().item()
    return hits / len(loader.dataset)


def main():
    parser = argparse.ArgumentParser(description="digits")
    parser.add_argument("-b", "--batch-size", type=int, default=8, metavar="N")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--lr", type=float, default="1.0")
    parser.add_argument("--smoothing", type=float, default=0.1)
    parser.add_argument("--log-interval", type=int, default=10)
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("--no-save", dest="save", action="store_false")
    args = parser.parse_args()
    print(args)

    model = make_net()
    optimizer = torch.optim.Adadelta(model.parameters(), lr=args.lr)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=1, gamma=0.7)
    train_loader, test_loader = make_loader(True, args.batch_size), make_loader(False)
    for epoch in range(1, args.epochs + 1):
        train(args, model, train_loader, optimizer, epoch)
        print(test(model, test_loader))
        scheduler.step()
    if args.save:
        torch.save(model.state_dict(), "model.pt")


if __name__ == "__main__":
    main()
