"""Plan grasps on a frame, with no arm."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmenter
from jostle.core.shape_classes import shape_class
from jostle.grasping.planner import GraspPlanner
from jostle.grasping.recorded import find_grasps
from jostle.robot.settings import RobotSettings
from jostle.storage.models.loading import load_segmenter
from jostle.vision.checks.frames import check_frames
from jostle.vision.table import with_table
from jostle.workflow.config import load_config


@dataclass(frozen=True, eq=False)
class PlannedGrasp:
    T_camera_grasp: Array
    """The pose lies midway between the fingertips, approaches along z, and closes along y."""
    width: float
    """The fingers open this far on approach, in metres."""
    quality: float
    """The planner rates the grasp from 0 to 1."""
    shape: str | None
    """The grasp holds a primitive of this class, if one fitted."""


@dataclass(frozen=True, eq=False)
class Plan:
    grasps: list[PlannedGrasp]
    """The best grasp comes first."""
    reason: str | None
    """This says why there is no grasp, if there is none."""


@dataclass(frozen=True)
class FramePlanner:
    _segmenter: Segmenter
    _planner: GraspPlanner
    _robot: RobotSettings

    def plan(self, frame: Frame, part: str | None = None) -> Plan:
        """Plan grasps whose hand clears what the frame shows. Reach and path are not checked."""
        kind = None if part is None else shape_class(part)
        check_frames([frame := with_table(frame.checked())])
        found = find_grasps(frame, self._segmenter, self._planner, self._robot, kind).as_json()
        classes = {index: shape["class"] for index, shape in enumerate(found["shapes"])}
        grasps = [
            PlannedGrasp(
                np.array(each["T_camera_grasp"]),
                each["width"],
                each["quality"],
                classes.get(each["shape"]),
            )
            for each in found["grasps"]
        ]
        return Plan(grasps, found["reason"])


def load_grasp_planner(
    model: str | os.PathLike[str] = "msmformer", config: str | os.PathLike[str] | None = None
) -> FramePlanner:
    """Load a planner. `model` is as for `load_segmenter`; `config` has `collector` settings."""
    settings = load_config(None if config is None else Path(config)).collector
    segmenter = load_segmenter(model, settings.zoom)
    return FramePlanner(segmenter, GraspPlanner.load(settings.grasping), settings.robot)
