"""An end-to-end network as a `Segmenter`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.models.end_to_end.runtime import Runner
from jostle.models.inputs import working_scale
from jostle.models.segmenter import NetworkSegmenter
from jostle.models.zooming import zoomed
from jostle.vision.points import resize_exact, resize_frame

_ZOOM_SIDE = 192
_CROWD = 250
"""With more objects than this, the sampled cells grow too few for the smallest."""


@dataclass(frozen=True, eq=False)
class EndToEndSegmenter(NetworkSegmenter):
    run: Runner

    @property
    def can_zoom(self) -> bool:
        return self.config.network == "msmformer"

    def segment(self, frame: Frame) -> Segmentation:
        found = self.run(frame := frame.checked())
        if self.zoom and self.can_zoom:
            scale = working_scale(frame.depth.shape, "paper")
            found = zoomed(self._closer, _ZOOM_SIDE, frame, found, scale)
        if self.config.input == "rgbd" and not frame.depth.any():
            return replace(found, doubt="there is no depth, so they were found from colour alone")
        if len(found.scores) > _CROWD:
            return replace(found, doubt=f"there are over {_CROWD}; let the camera see fewer")
        return found

    def _closer(self, crops: Sequence[Frame], scales: Sequence[float]) -> list[Segmentation]:
        """The network was trained at every scale, so it is its own zoom-in stage."""
        seen = (self.run(small) for small in map(resize_frame, crops, scales, strict=True))
        return [
            replace(each, labels=resize_exact(each.labels, crop.depth.shape))
            for each, crop in zip(seen, crops, strict=True)
        ]
