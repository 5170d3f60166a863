"""The runtime's operations on images against Pillow's, byte for byte, called as a library."""

import ctypes
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from torchvision.transforms import functional

ROOT = Path(__file__).parents[2]
OLD_PILLOW = int(Image.__version__.split(".")[0]) < 13  # it never starts with the columns


class Picture(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("height", "width", "channels")] + [
        ("pixels", ctypes.c_void_p),
        ("capacity", ctypes.c_size_t),
    ]

    def array(self) -> np.ndarray:
        raw = ctypes.string_at(self.pixels, self.height * self.width * self.channels)
        return np.frombuffer(raw, np.uint8).reshape(self.height, self.width, -1)


class Window(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("top", "left", "height", "width")]


class Pixels:
    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library))
        self.error = ctypes.create_string_buffer(4096)
        self.result, self.scratch = Picture(), Picture()

    def call(self, name: str, *arguments: object) -> np.ndarray | str:
        """The resulting image, or the message."""
        function = getattr(self.library, name)
        function.restype = ctypes.c_bool
        ok = function(ctypes.byref(self.result), *arguments, self.error)
        return self.result.array() if ok else self.error.value.decode()


def view(array: np.ndarray) -> object:
    return ctypes.byref(Picture(*array.shape, array.ctypes.data, 0))


def as_image(array: np.ndarray) -> Image.Image:
    return Image.fromarray(array[..., 0] if array.shape[2] == 1 else array)


def assert_same(found: np.ndarray | str, wanted: Image.Image, case: object) -> None:
    assert not isinstance(found, str), found
    assert np.array_equal(found, np.atleast_3d(wanted)), case


@pytest.fixture(scope="module")
def pixels(tmp_path_factory: pytest.TempPathFactory) -> Pixels:
    library = tmp_path_factory.mktemp("pixels") / "pixels.so"
    names = ["data/image", "data/jpeg", "data/png", "core/error", "io/files"]
    sources = [ROOT / f"runtime/{name}.c" for name in names]
    sources += (ROOT / "runtime/data/pixels").glob("*.c")
    flags = ["-std=c11", "-O1", "-ffp-contract=off", "-shared", "-fPIC", f"-I{ROOT}"]
    command = [*os.environ.get("CC", "cc").split(), *flags, "-o", library, *sources]
    subprocess.run([*command, "-ljpeg", "-lpng", "-lz", "-lm"], check=True)
    return Pixels(library)


def noise(random: np.random.Generator, height: int, width: int) -> np.ndarray:
    return random.integers(0, 256, (height, width, random.choice([1, 3])), np.uint8)


@pytest.mark.parametrize("kind", map(Image.Resampling, range(6)), ids=lambda kind: kind.name)
def test_resize(pixels: Pixels, kind: Image.Resampling) -> None:
    random = np.random.default_rng(kind.value)
    sizes = random.integers(1, 90, (150, 4)).tolist()
    sizes += [[96, 96, 128, 128], [375, 500, 256, 341], [32, 32, 32, 7], [700, 3, 40, 5]]
    sizes += [[50, 50, 30 + nudge, 40] for nudge in (-1, 0, 1)]
    for height, width, new_height, new_width in sizes:
        if OLD_PILLOW and height - new_height > max(0, 2 * (width - new_width)):
            continue
        image = noise(random, height + 3, width + 2)
        found = pixels.call(
            "gc_resize",
            *(view(image), Window(2, 1, height, width), new_height, new_width, kind.value),
            ctypes.byref(pixels.scratch),
        )
        window = as_image(image).crop((1, 2, 1 + width, 2 + height))
        assert_same(found, window.resize((new_width, new_height), kind), (height, width))


@pytest.mark.parametrize("mode", range(4))
def test_padding(pixels: Pixels, mode: int) -> None:
    random = np.random.default_rng(mode)
    for height, width, left, top, right, bottom in random.integers(1, 9, (60, 6)).tolist():
        image = noise(random, height, width)
        window = Window(-top, -left, height + top + bottom, width + left + right)
        found = pixels.call("gc_crop", view(image), window, mode, bytes([9, 9, 9]))
        name = ["constant", "edge", "reflect", "symmetric"][mode]
        assert_same(found, functional.pad(as_image(image), [left, top, right, bottom], 9, name), 0)


# In the order of GcEffect, each with the range of its amount.
EFFECTS = {
    "adjust_brightness": (0, 2.5),
    "adjust_contrast": (0, 2.5),
    "adjust_saturation": (0, 2.5),
    "adjust_hue": (-0.5, 0.5),
    "adjust_sharpness": (0, 2.5),
    "posterize": (1, 9),
    "solarize": (0, 256),
    "autocontrast": (),
    "equalize": (),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_effects(pixels: Pixels, name: str) -> None:
    index = list(EFFECTS).index(name)
    random = np.random.default_rng(index)
    for amount in random.uniform(*EFFECTS[name], size=24):
        image = noise(random, *random.integers(1, 120, 2)) // np.uint8(random.integers(1, 4))
        amounts = [int(amount) if name == "posterize" else amount] if EFFECTS[name] else []
        found = pixels.call("gc_apply_effect", view(image), index, ctypes.c_double(amount))
        assert_same(found, getattr(functional, name)(as_image(image), *amounts), amount)


def test_blur(pixels: Pixels) -> None:
    image = noise(np.random.default_rng(0), 40, 50)
    scratch = ctypes.byref(pixels.scratch)
    found = pixels.call("gc_blur", view(image), 1, 4, ctypes.c_double(1.7), scratch)
    wanted = np.atleast_3d(functional.gaussian_blur(as_image(image), [3, 9], [1.7]))
    assert abs(wanted.astype(int) - found).sum() <= 2  # sums that are within rounding of a half


def sixteen_bits(image: Image.Image) -> Image.Image:
    return Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 2)


SAVED: dict[str, tuple[Callable[[Image.Image], Image.Image], dict[str, object]]] = {
    "plain.jpg": (lambda image: image, {}),
    "progressive.JPEG": (lambda image: image, {"progressive": True, "subsampling": 0}),
    "grey.jpg": (lambda image: image.convert("L"), {}),
    "inks.jpg": (lambda image: Image.merge("CMYK", [*image.split(), image.convert("L")]), {}),
    "plain.png": (lambda image: image, {}),
    "png inside.jpg": (lambda image: image, {"format": "PNG"}),
    "bits.png": (lambda image: image.convert("1"), {}),
    "palette.png": (lambda image: image.quantize(13), {"transparency": 3}),
    "alpha.png": (lambda image: Image.merge("RGBA", [*image.split(), image.convert("L")]), {}),
    "grey alpha.png": (lambda image: Image.merge("LA", image.split()[:2]), {}),
    "deep 고양이.png": (sixteen_bits, {}),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_decode_as_pillow_converts_them(pixels: Pixels, name: str) -> None:
    change, options = SAVED[name]
    rough = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 11, 3), np.uint8))
    change(rough.resize((53, 37))).save(name, **options)
    assert_same(pixels.call("gc_image_read", name.encode()), Image.open(name).convert("RGB"), name)

    whole = Path(name).read_bytes()
    for length in (0, 3, 30, len(whole) * 3 // 4):
        Path(name).write_bytes(whole[:length])
        assert f"cannot read the image {name}" in pixels.call("gc_image_read", name.encode())
