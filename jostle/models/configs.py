"""The segmenters' dimensions, as a model folder's `config.json` has them. Imports no torch."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from jostle.core.errors import InputError
from jostle.core.files import read_json, validate
from jostle.core.settings import Settings
from jostle.models.starters import CONFIG

Width = Annotated[int, Field(ge=8, le=2048, multiple_of=8)]
Size = Literal["small", "paper"]
Input = Literal["rgbd", "rgb"]
Encoding = Literal["table", "camera", "color", "relief", "range", "sensed"]
"""An encoding says which channels a network is given: see `jostle.models.inputs`."""


class BackboneConfig(Settings):
    network: str
    size: Size = "small"
    input: Input | Literal["depth"] = "rgbd"
    widths: tuple[Width, Width, Width, Width] = (32, 64, 96, 160)
    """The small U-Net has this many channels at strides 2, 4, 8 and 16."""
    context: int = Field(0, ge=0, le=16)
    """The small U-Net has this many attention blocks at its coarsest stride."""
    embedding: Width = 32

    @property
    def encoding(self) -> Encoding:
        if self.input == "rgb":
            return "color"
        if self.input == "depth":
            return "relief" if self.size == "small" else "range"
        return "table" if self.size == "small" else "camera"


class _ObjectsConfig(BackboneConfig):
    input: Input = "rgbd"


class MSMFormerConfig(_ObjectsConfig):
    network: Literal["msmformer"] = "msmformer"
    decoder_width: Width = 64
    heads: Literal[1, 2, 4, 8] = 4
    layers: int = Field(3, ge=1, le=16)
    zoom_layers: int = Field(0, ge=0, le=16)
    """The zoom-in stage's decoder has this many layers. With 0 there is no such stage."""
    queries: int = Field(40, ge=1, le=200)
    """One forward pass yields at most this many objects."""


class UCNConfig(_ObjectsConfig):
    network: Literal["ucn"] = "ucn"


class MaskRCNNConfig(_ObjectsConfig):
    network: Literal["maskrcnn"] = "maskrcnn"
    frozen_norm: bool = False
    """If true, the backbone keeps the batch statistics that it came with, as torchvision's does."""

    @model_validator(mode="after")
    def _as_published(self) -> Self:
        if (self.size, self.input) == ("paper", "rgbd"):
            raise ValueError("the paper size of Mask R-CNN takes only rgb")
        return self


class ShapesConfig(BackboneConfig):
    """This Mask R-CNN finds primitive shapes, which are parts, so it is no segmenter of objects."""

    network: Literal["shapes"] = "shapes"
    input: Literal["depth"] = "depth"
    context: int = Field(2, ge=0, le=16)
    frozen_norm: bool = False


class EndToEndConfig(Settings):
    network: str
    size: Literal["small"] = "small"
    input: Input = "rgbd"
    trunk: Literal["mobilenetv4"] = "mobilenetv4"
    """Only a network that works at full resolution, and fits no plane, has this key."""
    widths: tuple[Width, Width, Width, Width] = (32, 64, 96, 160)
    """The backbone has this many channels at strides 4, 8, 16 and 32."""
    context: int = Field(3, ge=0, le=16)
    """The backbone has this many attention blocks at its coarsest stride."""
    features: Width = 48

    @property
    def encoding(self) -> Encoding:
        return "sensed"


class EndToEndMSMFormerConfig(EndToEndConfig):
    network: Literal["msmformer"] = "msmformer"
    decoder_width: Width = 64
    heads: Literal[1, 2, 4, 8] = 4
    layers: int = Field(2, ge=1, le=16)


class EndToEndMaskRCNNConfig(EndToEndConfig):
    network: Literal["maskrcnn"] = "maskrcnn"


_TiledConfig = MSMFormerConfig | UCNConfig | MaskRCNNConfig
_EndToEndConfig = EndToEndMSMFormerConfig | EndToEndMaskRCNNConfig
SegmenterConfig = _TiledConfig | _EndToEndConfig
NETWORKS = ("msmformer", "maskrcnn", "ucn")
_TILED: Any = Annotated[_TiledConfig, Field(discriminator="network")]
_END_TO_END: Any = Annotated[_EndToEndConfig, Field(discriminator="network")]


def read_segmenter_config(folder: Path) -> SegmenterConfig:
    fields = read_json(folder / CONFIG, dict[str, Any])
    if fields.get("network") == "shapes":
        raise InputError(f"{folder}: finds shapes, not objects; set it as collector.grasping.model")
    return read_json(folder / CONFIG, _END_TO_END if "trunk" in fields else _TILED)


def new_config(network: str, size: Size, input: Input | None = None) -> SegmenterConfig:
    """Give the dimensions that `jostle pretrain` builds. With no `input`, depth is preferred."""
    input = input or ("rgb" if (network, size) == ("maskrcnn", "paper") else "rgbd")
    fields: dict[str, Any] = {"network": network, "size": size, "input": input}
    if size == "small" and network != "ucn":
        return validate(fields, _END_TO_END, "pretrain")
    if size == "small":
        fields["context"] = 2
    elif network == "msmformer":
        fields |= {"decoder_width": 256, "heads": 8, "queries": 100, "zoom_layers": 8}
        fields["layers"] = 6 if input == "rgbd" else 9
        fields["embedding"] = 64 if input == "rgbd" else 256
    else:
        fields["embedding"] = 64
    return validate(fields, _TILED, "pretrain")
