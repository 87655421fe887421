"""Settings of labelling. Areas are in pixels of a 640x480 frame."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field, TypeAdapter, field_validator

from jostle.core.frame import Check
from jostle.core.settings import ExistingPath, Settings
from jostle.models.xmem.config import MemorySettings


class LabelingSettings(Settings):
    detector: Literal["current", "depth"] = "current"
    """The store's current model, or the depth segmenter."""
    zoom: bool = False
    """Whether to use the current model's zoom-in stage, if it has one."""
    flow: Literal["dis", "raft"] = "dis"
    """OpenCV's DIS, or torchvision's RAFT, which is downloaded on first use."""
    propagator: Literal["xmem", "sam2"] = "xmem"
    xmem: Literal["published"] | Path | None = None
    """A model folder, a checkpoint file of XMem's authors, or `published` to download theirs.
    Default: the small starter."""
    memory: MemorySettings = MemorySettings(every=1, least_frames=2, most_frames=4)
    """XMem's. Every frame is remembered: a push lies between one and the next."""
    sam2: str = Field("facebook/sam2.1-hiera-tiny", min_length=1)
    """A name on the model hub, or a folder."""
    least_detection_px: int = Field(150, ge=0)
    """Smaller detections are ignored."""
    least_link_score: float = Field(0.4, gt=0, lt=1)
    """The least score that links an object that was lost to one that appears."""
    least_label_px: int = Field(200, ge=0)
    """Smaller labels are unsure."""
    most_tracks: int = Field(48, ge=1, le=250)
    """The most lost objects that the propagator carries across one step."""
    skip_checks: tuple[Check, ...] = ()
    """Input checks that stored episodes are excused from, since their frames are right."""

    @field_validator("xmem", mode="before")
    @classmethod
    def _published_or_existing(cls, value: object) -> object:
        """Ahead of the union, which would answer a mistyped path with one error a member."""
        if value is None or value == "published":
            return value
        return TypeAdapter(ExistingPath).validate_python(value)

    @field_validator("sam2")
    @classmethod
    def _absolute_if_local(cls, value: str) -> str:
        """Ray's workers have another working folder."""
        path = Path(os.path.expanduser(value))  # noqa: PTH111 (pathlib's own can raise)
        return str(path.absolute()) if os.path.exists(path) else value  # noqa: PTH110 (likewise)
