"""Images as text that a page can hold."""

import base64
import io

import cv2
import numpy as np
from PIL import Image

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.vision.drawing import COLORS
from jostle.vision.masks import edges

_MAX_SIDE = 848


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def display_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    scale = min(_MAX_SIDE / max(shape[:2]), 1)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def photo(color: Array) -> str:
    small = cv2.resize(color, display_shape(color.shape)[::-1], interpolation=cv2.INTER_AREA)
    pixels = cv2.cvtColor(small, cv2.COLOR_RGB2BGR)
    _, jpeg = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, 75))
    return data_url("jpeg", jpeg.tobytes())


def masks(ids: LabelImage) -> str:
    """Return a transparent overlay in which each object is tinted and outlined."""
    count = len(COLORS)
    codes = (ids > 0) * (1 + ids % count + count * edges(ids).astype(np.uint16))
    palette = [(0, 0, 0, 0), *((*c, opacity) for opacity in (90, 255) for c in COLORS.tolist())]
    return _overlay(codes, palette)


def hatching(unsure: Mask) -> str:
    """Return an overlay that hatches the unsure pixels in white and black, to show on any table."""
    rows, columns = (np.arange(side, dtype=np.uint16) for side in unsure.shape)
    stripes = np.add.outer(rows, columns) & 7
    codes = unsure * np.array([1, 1, 2, 3, 3, 3, 3, 2], np.uint8)[stripes]
    return _overlay(codes, [(0, 0, 0, 0), (255, 255, 255, 230), (0, 0, 0, 140), (0, 0, 0, 30)])


def _overlay(codes: Array, palette: list[tuple[float, ...]]) -> str:
    image = Image.fromarray(codes.astype(np.uint8))
    image.putpalette(np.array(palette, np.uint8).tobytes(), "RGBA")
    image.save(file := io.BytesIO(), "png", compress_level=2)
    return data_url("png", file.getvalue())
