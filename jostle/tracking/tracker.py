"""Turn frames and their detections into key frames, one at a time."""

from dataclasses import dataclass

import numpy as np

from jostle.core.actions import Action, Push
from jostle.core.arrays import LabelImage
from jostle.core.frame import Frame
from jostle.core.transforms import apply
from jostle.models.judges.layers import SetJudge
from jostle.tracking.keyframes import KeyFrame
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.sighting import Sighting
from jostle.tracking.steps import StepMeter
from jostle.tracking.view import View, support, working_frame
from jostle.vision.points import resize_exact, resize_frame
from jostle.vision.table import Table


@dataclass
class Tracker:
    meter: StepMeter
    judge: SetJudge
    _last: tuple[View, KeyFrame] | None = None
    _min_share: float = 0.0

    def add(self, frame: Frame, detections: LabelImage, action: Action | None) -> KeyFrame:
        """Take the next frame, and the action that led to it if that is known."""
        frame = working_frame(frame)
        table = self._last[0].table if self._last else None
        if table is None or _support_share(frame, table) <= self._min_share:
            table = support(frame)
            self._min_share = PARAMETERS.kept_support_share * _support_share(frame, table)
        view = View.of(frame, table, resize_exact(detections, frame.depth.shape))
        key = KeyFrame(Sighting.of(view))
        if self._last:
            (before, last), stroke = self._last, None
            if isinstance(action, Push) and frame.calibration.T_world_camera is not None:
                stroke = apply(
                    frame.calibration.T_camera_world, np.array([action.start, action.end])
                )
            step = self.meter.measure((before, last.sighting), (view, key.sighting), stroke)
            key = last.then(key.sighting, step, self.judge)
        self._last = view, key
        return key


def _support_share(frame: Frame, table: Table) -> float:
    """Give the share of the frame that lies on the table."""
    small = resize_frame(frame, 1 / PARAMETERS.cell_px)
    return float(np.mean(np.abs(table.heights(small)) < PARAMETERS.ransac_inlier_m))
