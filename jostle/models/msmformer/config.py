"""MSMFormer's dimensions."""

from typing import Annotated, Literal

from pydantic import Field

from jostle.core.settings import Settings

Width = Annotated[int, Field(ge=8, le=2048, multiple_of=8)]


class MSMFormerConfig(Settings):
    """The defaults are the `small` size."""

    network: Literal["msmformer"] = "msmformer"
    widths: tuple[Width, Width, Width, Width] = (24, 48, 80, 128)
    """Of the U-Net at strides 2, 4, 8 and 16."""
    embedding: Width = 32
    decoder_width: Width = 64
    heads: Literal[1, 2, 4, 8] = 4
    layers: int = Field(3, ge=1, le=16)
    queries: int = Field(40, ge=1, le=200)
    """The most objects that one frame can yield."""
