"""Another arm for Jostle: a gantry with three slides and a wrist. Its motors are only numbers, so
put your controller's calls where they change."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.transforms import transform
from jostle.robot.devices import Trajectory
from jostle.robot.drivers import ArmDriver
from jostle.robot.motion import posture_of, to_park
from jostle.robot.settings import RobotSettings

_DOWN = Rotation.from_euler("x", np.pi)


class Model:
    """Its joints are x, y and z, and the hand's turn about each."""

    def hand_pose(self, joints: np.ndarray) -> np.ndarray:
        turn = Rotation.from_euler("xyz", joints[..., 3:]) * _DOWN
        return transform(turn.as_matrix(), joints[..., :3])

    def joints_for(self, positions: np.ndarray, rotations: np.ndarray) -> np.ndarray:
        return np.hstack(
            [positions, (Rotation.from_matrix(rotations) * _DOWN.inv()).as_euler("xyz")]
        )

    def top_speeds(self, joints: np.ndarray) -> np.ndarray:
        return np.where(np.abs(joints) < (1, 1, 1, 1.2, 1.2, 3), 1.0, 0)

    def link_spheres(self, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column that the hand hangs from."""
        wrist = (self.hand_pose(joints) @ (0, 0, -0.18, 1))[..., None, :3]
        return wrist + np.arange(0, 0.5, 0.05)[:, None] * (0, 0, 1), np.full(10, 0.06)

    def base_spheres(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((0, 3)), np.zeros(0)


MODEL = Model()


class Motors:
    """Both the `Arm` and the `Gripper`."""

    def __init__(self, joints: np.ndarray) -> None:
        self._joints, self._width, self._stopped = joints, 0.0, threading.Event()

    def joints(self) -> np.ndarray:
        return self._joints

    def follow(self, trajectory: Trajectory) -> bool:
        self._stopped.clear()
        for joints, seconds in zip(trajectory.joints[1:], np.diff(trajectory.times), strict=True):
            if self._stopped.wait(seconds):  # A real one also stops at `trajectory.force_limit`.
                return False
            self._joints = joints
        return True

    def stop(self) -> None:
        self._stopped.set()

    def recover(self) -> None:
        """It has no reflexes."""

    def width(self) -> float:
        return self._width

    def move(self, width: float) -> None:
        self._width = width

    def grasp(self) -> None:
        self._width = 0.0


class Gantry(ArmDriver):
    """Its fields are the keys under `collector.arm`."""

    port: str

    @property
    def name(self) -> str:
        return self.port

    @contextmanager
    def open(self, robot: RobotSettings) -> Iterator[tuple[Motors, Motors]]:
        robot = robot.over_table()
        motors = Motors(posture_of(to_park(robot), robot.body))
        try:
            yield motors, motors
        finally:
            motors.stop()
