"""A push and a grasp as checked motions. Each starts and ends with the arm parked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jostle.collector.grasping.candidates import GraspPlan
from jostle.collector.pushing import PushPlan
from jostle.collector.scene import Scene
from jostle.core.actions import Outcome
from jostle.core.arrays import Array
from jostle.core.errors import MotionError
from jostle.robot import kinematics
from jostle.robot.body import placed_hands
from jostle.robot.devices import Devices
from jostle.robot.motion import Move, plan, plan_all

_ABOVE_PILE = 0.04
_SLOW_APPROACH = 0.02
_NEAR_FINGERS = 0.035
_BACK_OFF = 0.01
_HALF_HAND = 0.11
_LONGEST_GUESS = 0.25
"""How far what an object touches is allowed for, in case it is a part of the object."""
_BASE_RADIUS = 0.16
_BATCH = 40
_MOST_PATHS = 60
_EMPTY_WIDTH = 0.0005
_HOOKED_WIDTH = 0.002
_HOOKED = "something stays on the fingers, so the arm has stopped"
_MOST_SHAKES = 3
_LEAST_BITE = 0.004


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

    def first_feasible(self, grasps: Sequence[GraspPlan]) -> GraspPlan | None:
        """The first whose whole path passes the checks: approach, lift, place and the way back."""
        paths = 0
        for first in range(0, len(grasps), _BATCH):
            some = grasps[first : first + _BATCH]
            positions = np.array([grasp.position for grasp in some])
            joints = kinematics.joints_for(positions, np.array([grasp.rotation for grasp in some]))
            for grasp, reached in zip(some, kinematics.within_limits(joints), strict=True):
                if reached:
                    reach = self._approach(Move(grasp.position, grasp.rotation, grasp.opening))
                    lift, carry, back = self._carry_moves(reach[-1], grasp)
                    if self._is_safe([*reach, *lift, *carry, *back]):
                        return grasp
                    if (paths := paths + 1) == _MOST_PATHS:
                        return None
        return None

    def grasp(self, grasp: GraspPlan, probing_force: float) -> tuple[Outcome, float]:
        """How it went, as far as the arm can tell, and the gripper's width over the bin."""
        gripper = self.devices.gripper
        *reach, grip = self._approach(Move(grasp.position, grasp.rotation, grasp.opening))
        gripper.move(grasp.opening)
        if not self._try([*reach, replace(grip, force_limit=probing_force)]):
            grip = self._here(grasp.opening)
        lift, carry, back = self._carry_moves(grip, grasp)
        # A finger that met the object's hidden side may have got far enough all the same.
        short = np.linalg.norm(grip.position - grasp.position)
        if short and (short > grasp.bite - _LEAST_BITE or not self._is_safe(lift + carry + back)):
            return self._give_up("blocked", grasp.opening)
        gripper.grasp()
        if gripper.width() < _EMPTY_WIDTH:
            return self._give_up("empty", grasp.opening)
        if not self._try(lift):
            return self._give_up("stuck", grasp.opening)
        self._do(carry)
        width = gripper.width()
        self._let_go(carry[-1], *back)
        return "taken" if width >= _EMPTY_WIDTH else "dropped", width

    def _give_up(self, outcome: Outcome, opening: float) -> tuple[Outcome, float]:
        self.devices.gripper.move(opening)
        *away, park = self._leave(self._here(opening))
        self._do(away)
        if not self._closes_on_nothing():
            raise MotionError(_HOOKED)
        self._do([park])
        return outcome, 0.0

    def _let_go(self, drop: Move, rise: Move, park: Move) -> None:
        for shakes in range(_MOST_SHAKES + 1):
            self.devices.gripper.move(rise.opening)
            self._do([replace(drop, opening=rise.opening), rise] if shakes else [rise])
            if self._closes_on_nothing():
                return self._do([park])
        raise MotionError(_HOOKED)

    def _closes_on_nothing(self) -> bool:
        """A handle can stay on a finger, and no path allows for that. Closing the fingers tells."""
        self.devices.gripper.move(0.0)
        return self.devices.gripper.width() < _HOOKED_WIDTH

    def _push_moves(self, push: PushPlan) -> list[Move]:
        approach = self._approach(_from_above(push.start, push.yaw, 0.0))
        stroke = push.end - push.start
        # Backing off keeps the fingers from dragging the object up with them.
        back = push.end - _BACK_OFF * stroke / np.linalg.norm(stroke)
        return [*approach, *(replace(approach[-1], position=end) for end in (push.end, back))]

    def _approach(self, there: Move) -> list[Move]:
        """Over the pile, down, and the last of the way slowly, along the hand's own axis."""
        near = self._clear_of(there)
        return [self._over_pile(near), near, replace(there, touching=True)]

    def _leave(self, here: Move) -> list[Move]:
        """Back along the hand's axis, slowly; then up, and on to the park."""
        clear = self._clear_of(here)
        return [replace(clear, touching=True), self._over_pile(clear), self._park(here.opening)]

    def _clear_of(self, move: Move) -> Move:
        """Drawn back until the fingers are above all that is near. Closer in, they go slowly."""
        spots = move.position - np.arange(0.02, 0.3, 0.005)[:, None] * move.rotation[:, 2]
        hands = placed_hands(spots, move.rotation[None], np.array([move.opening]))
        fingers = hands.centres[:, hands.fingers]
        for spot, lowest in zip(spots, fingers[..., 2].min(axis=1), strict=True):
            near = self.scene.obstacles.tallest_near(spot, move.opening / 2 + _NEAR_FINGERS)
            if lowest >= near + _SLOW_APPROACH:
                break
        return replace(move, position=spot, touching=False)

    def _over_pile(self, move: Move) -> Move:
        """High enough for the hand to turn any way that it leans."""
        lean = np.linalg.norm(move.rotation[:2, 2])
        height = self.scene.obstacles.top + _ABOVE_PILE + 0.7 * _HALF_HAND * lean
        return _at_height(move, max(height, move.position[2]))

    def _carry_moves(
        self, grip: Move, grasp: GraspPlan
    ) -> tuple[list[Move], list[Move], list[Move]]:
        """The slow lift, the way to the bin, and the way back to the park."""
        obstacles, target = self.scene.obstacles, grasp.target
        # The object may swing down until its farthest point hangs under the fingers.
        own, joined = (
            np.linalg.norm(points - grip.position, axis=1).max(initial=grip.position[2])
            for points in (target.points, target.neighbours)
        )
        hanging = max(own, min(joined, _LONGEST_GUESS))
        near = obstacles.tallest_near(grip.position, grip.opening / 2 + _NEAR_FINGERS)
        sag = grip.opening / 2 * abs(grip.rotation[2, 1])
        out = _at_height(grip, max(near + _SLOW_APPROACH + sag, grip.position[2] + 0.02))
        others = self.scene.tallest_but(target.shadow)
        clear = _at_height(grip, max(others + grip.position[2] + 0.005, out.position[2]))
        spot = np.array(self.scene.robot.drop)
        # The way to the bin may pass things outside the workspace, and the bin has walls.
        way = np.linspace(grip.position, spot, 12) * (1, 1, 0)
        outside = [*way[~self.scene.robot.workspace.contains(way)], spot]
        *passed, bin_top = (obstacles.tallest_near(point, hanging) for point in outside)
        above = max(others, bin_top, *passed) + hanging + _ABOVE_PILE
        high = self._over_pile(_at_height(grip, max(above, clear.position[2])))
        over_bin = _at_height(_from_above(spot, 0.0, grip.opening), high.position[2])
        low = _at_height(over_bin, max(spot[2], bin_top + hanging + 0.01))
        rise = replace(over_bin, opening=kinematics.WIDEST_OPENING)
        lift = [replace(out, touching=True), replace(clear, slow=True)]
        return (
            lift,
            [high, *_round_the_base(high, over_bin, hanging), over_bin, low],
            [rise, self._park(0.0)],
        )

    def _park(self, opening: float) -> Move:
        return _from_above(np.array(self.scene.robot.park), 0.0, opening)

    def _here(self, opening: float) -> Move:
        T_world_grasp = kinematics.link_poses(self.devices.arm.joints())[-1]
        return Move(T_world_grasp[:3, 3], T_world_grasp[:3, :3], opening)

    def _is_safe(self, moves: list[Move]) -> bool:
        try:
            plan_all(self.devices.arm.joints(), moves, self.scene.obstacles, self.scene.robot)
        except MotionError:
            return False
        return True

    def _try(self, moves: list[Move]) -> bool:
        """False if a slow move met too much force. Any other move has hit something unseen."""
        arm, scene = self.devices.arm, self.scene
        for move in moves:
            if not arm.follow(plan(arm.joints(), move, scene.obstacles, scene.robot)):
                if move.touching or move.slow:
                    return False
                raise MotionError("the arm hit something that the camera did not show, and stopped")
        return True

    def _do(self, moves: list[Move]) -> None:
        if not self._try(moves):
            raise MotionError("the arm met too much force while backing out, and stopped")


def _round_the_base(start: Move, end: Move, reach: float) -> list[Move]:
    """A stop on the arc between two moves, if the straight way would swing a load into the arm."""
    line = np.linspace(start.position[:2], end.position[:2], 21)
    radii = np.linalg.norm(line, axis=1)
    if radii.min() > min(reach + _BASE_RADIUS, radii[0] - 0.01, radii[-1] - 0.01):
        return []
    bisector = line[0] / radii[0] + line[-1] / radii[-1]
    spot = bisector / np.linalg.norm(bisector) * max(radii[0], radii[-1])
    return [_from_above(np.append(spot, end.position[2]), 0.0, end.opening)]


def _from_above(position: Array, yaw: float, opening: float) -> Move:
    return Move(position, kinematics.pointing_down(kinematics.nearest_yaw(position, yaw)), opening)


def _at_height(move: Move, height: float) -> Move:
    """The same spot at another height, reached without touching anything."""
    return replace(move, position=np.append(move.position[:2], height), touching=False)
