"""The simulated cell's devices, with the faults that real ones have."""

import threading
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.errors import ArmLost, CameraError, Collision, MotionError, UserStop
from jostle.core.frame import Frame
from jostle.core.transforms import transform
from jostle.robot.devices import Devices, Trajectory
from jostle.sim.cell import SimCell
from jostle.sim.panda import FINGERS
from jostle.sim.settings import Fault, SimSettings
from jostle.sim.world import pybullet

_KNOCK = transform(Rotation.from_euler("y", 1.5, degrees=True).as_matrix(), (0, 0, 0))
_OPENINGS_STUCK = 2
_RARITY = {"arm": 1, "camera": 8, "object": 30}
"""The arm makes about this many moves to each frame, and to each grasp."""


class FaultInjector:
    """Each fault lasts as a real one would: until the robot program does what clears it."""

    def __init__(self, cell: SimCell, settings: SimSettings, rng: np.random.Generator) -> None:
        self.cell, self._settings, self._rng = cell, settings, rng
        self.due: set[Fault] = set()
        """These faults strike at their next chance."""
        self.devices = Devices(_Arm(self), _Gripper(self), _Camera(self))

    def strikes(self, *faults: Fault) -> Fault | None:
        for fault in faults:
            chance = self._settings.fault_chance * _RARITY[fault.partition("_")[0]]
            is_enabled = fault in self._settings.faults
            if fault in self.due or (is_enabled and self._rng.random() < chance):
                self.due.discard(fault)
                return fault
        return None


class _Camera:
    def __init__(self, injector: FaultInjector) -> None:
        self._injector, self._camera = injector, injector.cell.camera
        self._fault: Fault | None = None
        self._last: Frame | None = None
        self._reconnected = threading.Event()
        self.exposures = self._camera.exposures

    def capture(self) -> Frame:
        if self._injector.strikes("camera_moves"):
            self._camera.T_world_camera = self._camera.T_world_camera @ _KNOCK
        self._fault = self._fault or self._injector.strikes(
            "camera_hangs", "camera_disconnects", "camera_repeats", "camera_dark"
        )
        if (fault := self._fault) == "camera_hangs":
            self._reconnected.wait()
        if fault in ("camera_hangs", "camera_disconnects"):
            raise CameraError("the camera is disconnected")
        if fault != "camera_repeats" or self._last is None:
            self._last = self._camera.capture()
        if fault == "camera_dark":
            return replace(self._last, color=self._last.color // 40)
        return self._last

    def reconnect(self) -> None:
        self._reconnected.set()
        self._fault, self._reconnected = None, threading.Event()


class _Arm:
    def __init__(self, injector: FaultInjector) -> None:
        self._injector, self._cell = injector, injector.cell
        self._error: Exception | None = None
        self.joints, self.stop = self._cell.arm.joints, self._cell.arm.stop

    def follow(self, trajectory: Trajectory) -> bool:
        injector, cell = self._injector, self._cell
        if self._error:
            raise self._error
        if injector.strikes("arm_refuses"):
            raise MotionError("the arm refused a motion")
        if injector.strikes("arm_hangs"):
            threading.Event().wait()
        if cell.gripper.squeezing and self._drops(trajectory):
            cell.gripper.move(cell.gripper.width() + 0.03)
            cell.world.settle(cell.objects, 1.0)
            cell.gripper.grasp()
        if fault := injector.strikes("arm_collides", "arm_disconnects", "arm_stopped"):
            half = len(trajectory.times) // 2 + 1
            joints, times = trajectory.joints[:half], trajectory.times[:half]
            trajectory = replace(trajectory, joints=joints, times=times)
            self._error = {
                "arm_collides": Collision("the arm reported a collision"),
                "arm_disconnects": ArmLost("the connection to the arm is lost"),
                "arm_stopped": UserStop("the arm's stop button was pressed"),
            }[fault]
        arrived = cell.arm.follow(trajectory)
        cell.at_rest()
        if self._error:
            raise self._error
        return arrived

    def recover(self) -> None:
        if not isinstance(self._error, Collision | None):
            raise self._error
        self._error = None

    def _drops(self, trajectory: Trajectory) -> bool:
        """Return whether the load drops, as it may when the arm swings aside, clear of the pile."""
        swings = np.ptp(trajectory.joints[:, 0]) > 0.05
        return bool(swings and self._injector.strikes("object_drops"))


class _Gripper:
    def __init__(self, injector: FaultInjector) -> None:
        self._injector, self._cell = injector, injector.cell
        self._glue: int | None = None
        self._openings = 0
        self.width = self._cell.gripper.width

    def move(self, width: float) -> None:
        cell = self._cell
        if cell.gripper.squeezing and self._glue is None:
            held = [o for o in cell.objects if cell.world.gap(o, cell.arm.body, 0.01) < 0.001]
            if held and self._injector.strikes("object_sticks"):
                self._glue, self._openings = self._glued(held[0]), 0
        elif self._glue is not None and width > self.width():
            self._openings += 1
            if self._openings == _OPENINGS_STUCK:
                cell.world.bullet.removeConstraint(self._glue)
                self._glue = None
        cell.gripper.move(width)
        cell.at_rest()

    def grasp(self) -> None:
        self._cell.gripper.grasp()
        self._cell.at_rest()

    def _glued(self, body: int) -> int:
        world, arm = self._cell.world, self._cell.arm.body
        position, quaternion = world.bullet.getLinkState(arm, FINGERS[0])[:2]
        finger = Rotation.from_quat(quaternion).inv()
        offset = finger.apply(world.position(body) - position).tolist()
        turn = (finger * Rotation.from_quat(world.quaternion(body))).as_quat().tolist()
        joint = (pybullet.JOINT_FIXED, (0, 0, 0), offset, (0, 0, 0), turn)
        return int(world.bullet.createConstraint(arm, FINGERS[0], body, -1, *joint))
