"""The room around a support: floor, walls, furniture, clutter and lamps."""

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.sim.procedural.cells.fixtures import Fixtures
from jostle.sim.raytracing.render import Lamp, Lighting


def room(fixtures: Fixtures, corners: Array, floor: float) -> None:
    """Furnish the space around these corners. The camera's side, negative y, stays open."""
    rng, finishes = fixtures.rng, fixtures.finishes
    fixtures.block((7, 7, 0.1), (0, 0, floor - 0.05), finishes.surface(512))
    for axis, side, chance in ((1, 1, 0.55), (0, 0, 0.15), (0, 1, 0.15)):
        if rng.random() < chance:
            outward = (2 * side - 1) * np.eye(3)[axis]
            face = corners[side, axis] * np.abs(outward) + max(rng.uniform(-0.6, 1.2), 0) * outward
            _wall(fixtures, face, outward)
    palette = [fixtures.grey(), fixtures.grey(), fixtures.paint(), finishes.metal()]
    palette += [finishes.plastic(finishes.print(True)), finishes.surface(64)]
    for _ in range(rng.choice((0, 10, 40, 80))):
        at, material = rng.uniform((-1.8, -0.8), (1.8, 2.6)), palette[rng.integers(len(palette))]
        size = rng.uniform((0.1, 0.1, 0.1), (0.7, 0.7, 1.3))
        gap = np.maximum(corners[0] - at, at - corners[1]).max() - size[:2].max() / 2
        if gap < 0.05:
            continue
        size[2] = size[2] if at[1] > 0.3 else min(size[2], -floor)
        foot = np.array([*at, floor])
        if rng.random() < 0.5:
            shape, yaw = rng.choice(("box", "box", "pillow", "cylinder")), rng.normal(0, 0.4)
            fixtures.block(size, (*at, floor + size[2] / 2), material, yaw, shape)
            for _ in range(rng.integers(8) * (gap > 0.5)):  # Other people's things are background.
                edges, top = rng.uniform(0.03, 0.3, 3), foot + size * rng.uniform(-0.5, 0.5, 3)
                top[2], material = (
                    floor + size[2] + edges[2] / 2,
                    palette[rng.integers(len(palette))],
                )
                fixtures.block(edges, top, material, rng.uniform(0, 3), shape)
            continue
        hub = np.array([*at, floor + size[2] * rng.uniform(0.1, 1)])
        for _ in range(rng.integers(2, 7)):  # These stand for chairs, tripods and cables.
            end = foot + size * rng.uniform((-0.5, -0.5, 0), (0.5, 0.5, 1)) ** (1, 1, 3)
            fixtures.bar(hub, end, rng.uniform(0.008, 0.05), material)
    for _ in range(rng.integers(1, 4) * (rng.random() < 0.35)):
        _stand(fixtures, corners, floor)
    for _ in range(rng.integers(1, 4) * (rng.random() < 0.2)):  # Posts hold the camera or lamps.
        post = rng.uniform(*corners[:, 0]), corners[1, 1] - rng.uniform(0, 0.04), 0.4
        girth, shape = rng.uniform(0.02, 0.06), rng.choice(("box", "cylinder"))
        fixtures.block((girth, girth, 2), post, fixtures.grey(), 0, shape)


def _stand(fixtures: Fixtures, corners: Array, floor: float) -> None:
    """Put a chair's or a lamp's star-shaped foot on the floor, beside the support or beyond it."""
    rng = fixtures.rng
    side, gap = rng.integers(3), rng.uniform(0.25, 0.9)
    at = rng.uniform(*corners) + np.array([0, rng.uniform(0, 0.8)])
    at[side // 2] = (corners[0, 0] - gap, corners[1, 0] + gap, corners[1, 1] + gap)[side]
    hub, reach = np.array([*at, floor + rng.uniform(0.08, 0.2)]), rng.uniform(0.2, 0.35)
    material, wheels = fixtures.any_of(fixtures.finishes.metal, fixtures.grey), fixtures.grey()
    fixtures.bar(hub, hub + np.array([0, 0, 0.35]), 0.05, wheels)
    for angle in rng.uniform(0, 2) + np.linspace(0, 2 * np.pi, rng.choice((3, 5)), False):
        end = np.array([*at + reach * np.array([np.cos(angle), np.sin(angle)]), floor + 0.06])
        fixtures.bar(hub, end, 0.03, material)
        fixtures.block((0.055, 0.05, 0.055), end - (0, 0, 0.03), wheels, angle, "pillow")


def _wall(fixtures: Fixtures, face: Array, outward: Array) -> None:
    """Build a wall, perhaps with ducts, boards and sockets."""
    rng, across = fixtures.rng, 1 - np.abs(outward)
    material = fixtures.any_of(fixtures.finishes.surface, fixtures.grey, fixtures.paint)
    fixtures.block(0.1 + 5 * across, face + 0.05 * outward, material)
    for _ in range(rng.choice((0, 0, 2, 5))):
        size = rng.uniform(0.05, 0.6, 3) * across + rng.uniform(0.004, 0.06)
        size[:2] += 4 * across[:2] * (rng.random() < 0.4)
        at = face + across * rng.uniform((-1, -1, 0.1), (1, 1, 0.7)) + (0, 0, size[2] / 2)
        fixtures.block(size, at, fixtures.any_of(fixtures.grey, fixtures.paint))


def lighting(fixtures: Fixtures, eye: Array) -> Lighting:
    """Draw lamps, daylight and the surroundings that shiny things reflect."""
    rng = fixtures.rng
    ambient, count = rng.uniform(0.2, 0.75), rng.integers(1, 3)
    cast = np.exp(rng.normal(0, 0.1) * np.array([[1], [0], [-1]]) + rng.normal(0, 0.03, (3, 1)))
    lamps = []
    for index, share in enumerate(rng.dirichlet(np.full(count, 3))):
        towards = rng.normal((0, -0.35, 1), (0.55, 0.55, 0.1))
        if index == 0 and rng.random() < 0.4:  # The camera sees this lamp's glare on the support.
            towards = eye / np.linalg.norm(eye) * (-1, -1, 1) + rng.normal((0, 0, 0.1), 0.15)
        position = rng.uniform(0.9, 2.5) * towards / np.linalg.norm(towards)
        color = 1.3 * (1 - ambient) * share * cast * rng.normal(1, 0.05, (3, 1))
        radius = np.linalg.norm(position) * rng.uniform(0.1, 0.6) ** 2
        lamps.append(
            Lamp(position[:, None].astype(np.float32), color.astype(np.float32), float(radius))
        )
    around = cv2.addWeighted(picture := fixtures.finishes.print(True), 0.5, picture[::-1], 0.3, 0)
    around = cv2.transform(around, 0.35 * np.eye(3) + 0.65 / 3)
    shadows = 0.0 if rng.random() < 0.15 else min(rng.uniform(0.5, 1.4), 1)
    return Lighting(lamps, (ambient * cast).astype(np.float32), around, shadows)
