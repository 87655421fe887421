"""A simulated Franka Panda, moved by its joint motors alone."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pybullet_data

from jostle.core.arrays import Array
from jostle.robot.devices import Trajectory
from jostle.robot.hand import WIDEST_OPENING
from jostle.sim.world import World, pybullet

_JOINTS = list(range(7))
FINGERS = [9, 10]
_TORQUES = [87.0] * 4 + [12.0] * 3
_GRIP_FORCE = 70.0
"""The Franka Hand's continuous force is this many newtons."""
_FINGER_SPEED = 0.05
_FORCE_LAG_S = 1 / 30
_SQUEEZE_SPEED = 0.5
_SQUEEZING_PACE = 1 / 240, 100
"""Without this time step and these solver iterations, a light object shoots out of a full grip."""
_SKIN = 0.001
"""PyBullet's fingers collide this far outside their meshes, so they are held as much apart."""
_PAD_STIFFNESS = 1e5
"""This is in N/m. At the URDF's 3e4, the full grip sinks a finger through a thin wall."""
_PAD_TWIST_M = 0.005
"""A pad has this torque for each newton of friction. The URDF's 0.1 m would hold any lever."""


class SimArm:
    def __init__(self, world: World, joints: Array, base_height: float = 0.0) -> None:
        self._world = world
        urdf = Path(pybullet_data.getDataPath(), "franka_panda", "panda.urdf")
        self.body = world.add_urdf(urdf, fixed=True)
        world.place(self.body, world.position(self.body) + np.array([0, 0, base_height]))
        self.put(joints)
        self.during_move: Callable[[], None] = lambda: None
        """This is called now and then during a move."""

    def put(self, joints: Array) -> None:
        """Put the arm in a posture at once, to set a scene up."""
        for joint, angle in zip(_JOINTS, joints, strict=True):
            self._world.bullet.resetJointState(self.body, joint, angle)
        self.stop()

    def set_limits(self, lower: Array, upper: Array) -> None:
        """Move the joints' stops. PyBullet's model has the Panda's, and an FR3 turns farther."""
        for joint, low, high in zip(_JOINTS, lower, upper, strict=True):
            self._world.bullet.changeDynamics(
                self.body, joint, jointLowerLimit=low, jointUpperLimit=high
            )

    def joints(self) -> Array:
        states = self._world.bullet.getJointStates(self.body, _JOINTS)
        return np.array([state[0] for state in states])

    def follow(self, trajectory: Trajectory) -> bool:
        period, self._stopped = self._world.time_step, False
        times = np.arange(period, trajectory.times[-1] + 0.08, period)
        targets = np.column_stack(
            [np.interp(times, trajectory.times, angles) for angles in trajectory.joints.T]
        )
        force = self._outside_force()
        limit = max(trajectory.force_limit, 1.1 * float(np.linalg.norm(force)))
        for step, target in enumerate(targets, start=1):
            if step % 100 == 0:
                self.during_move()
                time.sleep(0)  # Or a thread that would stop it may never get Python's lock.
            self._command(target)
            self._world.step()
            # Filtered as a real arm's estimate is, so that the spike of a first touch passes.
            force += period / _FORCE_LAG_S * (self._outside_force() - force)
            if self._stopped or np.linalg.norm(force) > limit:
                self.stop()
                return False
        return True

    def stop(self) -> None:
        self._stopped = True
        self._command(self.joints())

    def recover(self) -> None:
        """Do nothing, since a simulated arm has no reflexes of its own."""

    def set_pace(self, time_step: float, solver_iterations: int) -> None:
        """Set the world's pace. PyBullet keeps a motor's torque limit as an impulse for each step,
        so in longer steps the arm would sink unless it were commanded again."""
        self._world.set_pace(time_step, solver_iterations)
        self._command(self._target)

    def _command(self, joints: Array) -> None:
        self._target = joints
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
    def __init__(self, world: World, arm: SimArm) -> None:
        self._world, self._arm, self._body = world, arm, (body := arm.body)
        self._usual_pace = world.time_step, world.solver_iterations
        left, right = FINGERS
        gear = world.bullet.createConstraint(
            body, left, body, right, pybullet.JOINT_GEAR, (1, 0, 0), (0, 0, 0), (0, 0, 0)
        )
        world.bullet.changeConstraint(gear, gearRatio=-1, erp=0.1, maxForce=100)
        for finger in FINGERS:
            world.bullet.changeDynamics(
                body,
                finger,
                spinningFriction=_PAD_TWIST_M,
                contactStiffness=_PAD_STIFFNESS,
                contactDamping=0.02 * _PAD_STIFFNESS,
                frictionAnchor=0,  # With it, stale contacts can glue an object to one finger.
                jointLowerLimit=0,
                jointUpperLimit=WIDEST_OPENING / 2 + _SKIN,
            )
        self.move(0.0)

    def width(self) -> float:
        states = self._world.bullet.getJointStates(self._body, FINGERS)
        return max(sum(state[0] - _SKIN for state in states), 0.0)

    def put(self, width: float) -> None:
        """Put the fingers at a width at once, to set a scene up."""
        for finger in FINGERS:
            self._world.bullet.resetJointState(self._body, finger, width / 2 + _SKIN)

    def move(self, width: float) -> None:
        self.squeezing = False
        self._drive(width, 2 * _FINGER_SPEED)
        self._arm.set_pace(*self._usual_pace)

    def grasp(self) -> None:
        self.squeezing = True
        self._drive(0.0, _FINGER_SPEED)
        self._arm.set_pace(*_SQUEEZING_PACE)
        # A stalled motor gains force only in step with the speed that it lacks, in each of the
        # solver's iterations. At closing speed it would reach a tenth of its limit.
        self._world.bullet.setJointMotorControlArray(
            self._body,
            FINGERS,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=[-_SQUEEZE_SPEED] * 2,
            forces=[_GRIP_FORCE] * 2,
        )
        self._world.step(round(0.15 / self._world.time_step))

    def _drive(self, width: float, speed: float) -> None:
        for finger in FINGERS:
            self._world.bullet.setJointMotorControl2(
                self._body,
                finger,
                pybullet.POSITION_CONTROL,
                targetPosition=width / 2 + _SKIN,
                force=_GRIP_FORCE,
                maxVelocity=speed / 2,
            )
        for _ in range(40):
            before = self.width()
            self._world.step(round(0.05 / self._world.time_step))
            if abs(self.width() - before) < 2e-4:
                return
