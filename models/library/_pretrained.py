"""Published weights, and what every builder does with its `weights` argument."""

from collections.abc import Callable
from typing import Any

import _gradcc
from torch import nn
from torchvision import transforms

FOLDER = "https://download.pytorch.org/models/"
IMAGENET_CLASSES = 1000
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
FILE_ENDINGS = (".pth", ".pt", ".bin", ".safetensors")

StateDict = dict[str, Any]


class Weights:
    """A file of ImageNet weights, and how its images were prepared."""

    def __init__(self, url: str, resize: int, crop: int, interpolation: str) -> None:
        self.url = self.name = url
        self.resize, self.crop, self.interpolation = resize, crop, interpolation

    def transforms(
        self, *, crop_size: int = 0, resize_size: int = 0, antialias: bool = True
    ) -> Any:
        resize, crop = resize_size or self.resize, crop_size or self.crop
        mode = getattr(transforms.InterpolationMode, self.interpolation)
        sizing = [transforms.Resize(resize, mode), transforms.CenterCrop(crop)]
        preset = transforms.Compose(
            [*sizing, transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
        )
        facts = {"resize_size": [resize], "crop_size": [crop], "mean": [*MEAN], "std": [*STD]}
        for name, value in facts.items():
            object.__setattr__(preset, name, value)
        return preset

    def get_state_dict(self, progress: bool = True, check_hash: bool = True) -> StateDict:
        return _gradcc.published(self.url)

    @property
    def value(self) -> "Weights":
        return self

    @property
    def meta(self) -> Any:
        return _gradcc.unknown("the weights' meta is not supported; write the value out")


def published(
    file: str, resize: int = 256, crop: int = 224, interpolation: str = "BILINEAR"
) -> Weights:
    return Weights(FOLDER + file + ".pth", resize, crop, interpolation)


class WeightsEnum:
    """The weights of one model. The last version is the default."""

    def __init__(self, *versions: Weights, **others: Weights) -> None:
        self.members = {f"IMAGENET1K_V{at + 1}": each for at, each in enumerate(versions)}
        self.members.update(others)
        for name, weights in self.members.items():
            weights.name = name
        self.members["DEFAULT"] = versions[-1]

    def __getattr__(self, name: str) -> Weights:
        if name not in self.members:
            raise AttributeError(f"no weights are named {name}; use {', '.join(self.members)}")
        return self.members[name]

    def __getitem__(self, name: str) -> Weights:
        return self.__getattr__(name)

    def verify(self, choice: Any) -> Weights | None:
        if choice is None or choice is False:
            return None
        if choice is True:
            return self.IMAGENET1K_V1
        if isinstance(choice, str):
            if "/" in choice or choice.endswith(FILE_ENDINGS):
                # A file or an address, which only gradcc takes here.
                like = self.IMAGENET1K_V1
                return Weights(choice, like.resize, like.crop, like.interpolation)
            return self[choice.split(".")[-1]]
        if not any(choice is weights for weights in self.members.values()):
            raise TypeError("these are not this model's weights")
        return choice


BUILDERS: dict[str, Callable[..., nn.Module]] = {}
CHOICES: dict[str, WeightsEnum] = {}


def builder(
    name: str,
    choices: WeightsEnum,
    make: Callable[..., nn.Module],
    make_for_weights: Callable[..., nn.Module] | None = None,
    rename: Callable[[str], str] = str,
) -> Callable[..., nn.Module]:
    """A function such as `resnet50`. `rename` turns a published file's keys into the model's."""

    def build(
        pretrained: Any = None, progress: bool = True, *, weights: Any = None, **options: Any
    ) -> nn.Module:
        chosen = choices.verify(weights or pretrained)
        if chosen is None:
            return make(**options)
        if options.get("num_classes", IMAGENET_CLASSES) != IMAGENET_CLASSES:
            raise ValueError(
                "pretrained weights have 1000 classes; leave num_classes out, and then replace "
                "the model's last layer"
            )
        model = (make_for_weights or make)(**options)
        _gradcc.load_pretrained(model, chosen.url, rename, chosen.transforms)
        return model

    build.__name__ = name
    BUILDERS[name], CHOICES[name] = build, choices
    return build


def registered(name: str) -> str:
    if name.lower() not in BUILDERS:
        raise ValueError(f"gradcc has no model named {name}; it has {', '.join(list_models())}")
    return name.lower()


def list_models(module: Any = None) -> list[str]:
    return sorted(BUILDERS)


def get_model_builder(name: str) -> Callable[..., nn.Module]:
    return BUILDERS[registered(name)]


def get_model(name: str, **config: Any) -> nn.Module:
    return get_model_builder(name)(**config)


def get_model_weights(name: Any) -> WeightsEnum:
    return CHOICES[registered(name if isinstance(name, str) else name.__name__)]
