"""Settings of training. Imports no torch."""

from typing import Literal

from pydantic import Field

from jostle.core.settings import AbsolutePath, ExistingPath, Settings
from jostle.models.configs import Input, Size


class TrainingSettings(Settings):
    minutes: float = Field(gt=0)
    """Training lasts this long. Preparing the data and scoring come on top."""
    steps: int | None = Field(None, ge=1)
    """Training stops after this many steps, if that comes before `minutes`."""
    learning_rate: float | None = Field(None, gt=0)
    """With none, the rate is 1e-4 at size `paper`; at `small`, 3e-3 to pre-train, else 1e-3."""
    zoom_share: float = Field(0.1, gt=0, lt=1)
    """This last share of the schedule trains MSMFormer's zoom-in stage."""
    crops: int | None = Field(None, ge=1, le=1024)
    """Each worker's batch has this many crops. With none, it has the network's usual number."""
    workers: int = Field(1, ge=1, le=256)
    """This many processes train together, each on its own GPU or on its share of the cores."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """`gpu` gives each worker a GPU, and `cpu` none. `auto` takes GPUs if there is one for each."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is `bfloat16` where it is native; else `float16` on a GPU and `float32` on a CPU."""
    checkpoint_seconds: float = Field(60, ge=0)
    """Training saves a checkpoint this often."""
    seed: int = Field(0, ge=0)
    """This seed decides the training data. Without `steps`, the weights depend on the clock too."""

    def rate(self, size: Size) -> float:
        small = 3e-3 if isinstance(self, PretrainSettings) else 1e-3
        return self.learning_rate or (1e-4 if size == "paper" else small)


class PretrainSettings(TrainingSettings):
    minutes: float = Field(55, gt=0)
    size: Size = "small"
    """A `small` network trains on two cores. A `paper` one has the published size, for a GPU."""
    input: Input | None = None
    """With none, the network takes `rgbd`, except that Mask R-CNN at `paper` size takes `rgb`."""
    start: str = "auto"
    """The weights start from `nothing`, `imagenet`, `coco`, or a model: all of one that is the same
    network, or else its backbone. `auto` is `imagenet` wherever the network has a trunk for it."""
    heads_only: bool = False
    """If true, the backbone stays as `start` has it, and only the rest learns."""
    alignment: bool = True
    """If true, the shape network's rendered depth gets a real sensor's noise and filters."""
    scenes: int = Field(3200, ge=1, le=1_000_000)
    """This many scenes are rendered, four views each: from 1.8 to 7.4 MB a scene. For the
    labeller they are episodes, 1,000 unless this is set, and each takes 10 MB of memory."""
    cache: AbsolutePath | None = None
    """The rendered scenes are kept in this folder for later runs."""


class GateSettings(Settings):
    """The gate's limits are in points of the mean of Overlap F, Boundary F and %75."""

    least_gain: float = Field(0.1, ge=0)
    """A candidate's gain, less two standard errors, must be above this many points."""
    piles: int = Field(96, ge=4, le=10_000)
    """The gain is measured on this many new piles, made of the held-out episodes' objects."""
    largest_synthetic_loss: float = Field(3.0, ge=0)
    """On synthetic frames, a candidate may fall this many points below the model that its line, or
    the current model's, began with."""
    scenes: int | None = Field(None, ge=1, le=200)
    """The synthetic check uses this many scenes of four frames. With none, it uses 18."""
    frames: ExistingPath | None = None
    """This frames folder, with your own `label/`, is a further check on each candidate."""
    largest_frames_loss: float = Field(0.5, ge=0)
    """On `frames`, a candidate may fall this many points below the current model."""

    def piles_for_each(self, episodes: int) -> int:
        """Share out the piles. An episode needs four, to tell how the gain varies within it."""
        return max(-(-self.piles // max(episodes, 1)), 4)


class FinetuneSettings(TrainingSettings):
    minutes: float = Field(10, gt=0)
    synthetic_scenes: int = Field(150, ge=1, le=20_000)
    """Each job renders this many new scenes, which make up a quarter of every batch."""
    most_frames: int = Field(800, ge=1)
    """Each worker holds this many stored frames in memory, at 2.8 MB each. The rest stream."""
    most_validation_episodes: int = Field(24, ge=1)
    """The gate uses at most this many held-out episodes, the newest ones."""
    keep_refused: int = Field(5, ge=1)
    """This many of the newest refused candidates keep their weights."""
    gate: GateSettings = GateSettings()
