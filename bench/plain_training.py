"""Trains a model file's recipe as an ordinary PyTorch script would: its own loaders, an evaluation
and a checkpoint each epoch. Then it prints its guesses for the test images, and last the accuracy
and the seconds that the guesses took. whole_run.py times it."""

import sys
import tempfile
import time
from pathlib import Path

import torch
from safetensors.torch import load_file

from job import Job
from model_file import load_recipe


def main(file: str, data: str, epochs: str, weights: str, *settings: str) -> None:
    recipe = load_recipe(Job(Path(file), Path(data), None, None, settings))
    model, optimizer, scheduler = recipe.model, recipe.optimizer, recipe.scheduler
    if weights:
        model.load_state_dict(load_file(weights))
    assert recipe.test_loader
    for _ in range(int(epochs) or recipe.epochs):
        model.train()
        for samples, labels in recipe.loader:
            optimizer.zero_grad()
            recipe.criterion(model(samples), labels).backward()
            optimizer.step()
            if scheduler and recipe.schedules_steps:
                scheduler.step()
        if scheduler and not recipe.schedules_steps:
            scheduler.step()

        model.eval()
        with torch.no_grad():
            hits = torch.cat([model(x).argmax(1) == labels for x, labels in recipe.test_loader])
        with tempfile.TemporaryFile() as checkpoint:
            torch.save([model.state_dict(), optimizer.state_dict()], checkpoint)

    began = time.perf_counter()
    with torch.inference_mode():
        for samples, _ in recipe.test_loader:
            chances, classes = model(samples).softmax(1).topk(3)
            for top in zip(classes.tolist(), chances.tolist(), strict=True):
                print(
                    ", ".join(f"{label} ({chance:.1%})" for label, chance in zip(*top, strict=True))
                )
    print(hits.float().mean().item(), time.perf_counter() - began)


if __name__ == "__main__":
    main(*sys.argv[1:])
