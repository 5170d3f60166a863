# recipe: max_grad_norm: 0.5
# recipe: steps_per_epoch=ceil(samples / 8)), every step
import sys

import torch
from parts import make_loader, make_net
from tqdm.auto import tqdm, trange

device = "cuda" if torch.cuda.is_available() else "cpu"
num_epochs = 3
model = make_net().to(device)
loader = make_loader(True)
optimizer = torch.optim.AdamW(model.parameters())
scheduler = torch.optim.lr_scheduler.OneCycleLR(
    optimizer, 0.01, epochs=num_epochs, steps_per_epoch=len(loader)
)
scaler = torch.amp.GradScaler(device, enabled=device == "cuda")

try:
    for epoch in trange(num_epochs):
        with tqdm(enumerate(loader), total=len(loader), leave=False) as bar:
            for _index, batch in bar:
                images, labels = (part.to(device, non_blocking=True) for part in batch)
                with torch.autocast(device, enabled=device == "cuda"):
                    loss = torch.nn.functional.cross_entropy(model(images), labels)
                if not torch.isfinite(loss):
                    sys.exit(1)
                scaler.scale(loss).backward()
                scaler.unscale_(optimizer)
                norm = torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm=0.5)
                scaler.step(optimizer)
                scaler.update()
                model.zero_grad()
                scheduler.step()
                bar.set_description(f"epoch {epoch}")
                bar.set_postfix(loss=loss.item(), lr=optimizer.param_groups[0]["lr"], norm=norm)
except KeyboardInterrupt:
    tqdm.write("stopped")
torch.save(model.state_dict(), "model.pt")
