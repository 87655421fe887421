"""Folders of colour, depth and label images, as people really make them."""

import struct
import unicodedata
from pathlib import Path

import cv2
import numpy as np
from natsort import natsorted
from PIL import ExifTags, Image

from jostle.core.arrays import Array, LabelImage
from jostle.core.errors import InputError

MAX_PIXELS = 16_000_000
_SUFFIXES = (".png", ".jpg", ".jpeg")
_FINE_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
PALETTE = np.array(
    [
        [sum((i >> 3 * bit + channel & 1) << 7 - bit for bit in range(3)) for channel in range(3)]
        for i in range(256)
    ],
    np.uint8,
)


def find(folder: Path, name: str) -> Path:
    """The folder's child of this name in any letter case, or where it would be."""
    matches = [path for path in folder.iterdir() if path.name.casefold() == name]
    if len(matches) > 1:
        raise InputError(f"{matches[0]} and {matches[1]}: only one may be there")
    return matches[0] if matches else folder / name


def image_files(folder: Path) -> list[Path]:
    """Hidden files and other kinds are passed over."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    files = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in files if path.suffix.lower() in _SUFFIXES)


def name_of(path: Path) -> str:
    """Without its suffix. macOS spells accents in another form."""
    if not (name := unicodedata.normalize("NFC", path.stem)).isprintable():
        raise InputError(f"{str(path)!r}: the name is not printable text")
    return name


def list_images(folder: Path) -> dict[str, Path]:
    """By name, in natural order."""
    images: dict[str, Path] = {}
    for path in image_files(folder):
        if images.setdefault(name := name_of(path), path) != path:
            raise InputError(f"{images[name]} and {path}: two images of one frame")
    return {name: images[name] for name in natsorted(images)}


def read_color(path: Path) -> Array:
    """The pixels as they are stored."""
    return read_oriented(path)[0]


def read_oriented(path: Path) -> tuple[Array, int]:
    """The stored colour, and its EXIF orientation: 1 if a viewer shows it as it is."""
    image = open_image(path)
    if image.mode.startswith("I"):
        raise InputError(f"{path}: 16-bit grey, not a colour image")
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except OSError, SyntaxError, ValueError, struct.error:  # Viewers ignore a damaged tag too.
        orientation = 1
    return np.array(image.convert("RGB")), orientation if orientation in _TURNS else 1


def turned(color: Array, orientation: int) -> Array:
    """As a viewer shows it, by an EXIF orientation from 2 to 8."""
    return np.array(Image.fromarray(color).transpose(_TURNS[orientation]))


def read_depth(path: Path) -> Array:
    image = open_image(path)
    if image.mode != "I;16":
        raise InputError(f"{path}: depth must be a 16-bit grey PNG, not 8-bit or colour")
    return np.array(image, np.uint16)


def read_label(path: Path) -> LabelImage:
    """Grey that was saved as colour is read as grey."""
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
    """8-bit where the ids fit, else 16-bit."""
    kind = np.uint8 if labels.max() < 256 else np.uint16
    Image.fromarray(labels.astype(kind)).save(path, "PNG", **options)


def write_palette_label(path: Path, labels: LabelImage, **options: object) -> None:
    """Ids up to 255, each in its own colour of PASCAL VOC's palette, which DAVIS shares."""
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(PALETTE.tobytes())
    image.save(path, "PNG", compress_level=3, **options)


def write_image(path: Path, image: Array) -> None:
    """RGB or grey, as PNG or JPEG by its suffix. OpenCV's PNG takes a third of Pillow's time."""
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
