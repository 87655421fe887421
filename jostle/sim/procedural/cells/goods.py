"""More families of objects: flat, thin, tiny, large, soft and clear ones. Their z is upright."""

import numpy as np
from numpy.random import Generator

from jostle.core.arrays import Array
from jostle.sim import meshes
from jostle.sim.meshes import ALONG_X, QUARTER, Materials
from jostle.sim.procedural.layouts import ThingMaker
from jostle.sim.procedural.shapes import FAMILIES, Family, Thing
from jostle.sim.world import BodyPart


def _line(start: float, end: float, count: int, bow: float = 0.0, lift: float = 0.0) -> Array:
    """Give points along x, bowed sideways and upwards by so much at the middle."""
    steps = np.linspace(0, 1, count)
    arch = 4 * steps * (1 - steps)
    return np.column_stack([start + (end - start) * steps, bow * arch, lift * arch])


def _pen(rng: Generator, size: float) -> Materials:
    length, girth = rng.uniform(0.09, 0.19), rng.uniform(0.007, 0.02)
    widths = girth * np.array([rng.uniform(0.2, 1), 1, 1, 1, 1, rng.uniform(0.6, 1)])
    materials = [[meshes.tube(_line(-length / 2, length / 2, 6), widths)]]
    for side in (1, -1)[: rng.integers(3)]:
        start = side * length * rng.uniform(0.15, 0.45)
        materials.append([meshes.tube(_line(start, side * 0.51 * length, 3), 1.15 * girth)])
    return materials


def _cutlery(rng: Generator, size: float) -> Materials:
    """Make a spoon, a knife, a spatula or a fork."""
    length = rng.uniform(0.12, 0.26)
    neck, end = length * rng.uniform(-0.05, 0.25), length / 2
    girth, wide = rng.uniform(0.008, 0.02), rng.uniform(0.016, 0.042)
    grip = girth * np.array([0.6, 1, 1, 0.8, 0.6, rng.uniform(0.4, 1)])
    thick = rng.choice((0.003, 0.7 * girth))
    handle = meshes.tube(_line(-end, neck + 0.004, 6, lift=rng.uniform(0, 0.01)), grip, thick)
    outline = np.array([0.25, 0.8, 1, 1, 0.8, 0.3]) ** rng.uniform(0.3, 1)
    if rng.random() < 0.3:
        middle = neck + 0.45 * (end - neck)
        head = [meshes.tube(_line(neck, middle, 3), 0.025 * np.array([0.3, 0.9, 1]), 0.003)]
        for across in np.linspace(-0.0105, 0.0105, 4):
            head.append(
                meshes.tube(_line(middle - 0.003, end, 2) + np.array([0, across, 0]), 0.004)
            )
    else:
        head = [meshes.tube(_line(neck, end, 6, lift=-0.002), wide * outline, 0.004)]
    return [[handle], head] if thick > 0.003 else [[handle, *head]]


def _scissors(rng: Generator, size: float) -> Materials:
    """Make scissors, pliers or a clamp: two crossed levers."""
    length, opening = rng.uniform(0.11, 0.22), rng.uniform(0, 0.55) ** 2
    loops, girth = rng.random() < 0.6, rng.uniform(0.005, 0.011)
    reach = length * rng.uniform(0.25, 0.55)
    grips, blades = [], []
    for side in (1, -1):
        turn = 0, 0, side * opening
        taper = rng.uniform(0.009, 0.016) * np.array([0.7, 1, 0.8, 0.25])
        blade = meshes.tube(_line(-0.2 * length, reach, 4), taper, 0.004)
        if loops:
            angles = np.linspace(0, 2 * np.pi, 13)
            oval = np.column_stack([0.14 * np.cos(angles), 0.085 * np.sin(angles), 0 * angles])
            grip = meshes.tube(length * (oval + np.array([-0.31, -side * 0.085, 0])), girth)
        else:
            path = _line(0, reach - length, 6, bow=-side * 0.01)
            grip = meshes.tube(path + path[:, :1] * (0, side * 0.2, 0), 1.8 * girth)
        grips.append(meshes.moved(grip, euler=turn))
        blades.append(meshes.moved(blade, euler=turn))
    return [grips, blades]


