"""Settings of training. Imports no torch."""

from typing import Literal

from pydantic import Field

from jostle.core.settings import AbsolutePath, ExistingPath, Settings
from jostle.models.configs import Input, Size


class TrainingSettings(Settings):
    minutes: float = Field(gt=0)
    """Of training; preparing the data and scoring come on top."""
    steps: int | None = Field(None, ge=1)
    """Stop after this many steps, if that comes before `minutes`."""
    learning_rate: float | None = Field(None, gt=0)
    """By default 3e-3 to pre-train at size `small`, 1e-3 to fine-tune, and 1e-4 at `paper`."""
    zoom_share: float = Field(0.1, gt=0, lt=1)
    """Of the schedule, for MSMFormer's zoom-in stage."""
    crops: int | None = Field(None, ge=1, le=1024)
    """In each worker's batch, if not the network's usual number."""
    workers: int = Field(1, ge=1, le=256)
    """Processes that train together, each on a GPU of its own or on its share of the cores."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto` takes GPUs if there is one for each worker."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    checkpoint_seconds: float = Field(60, ge=0)
    seed: int = Field(0, ge=0)

    def rate(self, size: Size) -> float:
        small = 3e-3 if isinstance(self, PretrainSettings) else 1e-3
        return self.learning_rate or (1e-4 if size == "paper" else small)


class PretrainSettings(TrainingSettings):
    minutes: float = Field(55, gt=0)
    size: Size = "small"
    input: Input | None = None
    """By default `rgbd`, except that Mask R-CNN at `paper` size takes only `rgb`."""
    start: str = "auto"
    """`nothing`, `imagenet`, `coco`, or a model whose backbone to start from. `auto` is
    `imagenet` at `paper` size and `nothing` at `small`, where `shapes` starts from `maskrcnn`."""
    alignment: bool = True
    """Whether the shape network's depth is made like a sensor's, or left as it was rendered."""
    scenes: int = Field(3200, ge=1, le=1_000_000)
    """Four views each, on disk: 1.8 MB a scene at `small` size and 7.4 MB at `paper`."""
    cache: AbsolutePath | None = None
    """A folder in which to keep the scenes for later runs."""


class GateSettings(Settings):
    """In points of the mean of Overlap F, Boundary F and %75."""

    least_gain: float = Field(0.1, ge=0)
    """What must be left of the gain after its noise is taken off."""
    piles: int = Field(96, ge=4, le=10_000)
    """New ones, made of the held-out episodes' objects, on which the gain is measured."""
    largest_synthetic_loss: float = Field(3.0, ge=0)
    """Counted from the model that the candidate's line, or the current model's, began with."""
    scenes: int | None = Field(None, ge=1, le=200)
    """That this is judged on, four frames each, if not the usual 18."""
    frames: ExistingPath | None = None
    """A frames folder with your own `label/`, as a further check."""
    largest_frames_loss: float = Field(0.5, ge=0)
    """On those frames, counted from the current model."""

    def piles_for_each(self, episodes: int) -> int:
        """Never fewer than four, which tell how much the gain varies within an episode."""
        return max(-(-self.piles // max(episodes, 1)), 4)


class FinetuneSettings(TrainingSettings):
    minutes: float = Field(10, gt=0)
    synthetic_scenes: int = Field(150, ge=1, le=20_000)
    """Rendered afresh for each job. A quarter of every batch comes from them."""
    most_frames: int = Field(800, ge=1)
    """Of the store's, that each worker holds in memory, 2.8 MB each. The rest stream through."""
    most_validation_episodes: int = Field(24, ge=1)
    """The gate uses this many of the newest."""
    keep_refused: int = Field(5, ge=1)
    """So many refused candidates keep their weights."""
    gate: GateSettings = GateSettings()
