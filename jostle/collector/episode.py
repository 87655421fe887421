"""The robot program of one episode. It knows the cell only through its devices."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from jostle.collector.cell.stillness import Stillness
from jostle.collector.cell.table_monitor import TableMonitor
from jostle.collector.execution.homing import is_parked
from jostle.collector.execution.placing import apart
from jostle.collector.execution.skills import Skills
from jostle.collector.perception import Perception
from jostle.collector.pushing.candidates import PushPlan
from jostle.collector.pushing.choose_push import POLICIES
from jostle.collector.pushing.singulation import room_pushes
from jostle.collector.settings import CollectorSettings
from jostle.core.actions import Action, Grasp, Outcome, Push
from jostle.core.arrays import Array, Mask
from jostle.core.episode import Episode
from jostle.core.errors import MotionError
from jostle.core.frame import Frame
from jostle.core.progress import Progress, silent
from jostle.core.segmenter import Segmenter
from jostle.core.sequences import LazySequence
from jostle.core.shape_classes import ShapeClass
from jostle.grasping.attempts import Failure, is_gone
from jostle.grasping.candidates import GraspPlan
from jostle.grasping.planner import GraspPlanner
from jostle.robot.devices import Devices
from jostle.robot.robot_mask import robot_mask
from jostle.robot.scene import Scene


class EpisodeRunner:
    """An episode runner takes a frame after each action: first the pushes, then the grasps."""

    def __init__(
        self,
        devices: Devices,
        segmenter: Segmenter,
        model: str,
        settings: CollectorSettings,
        rng: np.random.Generator,
        stillness: Stillness | None = None,
        table: TableMonitor | None = None,
    ) -> None:
        self._devices, self._model = devices, model
        table = table or TableMonitor()
        self._perception = Perception(devices, segmenter, settings.robot, stillness, table)
        self._settings, self._rng = settings, rng
        self._policy = POLICIES[settings.policy](settings.push_length, rng)
        self._may_go_on: Callable[[], bool] = lambda: True
        self._frames: list[Frame] = []
        self._postures: list[tuple[Array, float]] = []
        """Each frame was taken with these joints and this gap between the fingers."""
        self._actions: list[Action] = []
        self._failures: list[Failure] = []
        self._area = settings.areas()[0] if settings.reset.by == "robot" else None
        grasping = settings.grasping.for_cell(settings.robot.fingers)
        self._planner = GraspPlanner.load(grasping) if settings.grasps else None

    def run(
        self, progress: Progress = silent, may_go_on: Callable[[], bool] = lambda: True
    ) -> None:
        """Act while `may_go_on` is true. After an error, `episode` has what was done."""
        settings, self._may_go_on = self._settings, may_go_on
        total = max(settings.pushes + settings.grasps, 1)
        progress("looking", 0)
        self.begin()
        for _ in range(settings.pushes):
            skills = self._skills(self._perception.scene(self._frames[-1], self._area))
            if not self._push(skills, self._policy.plans(skills.scene, self._pushes)):
                break
            progress("collecting", len(self._actions) / total)
        grasps, pushes = settings.grasps, settings.grasping.room_pushes
        while grasps and may_go_on() and (action := self.try_to_grasp(may_push=pushes > 0)):
            grasps, pushes = grasps - (action.kind == "grasp"), pushes - (action.kind == "push")
            progress("collecting", 1 - grasps / total)
        # The run may end here, and the last action may have lost an object.
        if self._area and self._actions:
            self._perception.scene(self._frames[-1])

    def begin(self) -> None:
        """Take the first frame."""
        if not is_parked(self._devices, self._settings.robot):
            raise MotionError("the arm is not at its parking place")
        self._capture()

    def try_to_grasp(self, part: ShapeClass | None = None, may_push: bool = True) -> Action | None:
        """Make the best feasible grasp or, with none, a push that makes room. None if neither."""
        assert self._planner is not None
        frame = self._perception.averaged(self._frames[-1], self._settings.grasping.exposures)
        skills = self._skills(self._perception.scene(frame, self._area))
        proposal = self._planner.propose(skills.scene, part, self._failures)
        if (plan := skills.first_feasible(proposal.grasps)) and self._may_go_on():
            self._grasp(skills, plan)
            return self._actions[-1]
        plans = room_pushes(skills.scene, self._pushes, self._settings.push_length, self._rng)
        return self._actions[-1] if may_push and self._push(skills, plans) else None

    @property
    def episode(self) -> Episode:
        names = tuple(f"{index:06d}" for index in range(len(self._frames)))
        workspace = self._area or self._settings.robot.workspace
        masks = LazySequence(len(names), self._robot_mask)
        return Episode(tuple(self._frames), names, tuple(self._actions), workspace, masks)

    def _capture(self) -> None:
        """Take a frame, and note the posture in which the robot rests meanwhile."""
        posture = self._devices.arm.joints(), self._devices.gripper.width()
        self._frames.append(self._devices.camera.capture())
        self._postures.append(posture)

    def _robot_mask(self, index: int) -> Mask:
        return robot_mask(self._frames[index], self._settings.robot.body, *self._postures[index])

    @property
    def _pushes(self) -> list[Push]:
        return [action for action in self._actions if isinstance(action, Push)]

    def _skills(self, scene: Scene) -> Skills:
        placer = apart(scene, self._settings.areas()[1]) if self._area else None
        return Skills(self._devices, scene, placer)

    def _push(self, skills: Skills, plans: Iterator[PushPlan]) -> bool:
        plan = skills.first_push(plans)
        if plan is None or not self._may_go_on():
            return False
        began, completed = time.time(), False
        try:
            completed = skills.push(plan)
            self._capture()
        finally:  # After a fault it is recorded too, with no frame after it.
            push = Push(
                before=len(self._actions),
                model=self._model,
                time=began,
                start=tuple(plan.start),
                end=tuple(plan.end),
                completed=completed,
            )
            self._actions.append(push)
        return True

    def _grasp(self, skills: Skills, plan: GraspPlan) -> None:
        """Make a grasp and record it. One that ends in a fault has no frame after it."""
        began, width = time.time(), None
        outcome: Outcome = "fault"
        try:
            ended, width = skills.grasp(plan, self._settings.grasping.probing_force)
            self._capture()
            unseen = ended == "taken" and not is_gone(plan.target.mask, *self._frames[-2:])
            outcome = "unconfirmed" if unseen else ended
        finally:
            _, closing, approach = plan.rotation.T
            grasp = Grasp(
                before=len(self._actions),
                model=self._model,
                time=began,
                position=tuple(plan.position),
                success=outcome == "taken",
                outcome=outcome,
                approach=tuple(approach),
                closing=tuple(closing),
                yaw=np.arctan2(closing[1], closing[0]),
                opening=plan.opening,
                width=width,
                shape=plan.part and plan.part.kind,
                family=plan.family,
                quality=plan.quality,
            )
            self._actions.append(grasp)
        if outcome != "taken":
            self._failures.append(Failure(plan, skills.scene.frame))
