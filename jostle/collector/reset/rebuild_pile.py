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
"""A reset tries this many times to move objects between the pile and the supply."""


class Reset:
    """A reset first saves what is nearly lost, then restocks the pile, and then gathers it."""

    def __init__(
        self, perception: Perception, settings: CollectorSettings, rng: np.random.Generator
    ) -> None:
        self._perception, self._devices, self._settings = perception, perception.devices, settings
        self._planner = GraspPlanner.load(settings.grasping.for_cell(settings.robot.fingers))
        self._rng = rng
        self._area, self._supply = settings.areas()
        reset = settings.reset
        self._wanted = int(rng.integers(reset.least_objects, reset.most_objects + 1))
        self._moves_left, self._spreads_left, self._rescues_left = _MAX_MOVED, 2, 3
        self._may_go_on: Callable[[], bool] = lambda: True
        self._max_in_pile = self._wanted - 1
        """The pile has at most this many objects, by what was put there. Masks overcount, since
        what is covered is cut in two. So every pile gets at least one object from the supply."""
        self._pushes: list[PushPlan] = []
        self._failures: list[Failure] = []

    def run(
        self, progress: Progress = silent, may_go_on: Callable[[], bool] = lambda: True
    ) -> None:
        """Build a pile, from the park and back. `may_go_on` is asked before each action."""
        max_actions, self._may_go_on = self._settings.reset.most_actions, may_go_on
        for done in range(max_actions):
            progress("building a pile", done / max_actions)
            pile = PileArrangement(self._observe())
            steps = self._recount, self._pull_in, self._restock, self._gather
            if not any(may_go_on() and step(pile) for step in steps):
                return

    def _observe(self) -> Scene:
        """Take a scene. What leads out of the image gets time to leave, or to prove still."""
        scene = self._perception.scene(self._devices.camera.capture(), self._area)
        if scene.is_intruded and self._perception.stillness:
            self._perception.stillness.wait(self._may_go_on)
            scene = self._perception.scene(self._devices.camera.capture(), self._area)
        return scene

    def _recount(self, pile: PileArrangement) -> bool:
        """Spread out a pile that seems too small, since a tight one may look like fewer objects."""
        scene, min_objects = replace(pile.scene, area=None), self._settings.reset.fewest_objects
        if (seen := len(scene.targets)) >= min_objects:
            return False
        self._spreads_left -= 1
        pushes = room_pushes(pile.scene, (), self._settings.push_length, self._rng)
        if self._spreads_left >= 0 and self._push(pile.scene, pushes):
            return True
        raise SceneError(f"too few objects are left in reach: {seen} seen, {min_objects} needed")

    def _pull_in(self, pile: PileArrangement) -> bool:
        """Bring what sticks out of either area to the pile, before it is lost."""
        whole, kept = replace(pile.scene, area=None), self._settings.kept_area
        leaving = [target for target in whole.targets if whole.sticks_out(target, kept)]
        if not self._rescues_left or not leaving:
            return False
        self._rescues_left -= 1
        pushes = pile.pushes(leaving, self._pushes, self._rng)
        return self._move(whole, leaving, self._onto(pile)) or self._push(pile.scene, pushes)

    def _restock(self, pile: PileArrangement) -> bool:
        scene, supply = pile.scene, replace(pile.scene, area=self._supply)
        settings = self._settings.reset
        self._max_in_pile = min(len(scene.targets), self._max_in_pile)
        too_many = len(scene.targets) > settings.most_objects + 1
        if not self._moves_left or self._max_in_pile >= self._wanted:
            return False
        if too_many and self._moves_left > _MAX_MOVED - 2:
            moved = self._move(scene, scene.targets, placing.apart(scene, self._supply))
        else:
            moved = self._move(supply, supply.targets, self._onto(pile))
            pushes = pile.pushes(supply.targets, self._pushes, self._rng)
            moved = moved or self._push(scene, pushes)
            self._max_in_pile += 1
        self._moves_left = self._moves_left - 1 if moved else 0
        return moved

    def _gather(self, pile: PileArrangement) -> bool:
        scene, strays = pile.scene, pile.strays
        pushes = pile.pushes(strays, self._pushes, self._rng)
        return self._push(scene, pushes) or self._move(scene, strays, self._onto(pile))

    def _onto(self, pile: PileArrangement) -> placing.Placer:
        stacks = self._rng.random() < self._settings.reset.stacking
        return placing.onto(pile.scene, self._area, pile.goal, 0.5 if stacks else 2.5)

    def _push(self, scene: Scene, pushes: Iterator[PushPlan]) -> bool:
        skills = Skills(self._devices, scene)
        if (push := skills.first_push(pushes)) is None or not self._may_go_on():
            return False
        self._pushes.append(push)
        skills.push(push)
        return True

    def _move(self, scene: Scene, targets: Sequence[Target], placer: placing.Placer) -> bool:
        """Move one of the targets, chosen by chance so that the easiest is not taken every time."""
        if not targets or not self._may_go_on():
            return False
        grasping = self._settings.grasping
        frame = self._perception.averaged(scene.frame, grasping.exposures)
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
