import threading
import time
from contextlib import suppress

import franky
import numpy as np
from franky import Measure

from jostle.core.arrays import Array
from jostle.core.errors import JostleError, MotionError
from jostle.drivers.franka.link import Link
from jostle.drivers.franka.waypoints import PERIOD_S, waypoints
from jostle.robot.devices import Trajectory
from jostle.robot.settings import RobotSettings

_POLL_S, _SETTLING_S = 0.01, 2.0
_AT_REST, _ARRIVED = 0.004, 0.01
"""A joint is at rest below this many radians a second, and has arrived within this many radians."""
_STIFFNESS = [3000.0] * 3 + [2500.0] * 2 + [2000.0] * 2
"""This is Franka's default stiffness. The arm keeps whatever the last program set."""
_REFLEX_MARGIN_N, _FORCE_NOISE_N = 15.0, 3.0
_LEVERS = np.array([0.85] * 4 + [0.45, 0.4, 0.3])
"""Each joint's reflex is set for the force on a lever of this many metres."""
_MOVING = franky.RelativeDynamicsFactor(1.0, 0.4, 0.05)
_BRAKING = franky.RelativeDynamicsFactor(1.0, 0.7, 0.1)
"""These factors are shares of the arm's top speed, acceleration and jerk."""


class FrankaArm:
    def __init__(self, link: Link, robot: RobotSettings) -> None:
        self._link, self._model = link, robot.over_table().body.model
        self._reflex_force = robot.force_limit + _REFLEX_MARGIN_N
        self._following, self._must_stop = threading.Lock(), threading.Event()
        self._is_closed = False

    def joints(self) -> Array:
        return np.array(self._link.unlocked_state().q)

    def follow(self, trajectory: Trajectory) -> bool:
        link = self._link
        with self._following:
            self._must_stop.clear()
            state = link.ready_state()
            trajectory.check(np.array(state.q))
            motion, met_force = self._motion(trajectory), threading.Event()
            force_now = float(np.linalg.norm(state.O_F_ext_hat_K[:3]))
            limit = max(trajectory.force_limit, force_now + _FORCE_NOISE_N)
            motion.add_reaction(_braking_at(limit, met_force))
            with link.translating():
                force = self._reflex_force
                link.robot.set_joint_impedance(_STIFFNESS)
                link.robot.set_collision_behavior(force * _LEVERS, force * np.repeat([1, 0.6], 3))
            if self._must_stop.is_set() or self._is_closed:
                return False
            self._run(motion)
            is_short = np.abs(self._settled().q - trajectory.joints[-1]).max() > _ARRIVED
            if self._must_stop.is_set() or met_force.wait(_SETTLING_S if is_short else _POLL_S):
                return False
        if is_short:
            raise MotionError("the arm did not reach the end of its path")
        return True

    def stop(self) -> None:
        self._must_stop.set()
        while not self._following.acquire(timeout=_POLL_S):
            self._must_stop.set()
        self._following.release()

    def recover(self) -> None:
        """Clear a reflex. One that came while the arm stood still is raised, not cleared unseen."""
        link = self._link
        if link.state().robot_mode == franky.RobotMode.Reflex and link.may_recover:
            with link.translating():
                link.robot.recover_from_errors()
        link.may_recover = False
        link.ready_state()

    def close(self) -> None:
        self._is_closed = True
        self.stop()

    def _motion(self, trajectory: Trajectory) -> franky.JointWaypointMotion:
        positions, velocities = waypoints(trajectory)
        if not (np.abs(velocities) < self._model.top_speeds(positions)).all():
            raise MotionError("the path passes a limit of a joint's place or speed")
        period = franky.Duration(round(1000 * PERIOD_S))
        stops = [
            franky.JointWaypoint(franky.JointState(position, velocity), minimum_time=period)
            for position, velocity in zip(positions[1:], velocities[1:], strict=True)
        ]
        return franky.JointWaypointMotion(stops, _MOVING)

    def _run(self, motion: franky.JointWaypointMotion) -> None:
        """Run a motion. Nothing, not even Ctrl-C, lets this return while the motion goes on."""
        link = self._link  # Not its robot: a traceback that kept that would keep the connection.
        try:
            link.start(motion)
            with link.translating():
                while not self._must_stop.is_set():
                    if link.robot.join_motion(_POLL_S):
                        return
        except JostleError:
            link.state()  # A lost connection or a stop may first show as a reflex.
            raise
        finally:
            # A stop that overtakes the start of the motion does nothing, so it is repeated.
            while link.robot.is_in_control:
                with suppress(franky.CommandException, franky.NetworkException):
                    link.robot.stop()
                time.sleep(_POLL_S)
        try:
            with link.translating():
                link.robot.join_motion()
        except MotionError as error:
            if "preempted" not in str(error):
                raise

    def _settled(self) -> franky.RobotState:
        deadline = time.monotonic() + _SETTLING_S
        while True:
            state = self._link.ready_state()
            if np.abs(state.dq).max() < _AT_REST or time.monotonic() > deadline:
                return state
            time.sleep(_POLL_S)


def _braking_at(force: float, happened: threading.Event) -> franky.JointPositionReaction:
    """Return a reaction that brakes in franky's own 1 kHz loop. Python only hears of it."""
    x, y, z = Measure.FORCE_X, Measure.FORCE_Y, Measure.FORCE_Z
    too_much = x * x + y * y + z * z > force**2
    reaction = franky.JointPositionReaction(too_much, franky.JointStopMotion(_BRAKING))
    reaction.register_callback(lambda *_: happened.set())
    return reaction
