"""torch.hub.load, for the one repository whose models gradcc has."""

from typing import Any

from torch import nn
from torchvision import models


def load(
    repo_or_dir: str,
    model: str,
    *arguments: Any,
    trust_repo: Any = None,
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **options: Any,
) -> nn.Module:
    if repo_or_dir.split(":")[0] != "pytorch/vision":
        raise ValueError(
            f"torch.hub.load would run code from {repo_or_dir}; copy the model's source beside "
            "this file, and import it"
        )
    return models.get_model_builder(model)(*arguments, **options)
