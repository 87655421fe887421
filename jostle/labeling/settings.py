"""Settings of labelling. Areas are in pixels of a 640x480 frame."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field, TypeAdapter, field_validator

from jostle.core.frame import Check
from jostle.core.settings import ExistingPath, Settings
from jostle.models.xmem.config import ACROSS_PUSHES, MemorySettings
from jostle.tracking.parameters import PARAMETERS


class LabelingSettings(Settings):
    detector: Literal["current", "depth"] = "current"
    """The labeller's masks start from the store's `current` model, or the `depth` segmenter."""
    zoom: bool = False
    """If true, the labeller uses the current model's zoom-in stage, where it has one."""
    flow: Literal["dis", "raft"] = "dis"
    """Optical flow is OpenCV's DIS, or torchvision's RAFT, which is downloaded on first use."""
    propagator: Literal["xmem", "sam2"] = "xmem"
    """This network propagates the masks of objects that no rigid motion follows."""
    xmem: Literal["published"] | Path | None = None
    """XMem's weights come from this model folder, or this checkpoint file of its authors.
    `published` downloads theirs. With none, they are the small starter's."""
    memory: MemorySettings = ACROSS_PUSHES
    """XMem remembers every frame here, since a push lies between one frame and the next."""
    sam2: str = Field("facebook/sam2.1-hiera-tiny", min_length=1)
    """SAM 2.1's weights come from this name on the Hugging Face hub, or this folder."""
    judges: ExistingPath | None = None
    """The labeller's decisions are made by the networks in this folder, which `jostle pretrain
    labeler` writes. With none, they are the starter's."""
    least_detection_px: int = Field(150, ge=0)
    """Detections of fewer pixels than this, at 640x480, are ignored."""
    least_link_score: float = Field(0.4, gt=0, lt=1)
    """An object that was lost is linked to one that appears only with this probability."""
    least_label_px: int = Field(200, ge=0)
    """Labels of fewer pixels than this, at 640x480, are marked unsure."""
    most_tracks: int = Field(PARAMETERS.max_lost, ge=1, le=250)
    """At most this many lost objects are sought in each frame."""
    skip_checks: tuple[Check, ...] = ()
    """Stored episodes are excused from these input checks, since their frames are right."""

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
