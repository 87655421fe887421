"""The robot program of one episode. It knows the cell only through its devices."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from jostle.collector.grasping.attempts import Failure, is_gone
from jostle.collector.grasping.candidates import GraspPlan
from jostle.collector.grasping.planner import GraspPlanner
from jostle.collector.making_room import room_pushes
from jostle.collector.policies import POLICIES
from jostle.collector.pushing import PushPlan
from jostle.collector.scene import observe
from jostle.collector.settings import CollectorSettings
from jostle.collector.skills import Skills
from jostle.core.actions import Action, Grasp, Outcome, Push
from jostle.core.episode import Episode
from jostle.core.errors import MotionError
from jostle.core.frame import Frame
from jostle.core.progress import Progress, silent
from jostle.core.segmenter import Segmenter
from jostle.core.shape_classes import ShapeClass
from jostle.robot import kinematics
from jostle.robot.devices import Devices
from jostle.vision.depth_alignment import denoised

_PLANS_TRIED = 60


class EpisodeRunner:
    """Look, act, move out of view, look again: first the pushes, then the grasps."""

    def __init__(
        self,
        devices: Devices,
        segmenter: Segmenter,
        model: str,
        settings: CollectorSettings,
        rng: np.random.Generator,
    ) -> None:
        self._devices, self._segmenter, self._model = devices, segmenter, model
        self._settings, self._rng = settings, rng
        self._policy = POLICIES[settings.policy](settings.push_length, rng)
        self._frames: list[Frame] = []
        self._actions: list[Action] = []
        self._failures: list[Failure] = []
        settings.grasping.gripper.check_is_franka_hand()
        self._planner = GraspPlanner.load(settings.grasping) if settings.grasps else None

    def run(self, progress: Progress = silent) -> None:
        """After a `MotionError` the arm is at rest and `episode` holds the frames so far."""
        settings = self._settings
        total = max(settings.pushes + settings.grasps, 1)
        try:
            self.begin()
            for _ in range(settings.pushes):
                skills = self._look(self._frames[-1])
                if not self._push(skills, self._policy.plans(skills.scene, self._pushes)):
                    break
                progress("collecting", len(self._actions) / total)
            grasps, pushes = settings.grasps, settings.grasping.room_pushes
            while grasps and (action := self.try_to_grasp(may_push=pushes > 0)):
                grasps, pushes = grasps - (action.kind == "grasp"), pushes - (action.kind == "push")
                progress("collecting", 1 - grasps / total)
        finally:
            self._devices.arm.stop()

    def begin(self) -> None:
        """Take the first frame."""
        here = kinematics.fingertips(self._devices.arm.joints())
        if not np.linalg.norm(here - self._settings.robot.park) < 0.01:
            raise MotionError("the arm is not at its parking place")
        self._frames.append(self._devices.camera.capture())

    def try_to_grasp(self, part: ShapeClass | None = None, may_push: bool = True) -> Action | None:
        """Make the best feasible grasp or, with none, a push that makes room. None if neither."""
        assert self._planner is not None
        frame, grasping = self._frames[-1], self._settings.grasping
        exposures = [frame.depth, *self._devices.camera.exposures(grasping.exposures - 1)]
        skills = self._look(replace(frame, depth=denoised(exposures)))
        proposal = self._planner.propose(skills.scene, part, self._failures)
        if plan := skills.first_feasible(proposal.grasps):
            self._grasp(skills, plan)
            return self._actions[-1]
        plans = room_pushes(skills.scene, self._pushes, self._settings.push_length, self._rng)
        return self._actions[-1] if may_push and self._push(skills, plans) else None

    @property
    def episode(self) -> Episode:
        names = tuple(f"{index:06d}" for index in range(len(self._frames)))
        workspace = self._settings.robot.workspace
        return Episode(tuple(self._frames), names, tuple(self._actions), workspace)

    @property
    def _pushes(self) -> list[Push]:
        return [action for action in self._actions if isinstance(action, Push)]

    def _look(self, frame: Frame) -> Skills:
        scene = observe(frame, self._devices, self._segmenter, self._settings.robot)
        return Skills(self._devices, scene)

    def _push(self, skills: Skills, plans: Iterator[PushPlan]) -> bool:
        plan = next(filter(skills.can_push, islice(plans, _PLANS_TRIED)), None)
        if plan is None:
            return False
        began = time.time()
        completed = skills.push(plan)
        self._frames.append(self._devices.camera.capture())
        self._actions.append(
            Push(
                before=len(self._actions),
                model=self._model,
                time=began,
                start=tuple(plan.start),
                end=tuple(plan.end),
                completed=completed,
            )
        )
        return True

    def _grasp(self, skills: Skills, plan: GraspPlan) -> None:
        """An attempt that ends in a fault is recorded too, with no frame after it."""
        began, width = time.time(), None
        outcome: Outcome = "fault"
        try:
            ended, width = skills.grasp(plan, self._settings.grasping.probing_force)
            self._frames.append(self._devices.camera.capture())
            unseen = ended == "taken" and not is_gone(plan.target.mask, *self._frames[-2:])
            outcome = "unconfirmed" if unseen else ended
        finally:
            _, closing, approach = plan.rotation.T
            self._actions.append(
                Grasp(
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
            )
        if outcome != "taken":
            self._failures.append(Failure(plan, skills.scene.frame))
