"""What things and their surroundings are made of. Every view of a scene draws these anew."""

import colorsys
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from jostle.core.arrays import Array
from jostle.sim.procedural.packaging import packaging
from jostle.sim.procedural.shapes import FAMILIES, Thing
from jostle.sim.raytracing.tracer import Material
from jostle.sim.textures import random_color, smooth_noise

_PANEL_PX = 144
_SHEETS = 8
_PRINTED = {name: chance for name, (*_, chance) in FAMILIES.items()} | {
    "card": 0.8,
    "soft": 0.55,
    "toy": 0.25,
    "pen": 0.3,
    "appliance": 0.1,
}
"""The main material of a thing of each family has this chance to be printed."""
_METAL = {"cutlery": (0.6, 0.85), "scissors": (0.15, 0.9), "hardware": (0.5,), "tool": (0.1, 0.5)}
"""A family's materials, in order, have these chances to be bare metal."""
_BLACK = {"keypad": 0.6, "appliance": 0.65, "tool": 0.25, "scissors": 0.3, "pen": 0.2, "box": 0.05}
_PANELLED = ("box", "card", "appliance")


class Finishes:
    """This draws materials. Prints are slow to draw, so it recolours a few."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        plain = [_sheet(rng) for _ in range(_SHEETS)]
        self._sheets = [_collage(sheet, plain, rng) for sheet in plain]

    def of_thing(self, thing: Thing, in_a_dark_set: bool) -> list[Material]:
        """Give one material for each of the thing's. Most things of a dark set are black."""
        rng, family = self._rng, thing.family
        black = rng.random() < (0.85 if in_a_dark_set else _BLACK.get(family, 0.09))
        dropout = rng.uniform(0.3, 1.15) * (rng.random() < (0.6 if black else 0.05))
        chosen: list[Material] = []
        for rank in range(len(thing.materials)):
            metal = (*_METAL.get(family, ()), 0.03, 0.08, 0.08, 0.08)[rank]
            printed = _PRINTED.get(family, 0) * (0.2 if rank else 1)
            if family == "glass" and rank != 1:
                material = self.plastic(self.print(False)) if rank else self._glass()
            elif family in ("keypad", "appliance") and rank == 1:
                material = self.plastic(self._keys(chosen[0].texture))
            elif rng.random() < metal:
                material = self.metal()
            elif black and (not rank or rng.random() < 0.7):
                material = self.plastic(self._black())
            elif rng.random() < printed:
                material = self.plastic(self.print(family in _PANELLED, thing.extents.max()))
            else:
                mottling = 0.2 if family in ("fruit", "soft", "toy") else 0.08
                material = self.plastic(self.mottled(random_color(rng), mottling))
            chosen.append(replace(material, dropout=max(material.dropout, dropout)))
        return chosen

    def plastic(self, texture: Array) -> Material:
        rng = self._rng
        gloss, shininess = max(rng.uniform(-0.4, 0.9), 0), np.exp(rng.uniform(2.5, 5.5))
        mirror = rng.uniform(0.01, 0.05) * (rng.random() < 0.15)
        return Material(texture, gloss * min(shininess / 60, 1.5), shininess, mirror)

    def metal(self) -> Material:
        rng = self._rng
        color = self.mottled(rng.uniform(0.35, 0.85) * rng.normal(1, 0.02, 3), 0.2)
        shine = rng.uniform(0.5, 2), rng.uniform(15, 120), rng.uniform(0.15, 0.7)
        return Material(color, *shine, dropout=max(rng.uniform(-0.5, 0.9), 0))

    def mottled(self, color: Array | tuple[float, ...], amount: float = 0.08) -> Array:
        rng = self._rng
        noise = smooth_noise(rng, (48, 48), 2 ** rng.uniform(0, 4))
        shade = 1 + rng.uniform(0, amount) * noise[..., None] * rng.normal(1, 0.3, 3)
        return _bytes(shade * color)

    def print(self, panelled: bool, size: float = 0.2) -> Array:
        """Recolour a sheet, with no finer detail than a camera resolves on a thing of this size."""
        rng = self._rng
        sheet = self._sheets[rng.integers(_SHEETS)]
        sheet = np.roll(sheet, (_PANEL_PX * rng.integers(6, size=2)).tolist(), (0, 1))[
            :: rng.choice((1, -1))
        ]
        sheet = sheet if panelled else sheet[:_PANEL_PX, : _PANEL_PX * rng.integers(1, 3)]
        if size < 0.12:
            sheet = cv2.resize(sheet, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        mixing = np.eye(3)[rng.permutation(3)] + rng.normal(0, 0.1, (3, 3))
        mixing /= mixing.sum(axis=1, keepdims=True)
        if rng.random() < 0.2:
            mixing = np.column_stack([-mixing, np.full(3, 275)])
        return cv2.transform(sheet, mixing)

    def surface(self, side: int = 256) -> Material:
        """Draw wood, laminate, cloth, stone or a patterned mat."""
        rng = self._rng
        hue = rng.uniform(0.02, 0.14) if rng.random() < 0.55 else rng.random()
        value = rng.uniform(0.08, 1) ** 0.6
        color = colorsys.hsv_to_rgb(hue, rng.uniform(0, 0.85) ** 1.6, value)
        shade = np.ones((side, side), np.float32)
        along = rng.integers(1, 4) if rng.random() < 0.5 else None
        for _ in range(3):
            across = rng.integers(2, side.bit_length())
            coarse = rng.standard_normal((2 ** (along or across), 2**across), np.float32)
            shade += rng.uniform(0, 0.33) ** 2 * cv2.resize(coarse, (side, side))
        if rng.random() < 0.18:
            shade *= self._pattern(side)
        texture = cv2.merge([cv2.convertScaleAbs(shade, alpha=255 * each) for each in color])
        if rng.random() < 0.05:
            picture = cv2.resize(self.print(True), (side, side))
            texture = cv2.addWeighted(
                texture, share := rng.uniform(0.3, 0.8), picture, 1 - share, 0
            )
        texture = np.ascontiguousarray(np.rot90(texture, rng.integers(2)))
        mirror = rng.uniform(0.02, 0.12) * (rng.random() < 0.25)
        gloss, shininess = max(rng.uniform(-0.4, 0.9), 0), np.exp(rng.uniform(3, 6))
        dropout = rng.uniform(0, 0.7) * (value < 0.4 and rng.random() < 0.3)
        return Material(texture, gloss, shininess, mirror, dropout=dropout)

    def _pattern(self, side: int) -> Array:
        """Draw the shading of a grid, planks, checks or a plate of holes."""
        rng = self._rng
        period = int(rng.integers(8, side // 6))
        rows, columns = np.ogrid[:side, :side]
        down, across, line = rows % period, columns % period, rng.integers(1, 3)
        marked = (
            (down < line) | (across < line),
            (down < line) | (columns < 0),
            (2 * down < period) ^ (2 * across < period),
            (down - 4) ** 2 + (across - 4) ** 2 < rng.uniform(2, 8),
        )[rng.integers(4)]
        return 1 + marked * np.float32(rng.uniform(-0.7, 0.3))

    def _black(self) -> Array:
        rng = self._rng
        if rng.random() < 0.2:
            return self.print(True) // 5
        return self.mottled(rng.uniform(0.03, 0.22) * rng.normal(1, 0.06, 3), 0.15)

    def _keys(self, case: Array) -> Array:
        rng = self._rng
        key = np.ones((8, 8, 1)) * case.mean(axis=(0, 1)) / 255 * rng.uniform(0.5, 1.2)
        key[:2] = key[:, :2] = key[4, 4] * rng.choice((0.4, 1.6)) + rng.uniform(0, 0.1)
        key[4:6, 4:6] += rng.uniform(-0.1, 0.35)
        return _bytes(np.tile(key, (int(rng.integers(3, 7)), int(rng.integers(4, 22)), 1)))

    def _glass(self) -> Material:
        rng = self._rng
        tint = np.array(random_color(rng)) ** (0.6 if rng.random() < 0.15 else 0.02)
        shine = rng.uniform(0.5, 3), rng.uniform(40, 300), rng.uniform(0.02, 0.12)
        clear, dropout = 1 - rng.uniform(0.15, 0.6) ** 2, rng.uniform(0, 1)
        return Material(self.mottled(rng.uniform(0.75, 1) * tint), *shine, clear, dropout)


def _sheet(rng: Generator) -> Array:
    """Draw packaging. Real print is often starker than a random palette is."""
    sheet = packaging(rng, 2, 3, _PANEL_PX)
    contrast = rng.uniform(1, 1.8)
    return cv2.addWeighted(sheet, contrast, sheet, 0, (1 - contrast) * rng.uniform(70, 130))


def _collage(sheet: Array, others: list[Array], rng: Generator) -> Array:
    """Paste in pieces of other designs, which look like things of their own and are not."""
    sheet = sheet.copy()
    for _ in range(rng.choice((0, 8, 25))):
        other = np.roll(others[rng.integers(len(others))], rng.integers(_PANEL_PX), axis=1)
        x, y = rng.integers(sheet.shape[1::-1]).tolist()
        axes = (_PANEL_PX * rng.uniform(0.08, 0.45, 2)).astype(int).tolist()
        mask = np.zeros(sheet.shape[:2], np.uint8)
        if rng.random() < 0.5:
            cv2.ellipse(mask, (x, y), axes, x, 0, 360, 1, -1)
        else:
            cv2.rectangle(mask, (x - axes[0], y - axes[1]), (x + axes[0], y + axes[1]), 1, -1)
        cv2.copyTo(other, mask, sheet)
    return sheet


def _bytes(image: Array) -> Array:
    return (255 * image).clip(0, 255).astype(np.uint8)
