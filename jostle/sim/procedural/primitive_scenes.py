"""Scenes for the shape network, in which each primitive has an id that also tells its class."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array, LabelImage
from jostle.core.frame import Calibration, LabeledFrame
from jostle.core.shape_classes import SHAPE_CLASSES
from jostle.core.transforms import look_at
from jostle.sim import meshes
from jostle.sim.piles import UP, slide_in
from jostle.sim.procedural.primitives import Piece, everyday_thing, published_solid, solid_part
from jostle.sim.procedural.scenes import HEIGHT, WIDTH
from jostle.sim.world import World

_PUBLISHED_SHARE = 0.35
_MODES = ("falling", "upright", "floating")


def class_image(ids: LabelImage) -> LabelImage:
    """Return an image with 0 for background, and `i + 1` for `SHAPE_CLASSES[i]`."""
    return np.where(ids > 0, (ids.astype(int) - 1) % len(SHAPE_CLASSES) + 1, 0)


def primitive_views(
    rng: np.random.Generator, count: int, detail: int = 1, published: bool | None = None
) -> list[LabeledFrame]:
    """Render views of one new scene, of `detail` times 320x240, with no colour.

    A `published` scene is the paper's: one of each class, each placed in any of the three modes.
    The others hold everyday things, which never float. By default either kind is drawn.
    """
    if rng.random() < _PUBLISHED_SHARE if published is None else published:
        kinds = [SHAPE_CLASSES[index] for index in rng.permutation(len(SHAPE_CLASSES))]
        things = [[Piece(kind, solid_part(published_solid(kind, rng)))] for kind in kinds]
        modes = rng.choice(_MODES, len(things))
    else:
        things = [everyday_thing(rng) for _ in range(rng.integers(3, 8))]
        modes = rng.choice(_MODES[:2], len(things))
    with World(1 / 100, 10) as world:
        world.add([meshes.box((*rng.uniform(0.9, 2.5, 2), 0.04))], 0, (0, 0, -0.02))
        bodies: list[int] = []
        for thing, mode in zip(things, modes, strict=True):
            bodies.append(_place(world, thing, mode, bodies, rng))
        world.settle(bodies, 1.0)
        kinds = [piece.kind for thing in things for piece in thing]
        numbers = [len(SHAPE_CLASSES) * i + SHAPE_CLASSES.index(k) + 1 for i, k in enumerate(kinds)]
        middle = np.median([world.position(body) for body in bodies], axis=0)
        views = []
        for _ in range(count):
            camera = _random_camera(rng, middle).scaled(detail, detail)
            frame, parts = world.render_parts(camera, (detail * WIDTH, detail * HEIGHT), bodies)
            ids = np.array([0, *numbers], np.uint16)[parts]
            views.append(LabeledFrame.sure(replace(frame, color=np.zeros_like(frame.color)), ids))
        return views


def _place(
    world: World, thing: list[Piece], mode: str, others: list[int], rng: np.random.Generator
) -> int:
    body = world.add([piece.part for piece in thing], 0 if mode == "floating" else 0.2)
    turn = Rotation.random(rng=rng)
    if mode == "upright":
        # A lone stick or cuboid of the paper's may stand on any of its flat sides.
        tipped = len(thing) == 1 and thing[0].kind == "cuboid"
        tilt = rng.choice((0, np.pi / 2), 2) * tipped
        turn = Rotation.from_euler("xyz", (*tilt, rng.uniform(0, 2 * np.pi)))
    world.place(body, (5, 0, 1), turn.as_quat())
    rise = rng.uniform(0.01, 0.1) if mode == "floating" else 0.0005
    height = world.position(body)[2] - world.bounds(body)[0, 2] + rise
    goal = np.append(rng.normal(0, 0.05, 2), height)
    angle = rng.uniform(0, 2 * np.pi)
    away, gap = np.array([np.cos(angle), np.sin(angle), 0]), max(rng.uniform(-0.03, 0.05), 0)
    if mode == "falling" and rng.random() < 0.5:
        away, gap = UP, 0
    slide_in(world, body, others, goal, away, gap)
    return body


def _random_camera(rng: np.random.Generator, target: Array) -> Calibration:
    elevation, azimuth = np.radians(rng.uniform(30, 88)), rng.uniform(0, 2 * np.pi)
    level, distance = np.cos(elevation), rng.uniform(0.6, 1.05)
    towards = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    pose = look_at(target + distance * towards, target, rng.normal(0, 0.07))
    focal = distance / rng.uniform(0.0016, 0.0021)
    return Calibration(focal, focal, WIDTH / 2, HEIGHT / 2, T_world_camera=pose)
