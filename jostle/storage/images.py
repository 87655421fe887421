"""Folders of colour, depth and label images, as people really make them."""

import unicodedata
from pathlib import Path

import numpy as np
from natsort import natsorted
from PIL import Image

from jostle.core.arrays import Array, LabelImage
from jostle.core.errors import InputError

MAX_PIXELS = 16_000_000
_SUFFIXES = (".png", ".jpg", ".jpeg")


def find(folder: Path, name: str) -> Path:
    """The folder's child of this name in any letter case, or where it would be."""
    matches = [path for path in folder.iterdir() if path.name.casefold() == name]
    if len(matches) > 1:
        raise InputError(f"{matches[0]} and {matches[1]}: only one may be there")
    return matches[0] if matches else folder / name


def list_images(folder: Path) -> dict[str, Path]:
    """By name without suffix, in natural order. Hidden files and other kinds are passed over."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    images: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
            name = unicodedata.normalize("NFC", path.stem)
            if not name.isprintable():
                raise InputError(f"{str(path)!r}: the name is not printable text")
            if name in images:
                raise InputError(f"{images[name]} and {path}: two images of one frame")
            images[name] = path
    return {name: images[name] for name in natsorted(images)}


def read_color(path: Path) -> Array:
    image = _open(path)
    if image.mode.startswith("I"):
        raise InputError(f"{path}: 16-bit grey, not a colour image")
    return np.array(image.convert("RGB"))


def read_depth(path: Path) -> Array:
    image = _open(path)
    if image.mode != "I;16":
        raise InputError(f"{path}: depth must be a 16-bit grey PNG, not 8-bit or colour")
    return np.array(image, np.uint16)


def read_label(path: Path) -> LabelImage:
    image = _open(path)
    if image.format != "PNG" or image.mode not in ("1", "L", "P", "I;16"):
        raise InputError(f"{path}: labels must be a grey or palette PNG, with one id an object")
    return np.array(image).astype(np.uint16)


def write_label(path: Path, labels: LabelImage, **options: object) -> None:
    """8-bit where the ids fit, else 16-bit."""
    kind = np.uint8 if labels.max() < 256 else np.uint16
    Image.fromarray(labels.astype(kind)).save(path, "PNG", **options)


def check_size(path: Path, image: Array, other: Path, shape: tuple[int, ...]) -> None:
    if image.shape[:2] != shape[:2]:
        raise InputError(
            f"{path}: {image.shape[1]}x{image.shape[0]}, but {other} is {shape[1]}x{shape[0]}"
        )


def _open(path: Path) -> Image.Image:
    too_large = InputError(f"{path}: over the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        with Image.open(path, formats=("PNG", "JPEG")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            image.load()
            return image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "cut off, damaged, or not a PNG or JPEG"
        raise InputError(f"{path}: {cause}") from error
