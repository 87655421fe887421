"""A simulated Franka Panda, moved by its joint motors alone."""

from pathlib import Path

import numpy as np
import pybullet_data

from jostle.core.arrays import Array
from jostle.robot.devices import Trajectory
from jostle.sim.world import World, pybullet

_JOINTS = list(range(7))
FINGERS = [9, 10]
_TORQUES = [87.0] * 4 + [12.0] * 3
_GRIP_FORCE = 70.0
"""Newtons: the Franka Hand's continuous force."""
_FINGER_SPEED = 0.05


class SimArm:
    def __init__(self, world: World, joints: Array) -> None:
        self._world = world
        self.body = world.add_urdf(
            Path(pybullet_data.getDataPath(), "franka_panda", "panda.urdf"), fixed=True
        )
        for joint, angle in zip(_JOINTS, joints, strict=True):
            world.bullet.resetJointState(self.body, joint, angle)
        self.stop()

    def joints(self) -> Array:
        return np.array(
            [state[0] for state in self._world.bullet.getJointStates(self.body, _JOINTS)]
        )

    def follow(self, trajectory: Trajectory) -> bool:
        period = self._world.time_step
        times = np.arange(period, trajectory.times[-1] + 0.08, period)
        targets = np.column_stack(
            [np.interp(times, trajectory.times, angles) for angles in trajectory.joints.T]
        )
        force = np.zeros(3)
        for target in targets:
            self._command(target)
            self._world.step()
            # Filtered as a real arm's estimate is, so that the spike of a first touch passes.
            force += 0.25 * (self._outside_force() - force)
            if np.linalg.norm(force) > trajectory.force_limit:
                self.stop()
                return False
        return True

    def stop(self) -> None:
        self._command(self.joints())

    def _command(self, joints: Array) -> None:
        self._world.bullet.setJointMotorControlArray(
            self.body,
            _JOINTS,
            pybullet.POSITION_CONTROL,
            targetPositions=joints.tolist(),
            forces=_TORQUES,
            positionGains=[0.6] * 7,
        )

    def _outside_force(self) -> Array:
        total = np.zeros(3)
        for contact in self._world.bullet.getContactPoints(self.body):
            for size, direction in ((9, 7), (10, 11), (12, 13)):  # The normal and both frictions.
                total += np.multiply(contact[size], contact[direction])
        return total


class SimGripper:
    def __init__(self, world: World, body: int) -> None:
        self._world, self._body = world, body
        left, right = FINGERS
        gear = world.bullet.createConstraint(
            body, left, body, right, pybullet.JOINT_GEAR, (1, 0, 0), (0, 0, 0), (0, 0, 0)
        )
        world.bullet.changeConstraint(gear, gearRatio=-1, erp=0.1, maxForce=100)
        self.move(0.0)

    def width(self) -> float:
        return sum(state[0] for state in self._world.bullet.getJointStates(self._body, FINGERS))

    def move(self, width: float) -> None:
        self._drive(width, 2 * _FINGER_SPEED)

    def grasp(self) -> None:
        self._drive(0.0, _FINGER_SPEED)

    def _drive(self, width: float, speed: float) -> None:
        for finger in FINGERS:
            self._world.bullet.setJointMotorControl2(
                self._body,
                finger,
                pybullet.POSITION_CONTROL,
                targetPosition=width / 2,
                force=_GRIP_FORCE,
                maxVelocity=speed / 2,
            )
        for _ in range(40):
            before = self.width()
            self._world.step(round(0.05 / self._world.time_step))
            if abs(self.width() - before) < 2e-4:
                return