def _slab(size: Array | tuple[float, float, float]) -> BodyPart:
    """Make a cuboid with its own panel of a 2x3 sheet on each face."""
    return meshes.panelled(meshes.box(size))


def _card(rng: Generator, size: float) -> Materials:
    """Make a card, a packet, a phone or a book."""
    length = size * rng.uniform(0.7, 1.7)
    return [[_slab((length, length * rng.uniform(0.4, 0.8), rng.uniform(0.04, 0.16) ** 2))]]


def _keypad(rng: Generator, size: float) -> Materials:
    """Make a keyboard, a calculator or a remote control."""
    length = rng.uniform(0.12, 0.46)
    edges = np.array([length, rng.uniform(0.045, 0.16), rng.uniform(0.01, 0.03)])
    keys = meshes.moved(meshes.box(edges * (0.95, 0.85, 0.2)), (0, 0, edges[2] / 2))
    return [[meshes.box(edges)], [keys]]


def _appliance(rng: Generator, size: float) -> Materials:
    """Make a large thing: a panel on a stand, two hinged panels, or a case."""
    width, kind = rng.uniform(0.25, 0.55), rng.integers(3)
    height = width * rng.uniform(0.55, 0.75)
    if kind == 0:
        return [[_slab((0.75 * width, height * 0.8, rng.uniform(0.04, 0.2)))]]
    if kind == 1:
        lean, lift = rng.uniform(-0.15, 0.05), rng.uniform(0.04, 0.13)
        foot = width * rng.uniform(0.3, 0.5), rng.uniform(0.13, 0.2), 0.015
        base = [meshes.box(foot) if rng.random() < 0.6 else meshes.rounded(foot, 3)]
        base.append(meshes.moved(meshes.box((0.06, 0.03, 2 * lift)), (0, 0.03, lift)))
        hinge, keys = np.array([0, 0, lift]), []
    else:
        width, height = 0.7 * width + 0.04, 0.7 * height + 0.03
        lean, hinge = rng.uniform(-0.7, 0.1), np.array([0, height / 2, 0])
        base = [meshes.box((width, height, 0.018))]
        keys = [meshes.moved(meshes.box((0.88 * width, 0.45 * height, 0.004)), hinge / 3 + 0.008)]
    middle = hinge + height / 2 * np.array([0, -np.sin(lean), np.cos(lean)])
    panel = meshes.moved(meshes.box((width, 0.014, height)), middle, (lean, 0, 0))
    face = meshes.box((0.94 * width, 0.004, 0.9 * height))
    face = meshes.moved(meshes.moved(face, (0, -0.006, 0)), middle, (lean, 0, 0))
    return [base, keys, [panel], [face]]


def _fruit(rng: Generator, size: float) -> Materials:
    """Make a round fruit, a pear, or a long and curved one."""
    if rng.random() < 0.35:
        length, girth = rng.uniform(0.1, 0.22), rng.uniform(0.022, 0.042)
        widths = girth * np.array([0.25, 0.75, 0.95, 1, 1, 0.95, 0.8, 0.35, 0.25])
        bow = length * rng.uniform(0, 0.25)
        return [[meshes.tube(_line(-length / 2, length / 2, 9, bow), widths)]]
    across = rng.uniform(0.035, 0.095)
    part = meshes.rounded(across * rng.uniform((0.95, 0.95, 0.8), (1.05, 1.05, 1.35)), 2.1)
    narrowing = 1 - max(rng.uniform(-0.8, 0.7), 0) * part.mesh.vertices[:, 2:] / across
    part.mesh.vertices = part.mesh.vertices * narrowing ** (1, 1, 0)
    return [[meshes.moved(part, euler=(rng.choice((0, QUARTER)), 0, 0))]]


def _hardware(rng: Generator, size: float) -> Materials:
    """Make a small part: a nut, a washer, a bolt, a block or a bead."""
    across, kind = rng.uniform(0.015, 0.04), rng.integers(4)
    if kind == 0:
        return _ring(rng, 0.6 * across)
    if kind == 1:
        head = meshes.moved(meshes.cylinder(0.25 * across, 0.25 * across), (across, 0, 0), ALONG_X)
        return [[meshes.tube(_line(-0.6 * across, across, 2), 0.3 * across), head]]
    edges = across * rng.uniform((0.8, 0.6, 0.3), (1.3, 1, 0.9))
    return [[meshes.box(edges) if kind == 2 else meshes.rounded(edges, rng.uniform(2, 5))]]


