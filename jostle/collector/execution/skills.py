"""A push and a grasp as checked motions. Each starts and ends with the arm parked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from jostle.collector.cell.table_monitor import MAX_TRIES
from jostle.collector.execution.paths import Paths, Transfer, at_height
from jostle.collector.execution.placing import Placer
from jostle.collector.pushing.candidates import PushPlan
from jostle.core.actions import Outcome
from jostle.core.errors import Collision, MotionError
from jostle.grasping.candidates import GraspPlan
from jostle.robot.devices import Devices, Trajectory
from jostle.robot.motion import Move, plan, plan_all
from jostle.robot.scene import Scene, Target

HOOKED_WIDTH = 0.002
HOOKED = "something stays on the fingers, so the arm has stopped"
_BATCH = 40
_MAX_PATHS = 60
_EMPTY_WIDTH = 0.0005
_MAX_SHAKES = 3
_MIN_BITE = 0.004
_SETTING_DOWN_FORCE = 15.0
_MARGIN = 0.015
"""A plan keeps this many metres from a confining workspace's walls. The way back starts from where
the arm really is, so its error counts twice."""


@dataclass(frozen=True)
class Skills:
    """A whole action is checked with a margin before any of it is sent. Each move is then checked
    again without, from where the arm really is."""

    devices: Devices
    scene: Scene
    placer: Placer | None = None
    """The placer says where grasped objects are set down. With none, they go to the bin."""

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.scene)

    def first_push(self, pushes: Iterator[PushPlan]) -> PushPlan | None:
        """Return the first push that passes the checks."""
        some = islice(pushes, _MAX_PATHS)
        return next((p for p in some if self.is_safe(self.moves_of_push(p), _MARGIN)), None)

    def moves_of_push(self, push: PushPlan) -> list[Move]:
        moves = self.paths.push(push)
        return [*moves, *self.paths.leave(moves[-1])]

    def moves_of_grasp(self, grasp: GraspPlan) -> list[Move] | None:
        """Return all the moves of a grasp, or None unless they pass the checks."""
        reach = self.paths.approach(Move(grasp.position, grasp.rotation, grasp.opening))
        transfer = self._transfer(reach, reach[-1], grasp, _MARGIN)
        return reach + transfer.moves if transfer else None

    def push(self, push: PushPlan) -> bool:
        """Make a push. Return False if the arm met too much resistance and turned back early."""
        completed = self.attempt(self.paths.push(push))
        self._tried(push.target)
        self.do(self.paths.leave(self.here(0.0)))
        return completed

    def first_feasible(self, grasps: Sequence[GraspPlan]) -> GraspPlan | None:
        """Return the first grasp whose approach, lift, placing and way back all pass the checks."""
        workspace, body, paths = self.scene.robot.workspace, self.scene.robot.body, 0
        grasps = [grasp for grasp in grasps if workspace.contains(grasp.position, 0.002)]
        things = {grasp.target for grasp in grasps}
        fixed = {each for each in things if self.scene.failed_tries(each.mask) >= MAX_TRIES}
        grasps = [grasp for grasp in grasps if grasp.target not in fixed]
        for first in range(0, len(grasps), _BATCH):
            some = grasps[first : first + _BATCH]
            positions = np.array([grasp.position for grasp in some])
            rotations = np.array([grasp.rotation for grasp in some])
            for grasp, reached in zip(some, body.reaches(positions, rotations), strict=True):
                if reached and (self.placer is None or self.placer.spots(grasp.target)):
                    if self.moves_of_grasp(grasp):
                        return grasp
                    if (paths := paths + 1) == _MAX_PATHS:
                        return None
        return None

    def grasp(self, grasp: GraspPlan, probing_force: float) -> tuple[Outcome, float]:
        """Make a grasp. Return its outcome as the arm can tell it, and the width before release."""
        gripper = self.devices.gripper
        *reach, grip = self.paths.approach(Move(grasp.position, grasp.rotation, grasp.opening))
        gripper.move(grasp.opening)
        if not self.attempt([*reach, replace(grip, force_limit=probing_force)]):
            grip = self.here(grasp.opening)
        # A finger that met the object's hidden side may have got far enough all the same.
        short = np.linalg.norm(grip.position - grasp.position)
        transfer = self._transfer([], grip, grasp, _MARGIN)
        transfer = transfer or self._transfer([], grip, grasp, _MARGIN / 2)
        if transfer is None or (short and short > grasp.bite - _MIN_BITE):
            return self._give_up("blocked", grasp.opening)
        gripper.grasp()
        if gripper.width() < _EMPTY_WIDTH:
            return self._give_up("empty", grasp.opening)
        if not self.attempt(transfer.lift):
            self._tried(self.scene.target(grasp.target.mask))
            return self._give_up("stuck", grasp.opening)
        self.do(transfer.across)
        width = gripper.width()
        if transfer.lower:
            self._set_down(transfer)
        else:
            self._let_go(transfer.across[-1], *transfer.back)
        return "taken" if width >= _EMPTY_WIDTH else "dropped", width

    def here(self, opening: float) -> Move:
        T_world_grasp = self.scene.robot.body.pose(self.devices.arm.joints())
        return Move(T_world_grasp[:3, 3], T_world_grasp[:3, :3], opening)

    def is_safe(self, moves: list[Move], margin: float = 0.0) -> bool:
        robot = self.scene.robot.with_margin(margin)
        try:
            plan_all(self.devices.arm.joints(), moves, self.scene.heightmap, robot)
        except MotionError:
            return False
        return True

    def attempt(self, moves: list[Move]) -> bool:
        """Make moves. Return False if a slow one met too much force; a fast one raises for that."""
        for move in moves:
            if not self.devices.arm.follow(self._from_here(move)):
                if move.touching or move.slow:
                    return False
                raise Collision("the arm hit something that the camera did not show, and stopped")
        return True

    def do(self, moves: list[Move]) -> None:
        if not self.attempt(moves):
            raise Collision("the arm met too much force while backing out, and stopped")

    def closes_on_nothing(self) -> bool:
        """Close the fingers to find a handle that has stayed on one, which no path allows for."""
        self.devices.gripper.move(0.0)
        return self.devices.gripper.width() < HOOKED_WIDTH

    def _from_here(self, move: Move) -> Trajectory:
        """Plan from where the arm is. If that fails, a slow move may use half of the clearance."""
        joints, heightmap, robot = self.devices.arm.joints(), self.scene.heightmap, self.scene.robot
        try:
            return plan(joints, move, heightmap, robot)
        except MotionError:
            closer = {"clearance": robot.clearance / 2, "free_speed": robot.contact_speed}
            return plan(joints, move, heightmap, robot.model_copy(update=closer))

    def _transfer(
        self, reach: list[Move], grip: Move, grasp: GraspPlan, margin: float
    ) -> Transfer | None:
        """Return the best way to be rid of the object that passes the checks, after `reach`."""
        if self.placer is None:
            ways: Iterator[Transfer | None] = iter([self.paths.to_bin(grip, grasp)])
        else:
            spots = self.placer.spots(grasp.target) if self.is_safe(reach, margin) else []
            ways = (self.paths.to_spot(grip, grasp, spot, _SETTING_DOWN_FORCE) for spot in spots)
        return next((way for way in ways if way and self.is_safe(reach + way.moves, margin)), None)

    def _tried(self, target: Target | None) -> None:
        if target and self.scene.history:
            self.scene.history.tried(target, self.scene.frame)

    def _give_up(self, outcome: Outcome, opening: float) -> tuple[Outcome, float]:
        self.devices.gripper.move(opening)
        self._come_away(self.paths.leave(self.here(opening)))
        return outcome, 0.0

    def _set_down(self, transfer: Transfer) -> None:
        self.attempt(transfer.lower)
        (*back, park), opening = transfer.back, transfer.back[0].opening
        short = self.here(opening).position - transfer.lower[-1].position
        self.devices.gripper.move(opening)
        clear, above = (replace(move, position=move.position + short) for move in back)
        if not self.scene.robot.workspace.contains(clear.position):
            clear = replace(clear, touching=False, slow=True)
        # A hand that stopped well short may have no room to rise by as much as was planned.
        lower = at_height(above, max(clear.position[2], back[1].position[2]))
        ways = [clear, above, park], [clear, lower, park]
        self._come_away(next(filter(self.is_safe, ways), ways[0]))

    def _come_away(self, moves: list[Move]) -> None:
        self.do(moves[:-1])
        if not self.closes_on_nothing():
            raise MotionError(HOOKED)
        self.do(moves[-1:])

    def _let_go(self, drop: Move, rise: Move, park: Move) -> None:
        for shakes in range(_MAX_SHAKES + 1):
            self.devices.gripper.move(rise.opening)
            self.do([replace(drop, opening=rise.opening), rise] if shakes else [rise])
            if self.closes_on_nothing():
                return self.do([park])
        raise MotionError(HOOKED)
