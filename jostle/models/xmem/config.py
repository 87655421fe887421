"""XMem's dimensions, and how its memory is managed. Imports no torch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from jostle.core.settings import Settings
from jostle.models.configs import Encoding, Input

Width = Annotated[int, Field(ge=8, le=1024)]
Depth = Annotated[int, Field(ge=1, le=8)]


class EncoderConfig(Settings):
    """An encoder is the first three stages of a ResNet."""

    widths: tuple[Width, Width, Width]
    depths: tuple[Depth, Depth, Depth]
    bottleneck: bool = False


class XMemConfig(Settings):
    """The defaults are the `small` size."""

    network: Literal["xmem"] = "xmem"
    input: Input = "rgbd"
    stride: Literal[8, 16] = 8
    """The keys and values have this stride. The decoder rises to a quarter of it."""
    key_encoder: EncoderConfig = EncoderConfig(widths=(16, 32, 64), depths=(1, 1, 2))
    value_encoder: EncoderConfig = EncoderConfig(widths=(8, 16, 32), depths=(1, 1, 1))
    key: Width = 32
    value: Width = 32
    sensory: Width = 16
    decoder: tuple[Width, Width, Width] = (32, 16, 16)

    @property
    def encoding(self) -> Encoding:
        return "table" if self.input == "rgbd" else "color"


PAPER = XMemConfig(
    input="rgb",
    stride=16,
    key_encoder=EncoderConfig(widths=(64, 128, 256), depths=(3, 4, 6), bottleneck=True),
    value_encoder=EncoderConfig(widths=(64, 128, 256), depths=(2, 2, 2)),
    key=64,
    value=512,
    sensory=64,
    decoder=(512, 256, 256),
)


class MemorySettings(Settings):
    """The defaults are the paper's."""

    every: int = Field(5, ge=1)
    """One frame in this many enters XMem's working memory."""
    top_k: int = Field(30, ge=1)
    """Each position reads from this many of the most similar memory elements."""
    least_frames: int = Field(5, ge=2)
    """Working memory is cut back to this many frames when it is full."""
    most_frames: int = 10
    """Working memory is full at this many frames, which must exceed `least_frames`."""
    prototypes: int = Field(128, ge=1)
    """The frames that leave working memory become this many long-term elements."""
    long_term: int = 10_000
    """Long-term memory holds at most this many elements. It must be at least `prototypes`."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.most_frames <= self.least_frames or self.long_term < self.prototypes:
            raise ValueError("most_frames must exceed least_frames, and long_term the prototypes")
        return self


ACROSS_PUSHES = MemorySettings(every=1, least_frames=2, most_frames=4)
"""Every frame is remembered, since a push may lie between one and the next."""
