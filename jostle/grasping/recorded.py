"""`jostle grasp`: shapes and grasps for a frame that comes with no arm, and perhaps no pose."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.core.errors import MotionError
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmenter
from jostle.core.shape_classes import ShapeClass
from jostle.core.transforms import apply
from jostle.grasping.candidates import GraspPlan
from jostle.grasping.drawing import draw_grasps
from jostle.grasping.objects import ObjectPart
from jostle.grasping.planner import GraspPlanner, Proposal
from jostle.robot.heightmap import Heightmap
from jostle.robot.scene import Scene
from jostle.robot.settings import RobotSettings
from jostle.vision.depth_filters import denoised
from jostle.vision.masks import area_scale
from jostle.vision.on_table import OnTable
from jostle.vision.points import resize_frame
from jostle.vision.table import TALLEST_PILE, find_table, missing_support, with_table

MAX_GRASPS = 50
_MARGIN = 0.1
_FARTHEST = 0.8
"""Objects count up to this many metres from their middle, along the table."""


@dataclass(frozen=True, eq=False)
class FrameGrasps:
    frame: Frame
    """The frame's world is the table's frame, if there is a table."""
    proposal: Proposal

    def as_json(self) -> dict[str, Any]:
        """Return the shapes and grasps, with their poses in the camera's frame."""

        def in_camera(T_world_thing: Array) -> Any:
            return (self.frame.calibration.T_camera_world @ T_world_thing).tolist()

        found = self.proposal
        parts = [(each.label, part) for each in found.objects for part in each.parts]
        shapes = [(label, part) for label, part in parts if part.fit.is_good]
        numbers: dict[ObjectPart | None, int] = {part: i for i, (_, part) in enumerate(shapes)}
        return {
            "shapes": [
                {
                    "class": part.kind,
                    "object": label,
                    "T_camera_shape": in_camera(part.fit.shape.T_world_shape),
                    "size": asdict(part.fit.shape.solid),
                    "fit_error": part.fit.error,
                }
                for label, part in shapes
            ],
            "grasps": [
                {
                    "T_camera_grasp": in_camera(grasp.T_world_grasp),
                    "width": grasp.opening,
                    "quality": grasp.quality,
                    "family": grasp.family,
                    "object": grasp.target.label,
                    "shape": numbers.get(grasp.part),
                }
                for grasp in _selection(found.grasps)
            ],
            "reason": found.reason,
        }

    def picture(self) -> Array:
        parts = [part for each in self.proposal.objects for part in each.parts]
        return draw_grasps(self.frame, parts, self.proposal.grasps)


def find_grasps(
    frame: Frame,
    segmenter: Segmenter,
    planner: GraspPlanner,
    robot: RobotSettings,
    part: ShapeClass | None = None,
) -> FrameGrasps:
    """Find grasps, checking the hand against the frame. No arm is checked, since none is known."""
    frame = with_table(frame.checked())
    frame = resize_frame(frame, min(2 / area_scale(frame.depth.shape), 1) ** 0.5)
    # The fit is to the raw depth: in smoothed depth, the top of a pile may pass for a table.
    doubt = missing_support(frame, table := find_table(frame))
    frame = replace(frame, depth=denoised([frame.depth]))

    def nothing(reason: str) -> FrameGrasps:
        return FrameGrasps(frame, Proposal([], [], reason))

    if doubt or table is None:
        return nothing(doubt or "the depth shows no table")
    labels = OnTable(segmenter).segment(frame).labels
    spots = table.points(frame)[(labels > 0) & (frame.depth > 0), :2].clip(-_FARTHEST, _FARTHEST)
    if not len(spots):
        return nothing("no object is seen on the table")
    low, high = np.quantile(spots, (0.002, 0.998), axis=0) + np.array([[-_MARGIN], [_MARGIN]])
    workspace = Box(low=(*low, 0.0), high=(*high, TALLEST_PILE))
    # The paper's rankings want the arm's base: the world's origin or, failing that, the camera.
    camera = frame.calibration
    origin = np.zeros(3) if camera.T_world_camera is None else camera.T_camera_world[:3, 3]
    base = apply(table.T_table_camera, origin)
    frame = replace(frame, calibration=replace(camera, T_world_camera=table.T_table_camera))
    robot = robot.model_copy(update={"workspace": workspace, "table_height": 0.0, "keep_out": ()})
    try:
        heightmap = Heightmap(frame, None, 0.0, robot, cropped=True)
    except MotionError:
        return nothing("there is next to no depth around the objects")
    scene = Scene(frame, labels, heightmap, robot, live=False)
    return FrameGrasps(frame, planner.propose(scene, part, base=base))


def _selection(grasps: list[GraspPlan]) -> list[GraspPlan]:
    """Keep, in their order, the best grasp of each object, and the best of all up to the limit."""
    firsts = set({grasp.target: grasp for grasp in reversed(grasps)}.values())
    others = [grasp for grasp in grasps if grasp not in firsts][: max(MAX_GRASPS - len(firsts), 0)]
    kept = firsts.union(others)
    return [grasp for grasp in grasps if grasp in kept]
