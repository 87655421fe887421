"""Drivers whose devices are the simulator's, so that all that is done for a real cell can run."""

import os
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.errors import Collision
from jostle.core.transforms import transform
from jostle.robot.drivers import ArmDriver, CameraDriver
from jostle.robot.settings import RobotSettings
from jostle.sim import prints
from jostle.sim.cell import add_objects, simulated_cell
from jostle.sim.piles import arrange
from jostle.sim.settings import SimSettings

ENTRY_POINTS = {
    "jostle.arms": {"twin": "tests.drivers.twin:TwinArm"},
    "jostle.cameras": {"twin": "tests.drivers.twin:TwinCamera"},
}
SIM = SimSettings(camera_position=(0.9, -0.02, 0.8), camera_target=(0.52, -0.02, 0))
_cells = []


class TwinArm(ArmDriver):
    log: Path
    """Gets a line for each motion."""
    objects: int = 0
    board: bool = False
    joints: tuple[float, ...] | None = None
    knock: float = 0
    """Degrees by which the camera is turned about the vertical, after `knock_after` motions."""
    knock_after: int = 0
    fault: Literal["collides", "dies"] | None = None
    """At each move."""

    @property
    def name(self):
        return str(self.log.parent.name)

    @contextmanager
    def open(self, robot):
        robot, rng, motions = robot.over_table(), np.random.default_rng(1), []

        def stock(world, scratch):
            bodies = add_objects(world, SIM, self.objects, rng, scratch)
            if bodies:
                arrange(world, bodies, np.array([0.5, 0.08]), 0.15, rng)
            return bodies

        def knock_if_due():
            if len(motions) == self.knock_after:
                turn = Rotation.from_euler("z", self.knock, degrees=True).as_matrix()
                pose = cell.camera.T_world_camera
                cell.camera.T_world_camera = transform(turn @ pose[:3, :3], pose[:3, 3])

        def logged(call):
            def logging(*given):
                with self.log.open("a") as log:
                    print(call.__name__, file=log)
                motions.append(call)
                knock_if_due()
                if self.fault == "dies" and call.__name__ == "follow":
                    os._exit(1)
                if self.fault and call.__name__ == "follow":
                    raise Collision("the arm has had a reflex")
                return call(*given)

            return logging

        with simulated_cell(SIM, robot, rng, stock) as cell:
            if self.board:
                prints.hold_board(cell, robot.body, rng)
            if self.joints:
                cell.arm.put(np.array(self.joints))
            knock_if_due()
            cell.arm.follow = logged(cell.arm.follow)
            cell.gripper.move, cell.gripper.grasp = map(
                logged, (cell.gripper.move, cell.gripper.grasp)
            )
            _cells.append(cell)
            yield cell.arm, cell.gripper
        _cells.pop()


class _Lens:
    """It looks into whichever cell the arm has opened, or else into an empty one."""

    def __init__(self, depth_error):
        self._gain = 1 + depth_error

    def capture(self):
        frame = self._true_frame()
        self._camera = frame.calibration
        return replace(frame, depth=self._misread(frame.depth))

    def _misread(self, depth):
        return self._camera.depth_from_units(self._camera.depth_to_units(self._gain * depth))

    def _true_frame(self):
        if _cells:
            return prints.without_pose(_cells[-1].camera).capture()
        with simulated_cell(SIM, RobotSettings(), np.random.default_rng(), lambda *_: []) as cell:
            return prints.without_pose(cell.camera).capture()

    def exposures(self, count):
        return [self._misread(depth) for depth in _cells[-1].camera.exposures(count)]

    def reconnect(self):
        pass


class TwinCamera(CameraDriver):
    serial: str = "1"
    depth_error: float = 0
    """The share by which its depth is too long."""

    @property
    def name(self):
        return self.serial

    @contextmanager
    def open(self):
        yield _Lens(self.depth_error)
