"""A picture of a frame with its primitives and its best grasps."""

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.core.transforms import apply
from jostle.grasping.candidates import GraspPlan
from jostle.grasping.contacts import TIP
from jostle.grasping.objects import ObjectPart
from jostle.vision.shapes.solids import Cuboid, Round, Shape, Tube

COLORS = {
    "cuboid": (40, 220, 60),
    "cylinder": (255, 50, 50),
    "ring": (255, 150, 0),
    "stick": (255, 240, 0),
    "semi-sphere": (200, 80, 255),
    "sphere": (40, 140, 255),
}
"""These are the paper's colours for the classes of shape."""
_WHITE, _CYAN = (255, 255, 255), (0, 255, 255)


def draw_grasps(frame: Frame, parts: list[ObjectPart], grasps: list[GraspPlan]) -> Array:
    """Return a picture with each part tinted, and outlined if its primitive fits. The best grasp is
    white, and the best of every other object is cyan."""
    picture = frame.color.copy()
    camera = frame.calibration
    if camera.T_world_camera is None:
        return picture
    T_camera_world = camera.T_camera_world

    def draw(T_world_own: Array, lines: list[Array], color: tuple[int, ...], width: int) -> None:
        pixels = [camera.project(apply(T_camera_world @ T_world_own, line)) for line in lines]
        sixteenths = [np.rint(16 * line.clip(-1e4, 1e4)).astype(np.int32) for line in pixels]
        cv2.polylines(picture, sixteenths, False, color, width, cv2.LINE_AA, 4)

    for part in parts:
        picture[part.mask] = 0.7 * picture[part.mask] + 0.3 * np.array(COLORS[part.kind])
    for part in (part for part in parts if part.fit.is_good):
        draw(part.fit.shape.T_world_shape, _wires(part.fit.shape), COLORS[part.kind], 1)
    best = {grasp.target.label: grasp for grasp in reversed(grasps)}
    for grasp in sorted(best.values(), key=lambda grasp: grasp is grasps[0]):
        side = grasp.opening / 2
        jaws = [(0, -side, TIP), (0, -side, -0.037), (0, side, -0.037), (0, side, TIP)]
        lines = [np.array(jaws), np.array([(0, 0, -0.037), (0, 0, -0.08)])]
        draw(grasp.T_world_grasp, lines, (0, 0, 0), 4)
        draw(grasp.T_world_grasp, lines, _WHITE if grasp is grasps[0] else _CYAN, 2)
    return picture


def _wires(shape: Shape) -> list[Array]:
    solid = shape.solid
    if isinstance(solid, Cuboid):
        signs = np.array([(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1), (-1, -1, 1)])
        face = signs * solid.edges / 2
        under = face * (1, 1, -1)
        return [face, under, *np.stack([face, under], axis=1)]
    assert isinstance(solid, Round)
    outline = solid.outline()
    angles = np.linspace(0, 2 * np.pi, 37)[:, None]
    radii, heights = outline.T
    grid = np.stack([radii * np.cos(angles), radii * np.sin(angles), heights + 0 * angles], axis=-1)
    circles = range(4) if isinstance(solid, Tube) else [int(radii.argmax())]
    return [*grid[:-1:9], *(grid[:, index] for index in circles)]
