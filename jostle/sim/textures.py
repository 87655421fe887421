"""Generated textures: plain, grained, marked and printed."""

import colorsys
import string
from pathlib import Path

import cv2
import numpy as np

from jostle.core.arrays import Array

_SIZE = 128


def random_color(rng: np.random.Generator) -> tuple[float, float, float]:
    """Draw RGB from 0 to 1. Greys, black and white are as common as in a kitchen."""
    saturation = rng.uniform(0, 0.15) if rng.random() < 0.3 else rng.uniform(0.3, 1)
    return colorsys.hsv_to_rgb(rng.random(), saturation, rng.uniform(0.02, 1) ** 0.5)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], cell: float) -> Array:
    """Draw a float32 field of about unit variance, which stays alike over `cell` pixels."""
    coarse = rng.standard_normal([int(side / cell) + 2 for side in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def grain(rng: np.random.Generator) -> Array:
    """Draw wood, stone, carpet or plain paint: one muted colour, with streaks or mottling."""
    size = 4 * _SIZE
    hue = rng.uniform(0.02, 0.15) if rng.random() < 0.5 else rng.random()
    base = np.array(colorsys.hsv_to_rgb(hue, rng.uniform(0, 0.8) ** 1.5, rng.uniform(0.2, 1)))
    shade = np.ones((size, size))
    for _ in range(3):
        coarse = rng.standard_normal(tuple(2 ** rng.integers(1, 9, 2)))
        shade += rng.uniform(0, 0.35) ** 2 * cv2.resize(coarse, (size, size))
    return np.clip(255 * shade[..., None] * base, 0, 255).astype(np.uint8)


def marked(surface: Array, rng: np.random.Generator) -> Array:
    """Give a surface twice the detail, and stains, rings, scratches and strips of tape."""
    side = 2 * len(surface)
    stains = 1 - 0.3 * (smooth_noise(rng, (side, side), 40) - 1).clip(0, 1)
    image = (cv2.resize(surface, (side, side)) * stains[..., None]).astype(np.uint8)
    usual = image.mean(axis=(0, 1))
    for kind in np.repeat(("ring", "scratch", "tape"), (6, 40, 22)):
        start, way = rng.uniform(0.2, 0.8, 2) * side, rng.normal(0, side / 18, 2)
        if kind == "ring":
            axes = side // 45, side // 30
            cv2.ellipse(image, start.astype(int).tolist(), axes, 0, 0, 360, 0.7 * usual, 2)
        elif kind == "scratch":
            first, last = np.array([start, start + way], int).tolist()
            cv2.line(image, first, last, rng.uniform(0.6, 1.4) * usual)
        else:
            strip = start.tolist(), (rng.uniform(0.03, 0.12) * side, side / 60), rng.uniform(0, 180)
            color = 255 * np.maximum(random_color(rng), 0.2)
            cv2.fillConvexPoly(image, cv2.boxPoints(strip).astype(np.int32), color.tolist())
    return image


def printed(rng: np.random.Generator) -> Array:
    """Draw packaging: a blurred picture, bands, panels, blots and lettering in a few colours."""
    palette = [tuple(255 * np.array(random_color(rng))) for _ in range(rng.integers(2, 6))]
    image = np.full((_SIZE, _SIZE, 3), palette[0], np.uint8)
    if rng.random() < 0.4:
        cells = int(rng.integers(4, 24))
        picture = rng.normal(0, 45, (cells, cells, 1)) + rng.normal(0, 22, (cells, cells, 3))
        picture = cv2.resize(picture + palette[-1], (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC)
        top = rng.integers(_SIZE // 2)
        image[top:] = np.clip(picture[top:], 0, 255)
    for mark in np.sort(rng.choice(4, rng.integers(1, 14), p=(0.15, 0.2, 0.3, 0.35))):
        color = palette[rng.integers(len(palette))]
        x, y, width, height = (int(value) for value in rng.integers(2, _SIZE, 4))
        if mark == 0:
            image[y : y + height // 2] = color
        elif mark == 1:
            cv2.rectangle(image, (x // 2, y // 2), (x // 2 + width, y // 2 + height), color, -1)
        elif mark == 2:
            cv2.ellipse(image, (x, y), (width // 4, height // 4), x, 0, 360, color, -1)
        else:
            text = "".join(rng.choice(list(string.ascii_letters), rng.integers(3, 12)))
            font, weight = cv2.FONT_HERSHEY_SIMPLEX, int(rng.integers(1, 3))
            cv2.putText(image, text, (x // 3, y), font, rng.uniform(0.25, 1), color, weight)
    shade = cv2.resize(rng.normal(1, 0.07, (6, 6)), (_SIZE, _SIZE))
    return np.clip(image * shade[..., None], 0, 255).astype(np.uint8)


def save(texture: Array, folder: Path) -> Path:
    """Write a texture under a new name: PyBullet loads textures only from files."""
    path = folder / f"{len(list(folder.iterdir()))}.bmp"
    cv2.imwrite(str(path), texture[..., ::-1])
    return path
