"""A frame and a plan of the cell, with what the settings and the calibration say drawn on both."""

from itertools import combinations, product

import cv2
import numpy as np

from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.core.frame import Frame
from jostle.core.transforms import apply

Color = tuple[int, int, int]
_BORDER = 0.25
"""The image is padded by this share of its size, for what lies outside the view."""
_NEAREST = 0.1
_PLAN_M = 1.15
"""The plan reaches this far from the robot's base."""
_GREEN, _BLUE, _RED, _GREY = (60, 230, 60), (80, 170, 255), (255, 60, 60), (220, 220, 220)


class CellPicture:
    def __init__(self, frame: Frame, settings: CollectorSettings) -> None:
        """The frame and the settings must both be in the world whose z = 0 is the table."""
        assert frame.calibration.T_world_camera is not None
        self._camera, self._robot = frame.calibration, settings.robot
        self._corner = np.rint(_BORDER * np.array(frame.depth.shape[::-1])).astype(int)
        (left, top), self._keys = self._corner, 0
        self._view = np.pad(frame.color, ((top, top), (left, left), (0, 0)), constant_values=40)
        self._plan = np.full((len(self._view), len(self._view), 3), 20, np.uint8)
        self._px_a_metre = len(self._plan) / (2 * _PLAN_M)
        self._mark("base", np.zeros(3))
        self._mark("camera", frame.calibration.T_world_camera[:3, 3])
        self._mark("park", np.array(self._robot.park))
        self.draw("workspace", _edges(settings.robot.workspace), _GREEN)
        if settings.reset.by == "robot":
            edges = (edge for area in settings.areas() for edge in _edges(area))
            floors = [edge * (1, 1, 0) for edge in edges]
            self.draw("pile and supply", floors, _BLUE)
        if boxes := settings.robot.keep_out:
            self.draw("keep out", [edge for box in boxes for edge in _edges(box)], _RED)

    @property
    def image(self) -> Array:
        """The image has the view beside the plan, which is from above, with x up and y left."""
        return np.hstack([self._view, self._plan])

    def draw_robot(self, joints: Array, opening: float) -> None:
        """Draw the outline of the spheres that the checks take for the robot."""
        spheres = self._robot.body.spheres(joints, opening)
        seen = apply(self._camera.T_camera_world, spheres.centres)
        ahead = seen[:, 2] > _NEAREST
        sizes = spheres.radii[ahead] * self._camera.fx / seen[ahead, 2]
        _outline(self._view, self._in_view(spheres.centres), sizes)
        _outline(self._plan, self._on_plan(spheres.centres), spheres.radii * self._px_a_metre)
        self.draw("robot", [], _GREY)

    def draw(self, key: str, lines: list[Array], color: Color, width: int = 1) -> None:
        """Draw lines, each of (N, 3) points close together, and add their key to the legend."""
        for image, project in ((self._view, self._in_view), (self._plan, self._on_plan)):
            sixteenths = [np.rint(16 * project(line)).astype(np.int32) for line in lines]
            cv2.polylines(image, sixteenths, False, color, width, cv2.LINE_AA, 4)
        self._keys += 1
        _write(self._view, key, (8, 18 * self._keys), color)

    def _mark(self, name: str, point: Array) -> None:
        x, y = np.rint(self._on_plan(point)).astype(int).tolist()
        cv2.circle(self._plan, (x, y), 3, _GREY, -1)
        _write(self._plan, name, (x + 6, y + 4), _GREY)

    def _in_view(self, points: Array) -> Array:
        seen = apply(self._camera.T_camera_world, points)
        return self._camera.project(seen[seen[:, 2] > _NEAREST]) + self._corner

    def _on_plan(self, points: Array) -> Array:
        return (_PLAN_M - points[..., 1::-1]) * self._px_a_metre


def _write(image: Array, text: str, spot: tuple[int, int], color: Color) -> None:
    cv2.putText(image, text, spot, cv2.FONT_HERSHEY_SIMPLEX, 0.45, color, 1, cv2.LINE_AA)


def _outline(image: Array, centres: Array, radii: Array) -> None:
    shape = np.zeros(image.shape[:2], np.uint8)
    for centre, radius in zip(np.rint(centres).astype(int).tolist(), radii, strict=True):
        cv2.circle(shape, centre, round(radius), 1, -1)
    outlines = cv2.findContours(shape, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.polylines(image, outlines, True, _GREY, 1, cv2.LINE_AA)


def _edges(box: Box) -> list[Array]:
    corners = np.array(list(product(*zip(box.low, box.high, strict=True))))
    return [np.linspace(a, b, 40) for a, b in combinations(corners, 2) if (a != b).sum() == 1]
