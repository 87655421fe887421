"""The robot program of one episode. It knows the cell only through its devices."""

import time
from itertools import islice

import numpy as np

from jostle.collector.grasping import grasp_plans, took_object
from jostle.collector.policies import POLICIES
from jostle.collector.scene import observe
from jostle.collector.settings import CollectorSettings
from jostle.collector.skills import Skills
from jostle.core.actions import Action, Grasp, Push
from jostle.core.episode import Episode
from jostle.core.errors import MotionError
from jostle.core.frame import Frame
from jostle.core.progress import Progress, silent
from jostle.core.segmenter import Segmenter
from jostle.robot import kinematics
from jostle.robot.devices import Devices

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
        self._settings = settings
        self._policy = POLICIES[settings.policy](settings.push_length, rng)
        self._frames: list[Frame] = []
        self._actions: list[Action] = []

    def run(self, progress: Progress = silent) -> None:
        """After a `MotionError` the arm is at rest and `episode` holds the frames so far."""
        settings = self._settings
        total = max(settings.pushes + settings.grasps, 1)
        try:
            here = kinematics.fingertips(self._devices.arm.joints())
            if not np.linalg.norm(here - settings.robot.park) < 0.01:
                raise MotionError("the arm is not at its parking place")
            self._frames.append(self._devices.camera.capture())
            for act, count in ((self._push, settings.pushes), (self._grasp, settings.grasps)):
                for _ in range(count):
                    scene = observe(
                        self._frames[-1], self._devices, self._segmenter, settings.robot
                    )
                    if not act(Skills(self._devices, scene)):
                        break
                    progress("collecting", len(self._actions) / total)
        finally:
            self._devices.arm.stop()

    @property
    def episode(self) -> Episode:
        names = tuple(f"{index:06d}" for index in range(len(self._frames)))
        workspace = self._settings.robot.workspace
        return Episode(tuple(self._frames), names, tuple(self._actions), workspace)

    def _push(self, skills: Skills) -> bool:
        earlier = [action for action in self._actions if isinstance(action, Push)]
        plans = self._policy.plans(skills.scene, earlier)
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

    def _grasp(self, skills: Skills) -> bool:
        earlier = [action for action in self._actions if isinstance(action, Grasp)]
        plans = grasp_plans(skills.scene, earlier)
        plan = next(filter(skills.can_grasp, islice(plans, _PLANS_TRIED)), None)
        if plan is None:
            return False
        began = time.time()
        width = skills.grasp(plan)
        self._frames.append(self._devices.camera.capture())
        self._actions.append(
            Grasp(
                before=len(self._actions),
                model=self._model,
                time=began,
                position=tuple(plan.position),
                yaw=plan.yaw,
                width=width,
                success=took_object(width, plan.target.mask, *self._frames[-2:]),
            )
        )
        return True
