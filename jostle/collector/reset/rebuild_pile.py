"""Build the next pile with the robot's own pushes and grasps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from jostle.collector.execution import placing
from jostle.collector.execution.skills import Skills
from jostle.collector.perception import Perception
from jostle.collector.pushing.candidates import PushPlan
from jostle.collector.pushing.singulation import room_pushes
from jostle.collector.reset.gathering import PileArrangement
from jostle.collector.settings import CollectorSettings
from jostle.core.errors import SceneError
from jostle.core.progress import Progress, silent
from jostle.grasping.attempts import Failure
from jostle.grasping.planner import GraspPlanner
from jostle.robot.scene import Scene, Target

_MAX_MOVED = 6
"""Tries, in one reset, to move objects between the pile and the supply."""


class Reset:
    """What is near to being lost comes first; then the number of objects; then their touching."""

    def __init__(
        self, perception: Perception, settings: CollectorSettings, rng: np.random.Generator
    ) -> None:
        self._perception, self._devices, self._settings = perception, perception.devices, settings
        self._planner = GraspPlanner.load(settings.grasping.for_cell(settings.robot.fingers))
        self._rng = rng
        self._area, self._supply = settings.areas()
        self._wanted = int(
            rng.integers(settings.reset.least_objects, settings.reset.most_objects + 1)
        )
        self._moves_left, self._spreads_left, self._rescues_left = _MAX_MOVED, 2, 3
        self._may_go_on: Callable[[], bool] = lambda: True
        self._at_most = self._wanted - 1
        """In the pile, by what was put there. Masks overcount it: what is covered is cut in two. So
        every pile gets at least one object from the supply."""
        self._pushes: list[PushPlan] = []
        self._failures: list[Failure] = []

    def run(
        self, progress: Progress = silent, may_go_on: Callable[[], bool] = lambda: True
    ) -> None:
        """The arm starts and ends parked. `may_go_on` is asked before each action."""
        most, self._may_go_on = self._settings.reset.most_actions, may_go_on
        for done in range(most):
            progress("building a pile", done / most)
            layout = PileArrangement(self._look())
            steps = self._recount, self._pull_in, self._restock, self._gather
            if not any(may_go_on() and step(layout) for step in steps):
                return

    def _look(self) -> Scene:
        """What leads out of the image is given time to leave, or to prove that it is an object."""
        scene = self._perception.scene(self._devices.camera.capture(), self._area)
        if scene.is_intruded and self._perception.stillness:
            self._perception.stillness.wait(self._may_go_on)
            scene = self._perception.scene(self._devices.camera.capture(), self._area)
        return scene

    def _recount(self, layout: PileArrangement) -> bool:
        """A tight pile may look like fewer objects than it is, so it is spread out first."""
        scene, fewest = replace(layout.scene, area=None), self._settings.reset.fewest_objects
        if (seen := len(scene.targets)) >= fewest:
            return False
        self._spreads_left -= 1
        pushes = room_pushes(layout.scene, (), self._settings.push_length, self._rng)
        if self._spreads_left >= 0 and self._push(layout.scene, pushes):
            return True
        raise SceneError(f"too few objects are left in reach: {seen} seen, {fewest} needed")

    def _pull_in(self, layout: PileArrangement) -> bool:
        """Before it is lost. The supply's too, which are brought to the pile."""
        whole, kept = replace(layout.scene, area=None), self._settings.kept_area
        leaving = [target for target in whole.targets if whole.sticks_out(target, kept)]
        if not self._rescues_left or not leaving:
            return False
        self._rescues_left -= 1
        pushes = layout.pushes(leaving, self._pushes, self._rng)
        return self._move(whole, leaving, self._onto(layout)) or self._push(layout.scene, pushes)

    def _restock(self, layout: PileArrangement) -> bool:
        scene, supply = layout.scene, replace(layout.scene, area=self._supply)
        settings = self._settings.reset
        self._at_most = min(len(scene.targets), self._at_most)
        too_many = len(scene.targets) > settings.most_objects + 1
        if not self._moves_left or self._at_most >= self._wanted:
            return False
        if too_many and self._moves_left > _MAX_MOVED - 2:
            moved = self._move(scene, scene.targets, placing.apart(scene, self._supply))
        else:
            moved = self._move(supply, supply.targets, self._onto(layout))
            moved = moved or self._push(
                scene, layout.pushes(supply.targets, self._pushes, self._rng)
            )
            self._at_most += 1
        self._moves_left = self._moves_left - 1 if moved else 0
        return moved

    def _gather(self, layout: PileArrangement) -> bool:
        strays = layout.strays
        pushes = layout.pushes(strays, self._pushes, self._rng)
        return self._push(layout.scene, pushes) or self._move(
            layout.scene, strays, self._onto(layout)
        )

    def _onto(self, layout: PileArrangement) -> placing.Placer:
        stacks = self._rng.random() < self._settings.reset.stacking
        return placing.onto(layout.scene, self._area, layout.goal, 0.5 if stacks else 2.5)

    def _push(self, scene: Scene, pushes: Iterator[PushPlan]) -> bool:
        skills = Skills(self._devices, scene)
        if (push := skills.first_push(pushes)) is None or not self._may_go_on():
            return False
        self._pushes.append(push)
        skills.push(push)
        return True

    def _move(self, scene: Scene, targets: Sequence[Target], placer: placing.Placer) -> bool:
        """Any of the targets, by chance, so that the easiest is not taken every time."""
        if not targets or not self._may_go_on():
            return False
        grasping = self._settings.grasping
        frame = self._perception.steadied(scene.frame, grasping.exposures)
        scene = self._perception.scene(frame, scene.area, scene.detections)
        labels = {int(scene.detections[target.mask][0]) for target in targets}
        proposal = self._planner.propose(scene, failures=self._failures, labels=labels)
        luck = {each: self._rng.uniform(0.2, 1) for each in proposal.objects}
        grasps = sorted(proposal.grasps, key=lambda grasp: -grasp.quality * luck[grasp.target])
        skills = Skills(self._devices, scene, placer)
        if (grasp := skills.first_feasible(grasps)) is None or not self._may_go_on():
            return False
        if skills.grasp(grasp, grasping.probing_force)[0] != "taken":
            self._failures.append(Failure(grasp, scene.frame))
        return True
