"""Textures like printed packaging: photographs, panels, logos, small print and bar codes."""

import string
from itertools import batched

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.sim.textures import random_color

_LETTERS = np.array(list(string.ascii_letters))
type Palette = list[tuple[float, ...]]


def packaging(rng: np.random.Generator, rows: int, columns: int, side: int = 96) -> Array:
    """Draw a sheet of panels `side` pixels wide in one design, as the sides of a carton are."""
    palette = [tuple(255 * np.array(random_color(rng))) for _ in range(rng.integers(2, 6))]
    busy, motley = rng.uniform(0.15, 1.3), rng.uniform(0, 0.75) ** 2
    panels = [
        _panel(rng, palette, busy, rng.random() < motley, side) for _ in range(rows * columns)
    ]
    return np.vstack([np.hstack(row) for row in batched(panels, columns, strict=True)])


def _panel(rng: np.random.Generator, palette: Palette, busy: float, odd: bool, side: int) -> Array:
    def ink() -> tuple[float, ...]:
        return palette[rng.integers(len(palette))]

    image = np.empty((side, side, 3), np.uint8)
    cv2.rectangle(image, (0, 0), (side, side), ink() if odd else palette[0], -1)
    chances = np.array([2, 3, 3, 2, 4, 3, 1]) / 18
    for mark in np.sort(rng.choice(7, rng.poisson(9 * busy), p=chances)):
        x, y, width, height = rng.integers(4, side, 4).tolist()
        left, top = x * (side - width) // side, y * (side - height) // side
        patch = image[top : top + height, left : left + width]
        if mark == 0:
            cv2.rectangle(image, (0, y - 4), (side, y + height // 2), ink(), -1)
        elif mark == 1:
            patch = image if rng.random() < 0.25 else patch
            patch[:] = _photograph(rng, palette, side)[: patch.shape[0], : patch.shape[1]]
        elif mark == 2:
            cv2.rectangle(patch, (0, 0), (width, height), ink(), int(rng.choice((-1, -1, 2))))
        elif mark == 3:
            cv2.ellipse(image, (x, y), (width // 3, height // 3), x, 0, 360, ink(), -1, cv2.LINE_AA)
        elif mark == 4:
            word = "".join(rng.choice(_LETTERS, rng.integers(3, 9)))
            scale, weight = rng.uniform(0.25, 0.9) * side / 96, int(rng.integers(1, 4))
            cv2.putText(image, word, (x // 3, y), cv2.FONT_HERSHEY_SIMPLEX, scale, ink(), weight)
        elif mark == 5:
            lines = patch[:: rng.integers(2, 5)]
            inked = rng.uniform(0, 0.8, (*lines.shape[:2], 1))
            lines[:] = lines + inked * (np.array(ink()) - lines)
        else:
            bars = patch[:14, :24]
            bars[:] = rng.choice((60, 235, 235), (bars.shape[1], 1))
    return np.ascontiguousarray(np.rot90(image, int(rng.integers(4))))


def _photograph(rng: np.random.Generator, palette: Palette, side: int) -> Array:
    """Draw shaded blobs of all sizes that hide each other, as photographs look from afar."""
    base = np.array(palette[rng.integers(len(palette))])
    count = int(rng.integers(4, 40))
    colors = base + rng.normal(0, 45, (count, 1)) + rng.normal(0, rng.uniform(5, 45), (count, 3))
    radii = np.sort(side / 32 / rng.uniform(0.05, 1, count))[::-1, None] * rng.uniform(
        0.6, 1.4, (count, 2)
    )
    image = np.full((side, side, 3), base, np.float32)
    centres = rng.integers(0, side, (count, 2)).tolist()
    for centre, axes, color in zip(centres, radii.astype(int).tolist(), colors, strict=True):
        cv2.ellipse(image, centre, axes, 7 * centre[0], 0, 360, color.tolist(), -1)
    cells = int(rng.integers(5, 40))
    shade = cv2.resize(rng.normal(1, rng.uniform(0.05, 0.25), (cells, cells)), (side, side))
    return np.clip(cv2.blur(image, (2, 2)) * shade[..., None], 0, 255).astype(np.uint8)
