"""A robot's arm or a person's, reaching into the scene. Both are background."""

from itertools import pairwise

import numpy as np

from jostle.core.arrays import Array
from jostle.sim.procedural.cells.fixtures import Fixtures
from jostle.sim.raytracing.tracer import Material, unit

_UP = np.array([0.0, 0.0, 1.0])


def robot_arm(fixtures: Fixtures, bounds: Array, at: Array | None = None) -> None:
    """Stand an arm beside these bounds, with its fingertips `at` a point, or anywhere near."""
    rng = fixtures.rng
    angle = rng.uniform(-0.3, np.pi + 0.3)
    away = np.array([np.cos(angle), np.sin(angle), 0])
    edge = (np.ptp(bounds, axis=0) / 2 @ np.abs(away)).clip(0.15, 0.5)
    base = bounds.mean(axis=0) * (1, 1, 0) + (edge + rng.uniform(0.1, 0.35)) * away
    tip = (
        rng.uniform(bounds[0], bounds[1], 3) * (1, 1, 0)
        + (bounds[1, 2] + rng.uniform(-0.03, 0.3)) * _UP
    )
    tip += rng.choice((0, 0.6)) * (base - tip) * (1, 1, 0)
    tip = tip if at is None else at
    back = unit(_UP + rng.normal(0, 0.25, 3))
    girth = rng.uniform(0.06, 0.13)
    shell = fixtures.paint(np.full(3, rng.uniform(0.75, 1)))
    shell = fixtures.any_of(lambda: shell, lambda: shell, fixtures.grey, fixtures.paint)
    trim = fixtures.any_of(fixtures.grey, fixtures.grey, fixtures.paint, fixtures.finishes.metal)
    flange = _gripper(fixtures, tip, back, shell if rng.random() < 0.6 else trim)
    wrist, shoulder = flange + rng.uniform(0.08, 0.2) * back, base + rng.uniform(0.15, 0.35) * _UP
    elbow = (wrist + shoulder) / 2 + rng.uniform(0.12, 0.3) * (_UP + 0.4 * away)
    axis = unit(np.cross(wrist - shoulder, _UP))
    fixtures.bar(base - 0.01 * _UP, base + 0.03 * _UP, 1.7 * girth, trim)
    fixtures.bar(base - _UP, base - 0.01 * _UP, 2 * girth, fixtures.grey(), "box")
    for start, end in pairwise((base, shoulder, elbow, wrist, flange)):
        fixtures.bar(start, end, girth, shell)
        hub = rng.uniform(0.55, 0.9) * girth * axis
        fixtures.bar(start - hub, start + hub, 1.2 * girth, shell, "pillow")
        fixtures.bar(start - 1.03 * hub, start + 1.03 * hub, 0.8 * girth, trim)
        band = start + rng.uniform(0.3, 0.8) * (end - start)
        fixtures.bar(band, band + rng.uniform(0.02, 0.2) * (end - start), 1.04 * girth, trim)
        girth *= rng.uniform(0.85, 0.97)


def _gripper(fixtures: Fixtures, tip: Array, back: Array, material: Material) -> Array:
    """Build a parallel gripper, or a suction tube, and give the point where the arm joins it."""
    rng = fixtures.rng
    fingers = fixtures.any_of(fixtures.grey, fixtures.finishes.metal)
    palm, across = tip + rng.uniform(0.04, 0.12) * back, unit(np.cross(back, rng.normal(size=3)))
    if rng.random() < 0.15:
        fixtures.bar(tip, palm + 0.1 * back, rng.uniform(0.015, 0.035), fingers)
        return palm + 0.1 * back
    opening, wide = rng.uniform(0.008, 0.05), rng.uniform(0.045, 0.105)
    for side in (opening * across, -opening * across):
        fixtures.bar(tip + side, palm + 1.2 * side, rng.uniform(0.012, 0.024), fingers, "box")
    middle, shape = palm + 0.03 * back, rng.choice(("box", "pillow", "pillow"))
    fixtures.bar(middle - wide * across, middle + wide * across, (0.055, 0.08), material, shape)
    return palm + 0.05 * back


def human_arm(fixtures: Fixtures, bounds: Array, at: Array | None = None) -> None:
    """Reach a hand over these bounds from any side, with its fingers `at` a point, or anywhere."""
    rng = fixtures.rng
    angle = rng.uniform(0, 2 * np.pi)
    back = unit(np.array([np.cos(angle), np.sin(angle), rng.uniform(0.1, 0.9)]))
    across = unit(np.cross(back, _UP))
    wrist = (
        rng.uniform(bounds[0], bounds[1], 3) * (1, 1, 0)
        + (bounds[1, 2] + rng.uniform(0, 0.1)) * _UP
    )
    wrist = (wrist if at is None else at + 0.03 * _UP) + 0.15 * back
    tone = np.array([0.95, 0.74, 0.62]) ** rng.uniform(0.7, 1.8) * rng.uniform(0.35, 1)
    skin = Material(fixtures.finishes.mottled(tone), 0.08, 15)
    glove = fixtures.paint() if rng.random() < 0.15 else skin
    elbow = wrist + 0.28 * back
    fixtures.bar(wrist - 0.04 * back, elbow + 0.1 * back, (0.075, 0.06), skin, "pillow")
    sleeve = Material(fixtures.paint().texture)
    fixtures.bar(wrist + rng.uniform(0.03, 0.3) * back, elbow + 0.04 * back, 0.09, sleeve)
    fixtures.bar(elbow - 0.03 * back, elbow + 0.7 * back + 0.3 * _UP, 0.11, sleeve, "pillow")
    fixtures.bar(wrist + 0.02 * back, wrist - 0.105 * back, (0.088, 0.034), glove, "pillow")
    curl, fan, thumb = rng.uniform(0.1, 0.9), rng.uniform(0, 7), rng.choice((-0.042, 0.042))
    for offset in (-0.032, -0.011, 0.011, 0.032, thumb):
        joint = wrist + offset * across - (0.03 if offset == thumb else 0.09) * back
        heading = unit(offset * (20 if offset == thumb else fan) * across - back)
        for length in (0.04, 0.027, 0.022):
            heading = unit(heading - curl * 0.6 * _UP)
            start, joint = joint - 0.007 * heading, joint + length * heading
            fixtures.bar(start, joint + 0.007 * heading, 0.019, glove, "pillow")
