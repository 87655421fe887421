"""Settings of labelling. Areas are in pixels of a 640x480 frame."""

from pydantic import Field

from jostle.core.settings import ExistingPath, Settings
from jostle.models.xmem.config import MemorySettings


class LabelingSettings(Settings):
    xmem: ExistingPath | None = None
    """A model folder, or a checkpoint file of XMem's authors. Default: the small starter."""
    memory: MemorySettings = MemorySettings(every=1, least_frames=2, most_frames=4)
    """Every frame is remembered: a push lies between one and the next."""
    least_detection_px: int = Field(150, ge=0)
    """Smaller detections start no tracklet."""
    least_link_score: float = Field(0.4, gt=0, lt=1)
    least_label_px: int = Field(200, ge=0)
    """Smaller labels are unsure."""
    most_tracks: int = Field(48, ge=1, le=250)
    """Tracklets propagated in one episode, best first. What is left over is unsure."""
