"""A push and a grasp as checked motions. Each starts and ends with the arm parked."""

from dataclasses import dataclass, replace

import numpy as np

from jostle.collector.grasping import GraspPlan
from jostle.collector.pushing import PushPlan
from jostle.collector.scene import Scene
from jostle.core.arrays import Array
from jostle.core.errors import MotionError
from jostle.robot import kinematics
from jostle.robot.devices import Devices
from jostle.robot.motion import Move, plan, plan_all

_ABOVE_PILE = 0.04
_SLOW_APPROACH = 0.02
_NEAR_FINGERS = 0.035
_BACK_OFF = 0.01


@dataclass(frozen=True)
class Skills:
    """`can_` methods check a whole action before any of it is sent. Each move is then checked
    again, from where the arm really is."""

    devices: Devices
    scene: Scene

    def can_push(self, push: PushPlan) -> bool:
        moves = self._push_moves(push)
        return self._is_safe([*moves, *self._leave(moves[-1])])

    def push(self, push: PushPlan) -> bool:
        """False if the arm met too much resistance and turned back early."""
        completed = self._try(self._push_moves(push))
        self._do(self._leave(self._here(0.0)))
        return completed

    def can_grasp(self, grasp: GraspPlan) -> bool:
        reach = self._approach(grasp.position, grasp.yaw, grasp.opening)
        lift, carry, back = self._carry_moves(reach[-1], grasp)
        return self._is_safe([*reach, lift, *carry, *back])

    def grasp(self, grasp: GraspPlan) -> float:
        """Returns the gripper's width over the bin, or 0 if it got no further than the pile."""
        gripper, width = self.devices.gripper, 0.0
        reach = self._approach(grasp.position, grasp.yaw, grasp.opening)
        lift, carry, back = self._carry_moves(reach[-1], grasp)
        gripper.move(grasp.opening)
        if reached := self._try(reach):
            gripper.grasp()
        if reached and self._try([lift]):
            self._do(carry)
            width = gripper.width()
        else:
            back = self._leave(self._here(grasp.opening))
        gripper.move(back[0].opening)
        self._do(back)
        gripper.move(0.0)
        return width

    def _push_moves(self, push: PushPlan) -> list[Move]:
        approach = self._approach(push.start, push.yaw, 0.0)
        stroke = push.end - push.start
        # Backing off keeps the fingers from dragging the object up with them.
        back = push.end - _BACK_OFF * stroke / np.linalg.norm(stroke)
        return [*approach, *(replace(approach[-1], position=end) for end in (push.end, back))]

    def _approach(self, position: Array, yaw: float, opening: float) -> list[Move]:
        """Over the pile, down, and the last of the way slowly."""
        there = Move(position, kinematics.nearest_yaw(position, yaw), opening)
        near = self._clear_above(there)
        return [_at_height(there, self._over_pile), near, replace(there, touching=True)]

    def _leave(self, here: Move) -> list[Move]:
        """Up, slowly at first, and on to the park."""
        clear = self._clear_above(here)
        over = _at_height(here, max(self._over_pile, clear.position[2]))
        return [replace(clear, touching=True), over, self._park(here.opening)]

    def _clear_above(self, move: Move) -> Move:
        """Over the same spot, just above all that is near the fingers. Below it they go slowly."""
        near = self.scene.obstacles.tallest_near(move.position, move.opening / 2 + _NEAR_FINGERS)
        return _at_height(move, max(near, move.position[2]) + _SLOW_APPROACH)

    def _carry_moves(self, grip: Move, grasp: GraspPlan) -> tuple[Move, list[Move], list[Move]]:
        """The slow lift, the way to the bin, and the way back to the park."""
        # The object may swing down until its farthest point hangs under the fingers.
        hanging = np.linalg.norm(grasp.target.points - grip.position, axis=1).max()
        hanging = max(hanging, grip.position[2])
        top = self.scene.obstacles.top
        lift = _at_height(grip, top + max(grip.position[2], 0.02) + 0.005)
        high = _at_height(grip, top + hanging + _ABOVE_PILE)
        spot = np.array(self.scene.robot.drop)
        low = Move(spot, kinematics.nearest_yaw(spot, 0.0), grip.opening)
        low = _at_height(low, max(spot[2], hanging + 0.01))
        over_bin = _at_height(low, high.position[2])
        rise = replace(over_bin, opening=kinematics.WIDEST_OPENING)
        back = [rise, self._park(rise.opening)]
        return replace(lift, touching=True), [high, over_bin, low], back

    @property
    def _over_pile(self) -> float:
        return self.scene.obstacles.top + _ABOVE_PILE

    def _park(self, opening: float) -> Move:
        park = np.array(self.scene.robot.park)
        return Move(park, kinematics.nearest_yaw(park, 0.0), opening)

    def _here(self, opening: float) -> Move:
        joints = self.devices.arm.joints()
        return Move(kinematics.fingertips(joints), kinematics.closing_yaw(joints), opening)

    def _is_safe(self, moves: list[Move]) -> bool:
        try:
            plan_all(self.devices.arm.joints(), moves, self.scene.obstacles, self.scene.robot)
        except MotionError:
            return False
        return True

    def _try(self, moves: list[Move]) -> bool:
        """False if a touching move met too much force. Any other move has hit something unseen."""
        arm, scene = self.devices.arm, self.scene
        for move in moves:
            if not arm.follow(plan(arm.joints(), move, scene.obstacles, scene.robot)):
                if move.touching:
                    return False
                raise MotionError("the arm hit something that the camera did not show, and stopped")
        return True

    def _do(self, moves: list[Move]) -> None:
        if not self._try(moves):
            raise MotionError("the arm met too much force while backing out, and stopped")


def _at_height(move: Move, height: float) -> Move:
    """The same spot at another height, reached without touching anything."""
    return replace(move, position=np.append(move.position[:2], height), touching=False)
