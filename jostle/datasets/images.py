"""Folders of colour, depth and label images, as people really make them."""

import struct
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from natsort import natsorted
from PIL import ExifTags, Image, ImageOps

from jostle.core.arrays import Array, LabelImage
from jostle.core.errors import InputError

MAX_PIXELS = 16_000_000
_SUFFIXES = (".png", ".jpg", ".jpeg")
_FINE_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
PALETTE = np.array(
    [
        [sum((i >> 3 * bit + channel & 1) << 7 - bit for bit in range(3)) for channel in range(3)]
        for i in range(256)
    ],
    np.uint8,
)


def find(folder: Path, name: str) -> Path:
    """Find a folder's child of this name in any letter case, or where it would be."""
    matches = [path for path in folder.iterdir() if path.name.casefold() == name]
    if len(matches) > 1:
        raise InputError(f"{matches[0]} and {matches[1]}: only one may be there")
    return matches[0] if matches else folder / name


def image_files(folder: Path) -> list[Path]:
    """List a folder's PNG and JPEG files, without hidden ones."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    files = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in files if path.suffix.lower() in _SUFFIXES)


def name_of(path: Path) -> str:
    """Give a file's name without its suffix, in NFC: macOS spells accents in another form."""
    if not (name := unicodedata.normalize("NFC", path.stem)).isprintable():
        raise InputError(f"{str(path)!r}: the name is not printable text")
    return name


def list_images(folder: Path) -> dict[str, Path]:
    """Map the names of a folder's frames to their images, in natural order."""
    return by_frame((name_of(path), path) for path in image_files(folder))


def by_frame(files: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    """Put (name, file) pairs in natural order, and refuse two files of one name."""
    named: dict[str, Path] = {}
    for name, path in files:
        if named.setdefault(name, path) != path:
            raise InputError(f"{named[name]} and {path}: two files of one frame")
    return {name: named[name] for name in natsorted(named)}


def read_oriented(path: Path) -> tuple[Array, int]:
    """Read the stored colour, and its EXIF orientation: 1 if a viewer shows it as it is."""
    image = open_image(path)
    if image.mode.startswith("I"):
        raise InputError(f"{path}: 16-bit grey, not a colour image")
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except OSError, SyntaxError, ValueError, struct.error:  # Viewers ignore a damaged tag too.
        orientation = 1
    return np.array(image.convert("RGB")), orientation if orientation in range(2, 9) else 1


def turned(color: Array, orientation: int) -> Array:
    """Turn an image as a viewer would, by an EXIF orientation from 2 to 8."""
    image = Image.fromarray(color)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.array(ImageOps.exif_transpose(image))


def read_depth(path: Path) -> Array:
    image = open_image(path)
    if image.mode != "I;16":
        raise InputError(f"{path}: depth must be a 16-bit grey PNG, not 8-bit or colour")
    return np.array(image, np.uint16)


def read_label(path: Path) -> LabelImage:
    """Read a label image. Grey that was saved as colour is read as grey."""
    image = open_image(path)
    if image.format == "PNG" and image.mode in ("1", "L", "P", "I;16"):
        return np.array(image).astype(np.uint16)
    # Pillow would cut 16-bit colour to 8 bits.
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), flags) if image.format == "PNG" else None
    if pixels is None or (pixels != pixels[..., :1]).any():
        raise InputError(f"{path}: labels must be a grey or palette PNG, with one id an object")
    return pixels[..., 0].astype(np.uint16)


def write_label(path: Path, labels: LabelImage, **options: object) -> None:
    """Write a label image as a PNG of 8 bits where the ids fit, and else of 16."""
    kind = np.uint8 if labels.max() < 256 else np.uint16
    Image.fromarray(labels.astype(kind)).save(path, "PNG", **options)


def write_palette_label(path: Path, labels: LabelImage, **options: object) -> None:
    """Write ids up to 255 in the colours of PASCAL VOC's palette, which DAVIS shares."""
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(PALETTE.tobytes())
    image.save(path, "PNG", compress_level=3, **options)


def write_image(path: Path, image: Array) -> None:
    """Write RGB or grey as PNG or JPEG, by suffix. OpenCV takes a third of Pillow's time."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    options = _FINE_JPEG if path.suffix == ".jpg" else ()
    path.write_bytes(cv2.imencode(path.suffix, pixels, options)[1].data)


def check_size(path: Path, image: Array, other: Path, shape: tuple[int, ...]) -> None:
    if image.shape[:2] != shape[:2]:
        raise InputError(
            f"{path}: {image.shape[1]}x{image.shape[0]}, but {other} is {shape[1]}x{shape[0]}"
        )


def open_image(path: Path) -> Image.Image:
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
