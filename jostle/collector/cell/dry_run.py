"""`--dry-run`: plan a push and a grasp from a live frame, and draw them. Nothing moves."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jostle.collector.cell.claim import claimed
from jostle.collector.cell.opening import open_cell
from jostle.collector.cell.picture import CellPicture
from jostle.collector.execution.placing import apart
from jostle.collector.execution.skills import Skills
from jostle.collector.perception import Perception
from jostle.collector.pushing.choose_push import POLICIES
from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import Array
from jostle.core.errors import UserStop
from jostle.core.segmenter import Segmenter
from jostle.grasping.planner import GraspPlanner
from jostle.robot.deadlines import Stopwatch
from jostle.robot.devices import Devices, Trajectory
from jostle.robot.motion import is_at, plan_all, posture_of, to_park
from jostle.vision.drawing import draw_labels

_COLORS = {"push": (255, 230, 0), "grasp": (255, 110, 255)}


@dataclass(frozen=True, eq=False)
class _ParkedArm:
    """This `Arm` never moves, and gives the plans a posture to start from."""

    posture: Array

    def joints(self) -> Array:
        return self.posture

    def follow(self, trajectory: Trajectory) -> bool:
        raise UserStop("a dry run moves nothing")

    def stop(self) -> None: ...

    def recover(self) -> None: ...


@contextmanager
def motionless_cell(settings: CollectorSettings) -> Iterator[Devices]:
    """Open the cell, with every motion of the arm and the fingers refused."""
    rng = np.random.default_rng(settings.seed)
    with (
        claimed(settings.cell_name, "robot-0"),
        tempfile.TemporaryDirectory() as scratch,
        open_cell(settings, 0, Path(scratch), rng, lambda: True, Stopwatch()) as cell,
    ):
        cell.devices.camera.reconnect()
        yield cell.devices


def dry_run(given: CollectorSettings, segmenter: Segmenter) -> tuple[list[str], Array]:
    """Return what the robot would do, in words and as a picture."""
    settings, rng = given.over_table(), np.random.default_rng(given.seed)
    robot, (area, supply) = settings.robot, settings.areas()
    resets, body = settings.reset.by == "robot", robot.body
    planner = GraspPlanner.load(settings.grasping.for_cell(robot.fingers))
    with motionless_cell(given) as devices:
        perception = Perception(devices, segmenter, robot)
        frame = perception.averaged(devices.camera.capture(), settings.grasping.exposures)
        scene = perception.scene(frame, area if resets else None)
        joints, opening = devices.arm.joints(), devices.gripper.width()
    park = posture_of(to_park(robot), body)
    placer = apart(scene, supply) if resets else None
    skills = Skills(replace(devices, arm=_ParkedArm(park)), scene, placer)
    push = skills.first_push(POLICIES[settings.policy](settings.push_length, rng).plans(scene, []))
    proposal = planner.propose(scene)
    grasp = skills.first_feasible(proposal.grasps)

    labeled = replace(frame, color=draw_labels(frame.color, scene.detections))
    picture = CellPicture(labeled, settings)
    picture.draw_robot(joints, opening)
    lines = [f"It sees {len(scene.targets)} objects to act on."]
    if not is_at(joints, to_park(robot), body):
        lines.append("The arm is not parked. A run would go there first; these plans start there.")
    if scene.is_intruded:
        lines.append(
            "Something reaches in from outside the image, and the plans keep away from it."
        )
    for name, moves, why_none in (
        ("push", push and skills.moves_of_push(push), None),
        ("grasp", grasp and skills.moves_of_grasp(grasp), proposal.reason),
    ):
        if not moves:
            lines.append(f"No {name}: {why_none or 'none passes the motion checks'}.")
            continue
        ways = plan_all(park, moves, scene.heightmap, robot)
        picture.draw(name, [body.tips(way.joints) for way in ways], _COLORS[name], 2)
        x, y, z = next(move.position for move in moves if move.touching)
        seconds = sum(way.times[-1] for way in ways)
        place = f"{x:.3f}, {y:.3f}, {z + given.robot.table_height:.3f}"
        lines.append(f"It would {name} from ({place}): {len(ways)} moves, {seconds:.0f} s.")
    return lines, picture.image