def _ring(rng: Generator, size: float) -> Materials:
    """Make a roll of tape, or a thick washer."""
    outer = min(0.5 * size, 0.06)
    inner, high = outer * rng.uniform(0.45, 0.85), outer * rng.uniform(0.3, 1)
    corners = [(inner, 0), (outer, 0), (outer, high), (inner, high), (inner, 0)]
    return [[meshes.revolved(np.repeat(corners, 2, axis=0)[1:-1])]]


def _soft(rng: Generator, size: float) -> Materials:
    """Make a crumpled bag, a glove or a folded cloth."""
    edges = size * rng.uniform((1, 0.6, 0.1), (1.7, 1.2, 0.5))
    part = meshes.rounded(edges, rng.uniform(2.5, 8))
    vertices = np.array(part.mesh.vertices)
    for waves, amount in ((5, 0.09), (14, 0.04), (35, 0.015)):
        phases = part.mesh.vertices @ rng.normal(0, waves / size, (3, 3)) + rng.uniform(0, 6, 3)
        vertices += np.sin(phases) * size * rng.uniform(0, amount) * (1, 1, 0.7)
    part.mesh.vertices = vertices
    return [[part]]


def _toy(rng: Generator, size: float) -> Materials:
    """Make a plush animal, a model or a power tool: limbs that stick out of a body."""
    edges = min(size, 0.15) * rng.uniform((0.7, 0.35, 0.3), (1.3, 0.7, 0.6))
    materials = [[meshes.rounded(edges, rng.uniform(2, 4))], []]
    for _ in range(rng.integers(1, 6)):
        limb = edges * rng.uniform((0.5, 0.3, 0.3), (1.1, 0.8, 0.9))
        part = meshes.moved(meshes.rounded(limb, rng.uniform(2, 5)), (0.45 * limb[0], 0, 0))
        turn = 0, rng.normal(0, 0.3), rng.uniform(0, 2 * np.pi)
        root = edges * rng.uniform(-0.3, 0.3, 3) * (1, 0.5, 0.5)
        materials[int(rng.random() < 0.3)].append(meshes.moved(part, root, turn))
    return materials


def _glass(rng: Generator, size: float) -> Materials:
    """Make a clear cup, jar or bottle. A bottle may have a cap and a label."""
    if rng.random() < 0.4:
        radius = rng.uniform(0.025, 0.048)
        height = radius * rng.uniform(1.8, 3.6)
        return [[meshes.vessel(radius * rng.uniform(0.6, 1), radius, height, rng.uniform(0.5, 1))]]
    (body,), cap = FAMILIES["bottle"][0](rng, rng.uniform(0.08, 0.15))
    width, depth, height = body.mesh.extents
    wall = [(0.505 * width, z * height) for z in (rng.uniform(-0.4, -0.2), rng.uniform(-0.1, 0.1))]
    label = meshes.revolved(wall, 2 if depth > 0.95 * width else 4, depth / width)
    return [[body], cap * (rng.random() < 0.75), [label] * (rng.random() < 0.6)]


GOODS: dict[str, tuple[Family, float]] = {
    **{name: (make, 0.6 * share) for name, (make, share, _) in FAMILIES.items()},
    "pen": (_pen, 0.05),
    "cutlery": (_cutlery, 0.045),
    "scissors": (_scissors, 0.035),
    "card": (_card, 0.04),
    "keypad": (_keypad, 0.02),
    "appliance": (_appliance, 0.02),
    "fruit": (_fruit, 0.045),
    "hardware": (_hardware, 0.015),
    "ring": (_ring, 0.01),
    "soft": (_soft, 0.04),
    "toy": (_toy, 0.035),
    "glass": (_glass, 0.065),
}
"""Each family has its maker and its share of all objects."""


def thing_maker(rng: Generator, shares: dict[str, float]) -> ThingMaker:
    """Make things whose families have these shares, unless a family is asked for."""
    chances = np.array(list(shares.values())) / sum(shares.values())

    def make(size: float, family: str | None) -> Thing:
        family = family or str(rng.choice(list(shares), p=chances))
        return Thing(GOODS[family][0](rng, size), family)

    return make
